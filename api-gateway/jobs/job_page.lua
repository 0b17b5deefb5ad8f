#!lua flags=no-writes
-- Reads a tenant's jobs, newest first, until it has enough of them or of their bytes.
-- KEYS: the tenant's index. ARGV: the upper and the lower bound, a job's key with %s for the id.
local ids = redis.call('ZREVRANGEBYLEX', KEYS[1], ARGV[1], ARGV[2], 'LIMIT', 0, 128)
local records, size = {}, 0
for _, id in ipairs(ids) do
  local record = redis.call('GET', string.format(ARGV[3], id))
  if record then
    table.insert(records, record)
    size = size + #record
  end
  if size > 1048576 then
    break
  end
end
return records
