-- Binds an idempotency key, or joins the request that it is bound to.
-- Returns {uuid, age in milliseconds}, or nil if it is bound to a different request.
local key = KEYS[1]
local fingerprint, uuid, retention_ms = ARGV[1], ARGV[2], tonumber(ARGV[3])

-- At its memory limit, Redis still lets a script write once it has begun to. This changes nothing.
local may_pass_limit = ARGV[4] == '1'
if may_pass_limit then
  redis.call('PEXPIRE', key, retention_ms, 'NX')
end

local bound = redis.call('HMGET', key, 'fingerprint', 'uuid')
if not bound[1] then
    redis.call('HSET', key, 'fingerprint', fingerprint, 'uuid', uuid, 'claims', 1, 'sender', '')
  redis.call('PEXPIRE', key, retention_ms)
    return {uuid, 0}
end
if bound[1] ~= fingerprint then
    return nil
end
redis.call('HINCRBY', key, 'claims', 1)
return {bound[2], math.max(0, retention_ms - redis.call('PTTL', key))}
