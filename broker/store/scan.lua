#!lua flags=no-writes
-- Reads a page of the records that a set lists.
-- KEYS: the set of ids. ARGV: the cursor, a record's key with %s for the id.
-- Returns {next cursor, record...}.
local page = redis.call('SSCAN', KEYS[1], ARGV[1], 'COUNT', 1000)
local result = { page[1] }
for _, id in ipairs(page[2]) do
  local record = redis.call('GET', string.format(ARGV[2], id))
  if record then
    table.insert(result, record)
  end
end
return result
