"""What the cluster holds while no work is under way."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Api, resident_kib

from .kills import DAEMONS, OUR_DAEMONS, WORKER, sandbox_in
from .turn import Turn
from .world import World

# Each key, with its seconds to live and the number of its members.
SURVEY = """
local sizes = {set = 'SCARD', zset = 'ZCARD', hash = 'HLEN', list = 'LLEN', stream = 'XLEN'}
local rows = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
    local size = sizes[redis.call('TYPE', key).ok]
    table.insert(rows, {key, redis.call('TTL', key), size and redis.call(size, key) or 1})
end
return cjson.encode(rows)
"""
# The agent's descriptors, less those of the cgroups that it uses again, and then the processes. A
# kernel thread has no program.
GUEST_SURVEY = """
readlink /proc/1/fd/* | grep -v /workload/command-
echo
for process in /proc/[0-9]*; do
    if [ -e $process/exe ]; then cat $process/comm || true; fi
done
"""
# A worker has it open for each pool, also for the few idle ones that it keeps.
BOOT_LOCK = "/boots/.lock"
# A tenant's last builds are kept, which the broker removes by itself.
BUILD_HISTORY = ("warren:build:", "warren:all-builds")


@dataclass(frozen=True)
class Holdings:
    """What must come back to where it was. Each counts things by their names."""

    processes: Counter[str]
    descriptors: Counter[str]
    redis_members: Counter[str]  # of keys that do not expire
    file_bytes: Counter[str]
    guest: Counter[str]  # the resident's processes, and its agent's descriptors


@dataclass(frozen=True)
class Kept:
    """What stays on purpose."""

    expiring_keys: Counter[str]  # by kind
    longest_life: dict[str, int]  # in seconds, by kind
    longest_log: int
    builds: int
    boots: int
    boot_locks: int
    template_cache_bytes: int
    largest_log_bytes: int
    guest_cgroups: int


@dataclass(frozen=True)
class Memory:
    pid: int
    heap_kib: int
    resident_kib: int


@dataclass(frozen=True)
class Census:
    holdings: Holdings
    kept: Kept
    memory: dict[str, Memory]


def _files(folder: Path) -> Counter[str]:
    """A folder counts as one byte, so that an empty one shows."""
    sizes: Counter[str] = Counter()
    for parent, folders, files in os.walk(folder):
        sizes.update(os.path.join(parent, name) for name in folders)
        for path in (os.path.join(parent, name) for name in files):
            with suppress(OSError):
                sizes[path] = max(os.lstat(path).st_size, 1)
    return sizes


def _lasting_files(world: World, resident: str) -> Counter[str]:
    """Without the bounded cache of layers. A VM's folder counts as one file, whatever its name."""
    data = world.cluster.data_dir
    state = data / "workers" / WORKER
    sizes: Counter[str] = Counter()
    for path, size in (_files(state) + _files(data / "blobs")).items():
        if not path.startswith((f"{state}/vms/", f"{state}/templates/")):
            # The numbers in this one gain digits.
            sizes[os.path.relpath(path, data)] = 1 if path == f"{state}/membership" else size
    for folder in (state / "vms").iterdir():
        sizes[f"the folder of {sandbox_in(folder) or 'a warm VM'}"] += 1
    assert f"the folder of {resident}" in sizes, "the resident is gone"
    return sizes


def _processes(world: World) -> Counter[str]:
    """Those that descend from `warren up`, and the VMMs, which outlive their workers."""
    parents, names = {}, {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            head, _, tail = (process / "stat").read_text().rpartition(")")
            names[int(process.name)] = head.partition("(")[2]
            parents[int(process.name)] = int(tail.split()[1])
    family = {world.cluster.process.pid, *world.cluster.vmms()}
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    return Counter(names.get(pid, "?") for pid in family)


def _kinds_of_descriptors(owner: str, targets: Iterable[str]) -> Counter[str]:
    return Counter(f"{owner}: {'file' if '/' in it else it.partition(':[')[0]}" for it in targets)


def _open_files(pid: int) -> list[str]:
    targets = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            targets.append(os.readlink(descriptor))
    return targets


def _descriptors(world: World) -> Counter[str]:
    pids = {name: world.cluster.pid(name) for name in DAEMONS} | {"up": world.cluster.process.pid}
    found: Counter[str] = Counter()
    for name, pid in pids.items():
        targets = [target for target in _open_files(pid) if not target.endswith(BOOT_LOCK)]
        found += _kinds_of_descriptors(name, targets)
    return found


def _guest(turn: Turn, resident: str) -> Counter[str]:
    descriptors, _, processes = turn.sh(resident, GUEST_SURVEY, user="root").partition("\n\n")
    return _kinds_of_descriptors("agent", descriptors.splitlines()) + Counter(processes.split())


def _memory(world: World) -> dict[str, Memory]:
    groups = json.loads((world.cluster.data_dir / "metrics-targets.json").read_text())
    addresses = {group["labels"]["instance"]: group["targets"][0] for group in groups}
    memory = {}
    for name in OUR_DAEMONS:
        metrics = Api(f"http://{addresses[name]}", "").get("/metrics").body.decode()
        [heap] = re.findall(r"^process_heap_bytes (.*)", metrics, re.M)
        pid = world.cluster.pid(name)
        memory[name] = Memory(pid, int(float(heap)) // 1024, resident_kib(pid, "RssAnon"))
    return memory


def _survey_redis(world: World) -> list[tuple[str, int, int]]:
    return [tuple(row) for row in json.loads(world.cluster.redis("EVAL", SURVEY, "0"))]


def take_holdings(turn: Turn, resident: str) -> Holdings:
    world = turn.world
    members = {
        key: max(size, 1)
        for key, life, size in _survey_redis(world)
        if life == -1 and not key.startswith(BUILD_HISTORY)
    }
    return Holdings(
        _processes(world),
        _descriptors(world),
        Counter(members),
        _lasting_files(world, resident),
        _guest(turn, resident),
    )


def _kept(turn: Turn, resident: str) -> Kept:
    world = turn.world
    keys = _survey_redis(world)
    expiring = [(key.split(":")[1], life) for key, life, _ in keys if life >= 0]
    data = world.cluster.data_dir
    return Kept(
        expiring_keys=Counter(kind for kind, _ in expiring),
        longest_life=dict(sorted(expiring, key=lambda pair: pair[1])),
        longest_log=max(size for _, life, size in keys if life >= 0),
        builds=sum(key.startswith(BUILD_HISTORY[0]) for key, _, _ in keys),
        boots=sum(path.is_dir() for path in (world.cache / "boots").iterdir()),
        boot_locks=sum(it.endswith(BOOT_LOCK) for it in _open_files(world.cluster.pid(WORKER))),
        template_cache_bytes=_files(data / "workers" / WORKER / "templates").total(),
        largest_log_bytes=max(_files(data / "logs").values()),
        guest_cgroups=len(turn.sh(resident, "ls -d /sys/fs/cgroup/workload/command-*").split()),
    )


def complete(turn: Turn, resident: str, holdings: Holdings) -> Census:
    return Census(holdings, _kept(turn, resident), _memory(turn.world))
