#!lua flags=allow-oom
-- Takes the lease if it is free, or if it was this broker's before a restart.
-- KEYS: the lease, the cluster's hash.
-- ARGV: the broker's name, the lease's milliseconds, the format, an id in case the cluster is new.
-- Returns nil, or {epoch, cluster id, the epoch before or 0}.
local lease, cluster = KEYS[1], KEYS[2]
local name, lease_ms, format, new_id = unpack(ARGV)

local stored_format = redis.call('HGET', cluster, 'format')
if stored_format and tonumber(stored_format) > tonumber(format) then
  return redis.error_reply('ERR its data has format ' .. stored_format .. ', from a newer Warren')
end
local holder = redis.call('GET', lease)
if holder and holder ~= name then
  return nil
end

-- The clock keeps epochs rising even after Redis was emptied or rolled back.
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
local last_epoch = tonumber(redis.call('HGET', cluster, 'epoch') or 0)
local epoch = math.max(last_epoch + 1, now_ms)

redis.call('SET', lease, name, 'PX', lease_ms)
redis.call('HSETNX', cluster, 'id', new_id)
redis.call('HSET', cluster, 'format', format, 'epoch', string.format('%d', epoch), 'batches', 0)
return { epoch, redis.call('HGET', cluster, 'id'), last_epoch }
