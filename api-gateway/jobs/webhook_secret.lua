-- Returns a tenant's secret, which it makes on first use. KEYS: where it is. ARGV: a new one.
redis.call('SETNX', KEYS[1], ARGV[1])
return redis.call('GET', KEYS[1])
