#!lua flags=allow-oom
-- A tenant's allowance of requests, shared by all gateways. The key holds the time, in
-- microseconds, up to which the allowance is spent; it may run one second ahead. It is kept even
-- when Redis is full, or the tenant could not delete anything.
-- KEYS: that key. ARGV: requests per second. Returns 1 if the request may go on.
local second = 1000000
local time = redis.call('TIME')
local now = time[1] * second + time[2]
local spent_until = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now)
  + math.floor(second / ARGV[1])
if spent_until > now + second then
  return 0
end
redis.call('SET', KEYS[1], string.format('%d', spent_until), 'EX', 2)
return 1
