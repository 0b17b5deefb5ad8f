-- Every change to a session. schemas/redis_keys_gateway.h describes the keys.
-- ARGV: the action, the prefixes of session and seat keys, the time, then the action's arguments.
local action, session_prefix, seat_prefix, now = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local SCAN_MAX = 4096
local PRUNED_PER_CREATE = 2

-- {record, state, attaches, updated_at, command}, or false. Only the states that last are stored.
local function row(uuid, with_command)
    local key = session_prefix .. uuid
    local fields = redis.call('HMGET', key, 'record', 'state', 'attaches', 'updated_at')
    if not fields[1] then
        return false
    end
    local state, attaches = fields[2], tonumber(fields[3])
    if not state then
        local seated = redis.call('EXISTS', seat_prefix .. uuid) == 1
        state = seated and 'open' or attaches > 0 and 'reconnecting' or 'pending'
    end
    local command = with_command and redis.call('HGET', key, 'command')
    return {fields[1], state, attaches, tonumber(fields[4]), command}
end

-- A command may be large, so a session that still holds one lives only as long as its tokens.
local function prolong(key, token, token_lifetime_ms)
    redis.call('PEXPIRE', token, token_lifetime_ms)
    redis.call('PEXPIRE', key, token_lifetime_ms, 'GT')
end

local function prune(index)
    for _, uuid in ipairs(redis.call('ZRANGE', index, 0, PRUNED_PER_CREATE - 1)) do
        if redis.call('EXISTS', session_prefix .. uuid) == 0 then
            redis.call('ZREM', index, uuid)
        end
    end
end

local actions = {}

-- KEYS: the token, the sandbox's index.
function actions.create(uuid, kind, record, command, lifetime_ms, token_lifetime_ms, count_max)
    local key, token, index = session_prefix .. uuid, KEYS[1], KEYS[2]
    if redis.call('EXISTS', key) == 0 then
        prune(index)
        if redis.call('ZCARD', index) >= tonumber(count_max) then
            return 'full'
        end
        redis.call('HSET', key, 'record', record, 'kind', kind, 'attaches', 0, 'updated_at', now)
        if command ~= '' then
            redis.call('HSET', key, 'command', command)
        end
        redis.call('ZADD', index, 0, uuid)
        redis.call('PEXPIRE', key, command == '' and lifetime_ms or token_lifetime_ms)
        redis.call('PEXPIRE', index, lifetime_ms)
    elseif redis.call('HGET', key, 'state') == 'revoked' then
        return 'ended'
    end
    redis.call('SET', token, uuid)
    prolong(key, token, token_lifetime_ms)
    return row(uuid, true)
end

function actions.get(uuid)
    return row(uuid, false)
end

-- KEYS: the token.
function actions.open(uuid, token_lifetime_ms)
    local session, opens = row(uuid, true), redis.call('GET', KEYS[1])
    if not session then
        return false
    elseif not opens then
        return 'unknown_token'
    elseif opens ~= uuid then
        return 'other_token'
    elseif session[2] == 'revoked' then
        return 'revoked'
    end
    prolong(session_prefix .. uuid, KEYS[1], token_lifetime_ms)
    return session
end

-- Forgets the command, so that it can never run a second time, and keeps the session for its day.
local function settle(key, lifetime_ms)
    if redis.call('HDEL', key, 'command') == 1 then
        redis.call('PEXPIRE', key, lifetime_ms)
    end
end

function actions.started(uuid, _, lifetime_ms)
    return settle(session_prefix .. uuid, lifetime_ms)
end

-- Nothing undoes a revocation.
function actions.set_state(uuid, state, lifetime_ms)
    local session = row(uuid, false)
    if session and session[2] ~= 'revoked' then
        redis.call('HSET', session_prefix .. uuid, 'state', state, 'updated_at', now)
    end
    if state ~= 'failed' then
        settle(session_prefix .. uuid, lifetime_ms)
    end
    return row(uuid, false)
end

-- KEYS: the sandbox's index. Returns {where the next page begins, or false; rows}.
function actions.list(kind, after, limit)
    local from = after == '' and '+' or '(' .. after
    local uuids = redis.call('ZREVRANGEBYLEX', KEYS[1], from, '-', 'LIMIT', 0, SCAN_MAX)
    local rows = {}
    for position, uuid in ipairs(uuids) do
        local found = redis.call('HGET', session_prefix .. uuid, 'kind')
        if found and (kind == '' or found == kind) then
            if #rows == tonumber(limit) then
                return {uuids[position - 1], rows}
            end
            rows[#rows + 1] = row(uuid, false)
        end
    end
    return {#uuids == SCAN_MAX and uuids[#uuids], rows}
end

-- KEYS: the token. Returns {is the seat ours, is the session revoked, the end of another's lease}.
function actions.hold_seat(uuid, holder, lease_ms, token_lifetime_ms)
    local key, seat = session_prefix .. uuid, seat_prefix .. uuid
    if redis.call('HGET', key, 'state') == 'revoked' then
        return {0, 1, 0}
    end
    local seated = redis.call('GET', seat)
    if seated and seated ~= holder then
        return {0, 0, redis.call('PEXPIRETIME', seat)}
    end
    if not seated and redis.call('EXISTS', key) == 1 then
        redis.call('HINCRBY', key, 'attaches', 1)
        redis.call('HSET', key, 'updated_at', now)
    end
    redis.call('SET', seat, holder, 'PX', lease_ms)
    prolong(key, KEYS[1], token_lifetime_ms)
    return {1, 0, 0}
end

function actions.leave_seat(uuid, holder)
    return redis.call('GET', seat_prefix .. uuid) == holder and redis.call('DEL', seat_prefix .. uuid)
end

-- At its memory limit, Redis still lets a script write once it has begun to, so this empty write
-- keeps existing sessions usable and revocable.
if action ~= 'create' and action ~= 'get' and action ~= 'list' then
  redis.call('DEL', session_prefix)
end
return actions[action](unpack(ARGV, 5))
