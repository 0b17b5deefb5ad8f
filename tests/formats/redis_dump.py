"""Redis's keys as text that no version of Redis is needed to read."""

import json
from pathlib import Path

from harness import Cluster

# Each key, with its type and the words that go after it in the command that makes it again.
DUMP = """
local function hex(text)
    return (text:gsub('.', function(byte) return ('%02x'):format(byte:byte()) end))
end
local rows = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
    local kind, commands = redis.call('TYPE', key).ok, {}
    if kind == 'string' then
        commands = {{'SET', redis.call('GET', key)}}
    elseif kind == 'set' then
        commands = {{'SADD', unpack(redis.call('SMEMBERS', key))}}
    elseif kind == 'hash' then
        commands = {{'HSET', unpack(redis.call('HGETALL', key))}}
    elseif kind == 'zset' then
        local flat = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
        for i = 1, #flat, 2 do table.insert(commands, {'ZADD', flat[i + 1], flat[i]}) end
    else
        for _, entry in ipairs(redis.call('XRANGE', key, '-', '+')) do
            table.insert(commands, {'XADD', entry[1], unpack(entry[2])})
        end
    end
    for _, command in ipairs(commands) do
        for i = 2, #command do command[i] = hex(command[i]) end
        table.insert(command, 2, key)
        table.insert(rows, command)
    end
end
return cjson.encode(rows)
"""


def dump(cluster: Cluster) -> str:
    """A command on each line. Nothing in it expires, so the lease is left out."""
    commands = json.loads(cluster.redis("EVAL", DUMP, "0"))
    commands.sort(key=lambda command: command[1])
    return "".join(f"{json.dumps(each)}\n" for each in commands if each[1] != "warren:lease")


def as_append_only_file(text: str, redis_folder: Path) -> None:
    """Redis runs these commands as it starts."""
    log = b""
    for line in text.splitlines():
        name, key, *rest = json.loads(line)
        words = [name.encode(), key.encode(), *map(bytes.fromhex, rest)]
        log += b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)
    redis_folder.mkdir()
    (redis_folder / "appendonly.aof").write_bytes(log)
