#!lua flags=allow-oom
-- Applies a batch of the active broker's writes, unless another has taken over. It runs even when
-- Redis is at its memory limit, since deleting is the way out of that.
-- KEYS: the cluster's hash.
-- ARGV: the epoch, the count of its batches so far, then for each command its length and its words.
local epoch, batches = unpack(redis.call('HMGET', KEYS[1], 'epoch', 'batches'))
if epoch ~= ARGV[1] then
  return redis.error_reply('ERR the epoch is stale')
end
if batches ~= ARGV[2] then
  return redis.error_reply('ERR earlier writes are missing, so Redis was rolled back')
end
redis.call('HINCRBY', KEYS[1], 'batches', 1)

local position = 3
while position <= #ARGV do
  local length = tonumber(ARGV[position])
  redis.call(unpack(ARGV, position + 1, position + length))
  position = position + length + 1
end
return 1
