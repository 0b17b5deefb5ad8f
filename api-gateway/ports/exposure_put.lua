-- Stores a port's exposure, unless this change has been made before.
-- Returns the change's record, nil if the sandbox is gone, or 0 if it has too many exposures.
local sandbox, ports, change = KEYS[1], KEYS[2], KEYS[3]
local port, record = ARGV[1], ARGV[2]
local max_count, retention_ms = tonumber(ARGV[3]), tonumber(ARGV[4])

local earlier = redis.call('GET', change)
if earlier then
    return earlier
end
if redis.call('EXISTS', sandbox) == 0 then
    return nil
end
if redis.call('HEXISTS', ports, port) == 0 and redis.call('HLEN', ports) >= max_count then
    return 0
end
redis.call('HSET', ports, port, record)
if retention_ms > 0 then
    redis.call('SET', change, record, 'PX', retention_ms)
end
return record
