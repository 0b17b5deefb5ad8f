-- Withdraws a refused request's claim. The key stays bound while a duplicate may have taken effect.
if redis.call('HINCRBY', KEYS[1], 'claims', -1) <= 0 then
    redis.call('DEL', KEYS[1])
end
