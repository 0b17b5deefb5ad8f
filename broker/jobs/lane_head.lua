#!lua flags=no-writes
-- Reads the first jobs of a lane, passing over any whose record is gone.
-- KEYS: the lane's stream. ARGV: how many, a job's key with %s for the id.
local records, from = {}, '-'
repeat
  local entries = redis.call('XRANGE', KEYS[1], from, '+', 'COUNT', ARGV[1])
  for _, entry in ipairs(entries) do
    records[#records + 1] = redis.call('GET', string.format(ARGV[2], entry[2][2])) or nil
    from = '(' .. entry[1]
  end
until #records > 0 or #entries == 0
return records
