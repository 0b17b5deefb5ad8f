-- Withdraws a refused request's claim. The key stays bound while a duplicate may have taken effect.
redis.call('PEXPIRE', KEYS[1], 1000, 'NX') -- an empty write, after which a full Redis takes the next
if redis.call('HINCRBY', KEYS[1], 'claims', -1) <= 0 then
    redis.call('DEL', KEYS[1])
end
