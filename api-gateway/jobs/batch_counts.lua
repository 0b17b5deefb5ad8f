#!lua flags=no-writes
-- Counts a batch's jobs in each state, from 1 to ARGV[1]. KEYS: the batch.
local counts = {}
for state = 1, tonumber(ARGV[1]) do
  counts[state] = redis.call('ZCOUNT', KEYS[1], state, state)
end
return counts
