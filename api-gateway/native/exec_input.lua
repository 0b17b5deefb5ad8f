-- Chooses the one request, of those under an idempotency key, that sends an exec's input.
-- KEYS: that key. ARGV: the request's own name, whether it is a repeat, and its lease in
-- milliseconds, or 0 once it has sent all.
-- Returns 'ours', 'taken' by a request that lives, 'broken' by one that does not, or 'sent'.
local key, name, is_repeat, lease_ms = KEYS[1], ARGV[1], ARGV[2] == '1', tonumber(ARGV[3])
local sender, lease_end = unpack(redis.call('HMGET', key, 'sender', 'lease_end'))
if not sender then -- the key is gone, or an older gateway bound it
  return is_repeat and 'sent' or 'ours'
elseif sender == 'done' then
  return 'sent'
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if sender ~= '' and sender ~= name then
  return now < tonumber(lease_end) and 'taken' or 'broken'
end
redis.call('PEXPIRE', key, 1000, 'NX') -- an empty write, after which a full Redis takes the next
redis.call('HSET', key, 'sender', lease_ms > 0 and name or 'done',
  'lease_end', string.format('%d', now + lease_ms))
return 'ours'
