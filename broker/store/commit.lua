#!lua flags=allow-oom
-- Applies a batch of the active broker's writes, unless another has taken over. It runs even when
-- Redis is at its memory limit, since deleting is the way out of that.
-- KEYS: the cluster's hash. ARGV: the epoch, then for each command its length and its words.
if redis.call('HGET', KEYS[1], 'epoch') ~= ARGV[1] then
  return redis.error_reply('ERR the epoch is stale')
end
local position = 2
while position <= #ARGV do
  local length = tonumber(ARGV[position])
  redis.call(unpack(ARGV, position + 1, position + length))
  position = position + length + 1
end
return 1
