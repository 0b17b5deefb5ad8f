"""Judges censuses, and prints them."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace

from harness import SANITIZED

from .census import Census, Holdings
from .kills import OUR_DAEMONS
from .world import BOOTS_KEPT, TEMPLATE_CACHE_MIB

MIB = 1 << 20
DAY = 24 * 60 * 60

# Tables and buffers keep the largest size that they have needed.
HEAP_ALLOWANCE_KIB = 512
# The allocator keeps freed pages, and ASan's has its quarantine and its records of call stacks.
RESIDENT_ALLOWANCE_KIB = (64 if SANITIZED else 16) * 1024

# The manual's bounds.
LOG_ENTRIES_MAX = 100_000
LOG_FILE_BYTES_MAX = 9 * MIB
BUILDS_MAX = 100
# The agent's 16 spares, and that of the servers.
GUEST_CGROUPS_MAX = 17
LIFE_SECONDS_MAX = {
    "audit": 90 * DAY,
    "events": 90 * DAY,
    "build-log": 90 * DAY,
    "usage": 401 * DAY,
}


def differences(before: Holdings, after: Holdings) -> list[str]:
    """Descriptors may be fewer: a daemon opens some at their first use, and it may be a new one."""
    after = replace(after, descriptors=after.descriptors | before.descriptors)
    found = []
    for field in fields(Holdings):
        old: Counter[str] = getattr(before, field.name)
        new: Counter[str] = getattr(after, field.name)
        changed = [name for name in sorted({*old, *new}) if old[name] != new[name]]
        found += [f"{field.name}: {name}: {old[name]}, then {new[name]}" for name in changed]
    return found


def growth(before: Census, after: Census) -> Iterator[str]:
    """Across a stretch without kills."""
    for name in OUR_DAEMONS:
        old, new = before.memory[name], after.memory[name]
        if old.pid != new.pid:
            yield f"{name} was restarted"
        if new.heap_kib > old.heap_kib + HEAP_ALLOWANCE_KIB:
            yield f"the heap of {name} grew from {old.heap_kib} to {new.heap_kib} KiB"
        if new.resident_kib > old.resident_kib + RESIDENT_ALLOWANCE_KIB:
            yield f"{name} grew from {old.resident_kib} to {new.resident_kib} resident KiB"


def broken_bounds(census: Census) -> Iterator[str]:
    kept = census.kept
    bounded = [
        ("entries in a log in Redis", kept.longest_log, LOG_ENTRIES_MAX),
        ("ended builds", kept.builds, BUILDS_MAX),
        ("saved boots", kept.boots, BOOTS_KEPT),
        ("locks on saved boots", kept.boot_locks, BOOTS_KEPT),
        ("bytes of cached layers", kept.template_cache_bytes, TEMPLATE_CACHE_MIB * MIB),
        ("bytes in a daemon's log", kept.largest_log_bytes, LOG_FILE_BYTES_MAX),
        ("cgroups in the guest", kept.guest_cgroups, GUEST_CGROUPS_MAX),
    ]
    for kind, life in kept.longest_life.items():
        bounded.append((f"seconds to live for `{kind}`", life, LIFE_SECONDS_MAX.get(kind, DAY)))
    for what, amount, bound in bounded:
        if amount > bound:
            yield f"{amount} {what}, of at most {bound}"


def _returning_rows(census: Census) -> dict[str, int]:
    held = census.holdings
    return {
        **{f"{name}: heap KiB": census.memory[name].heap_kib for name in OUR_DAEMONS},
        **{f"{name}: resident KiB": census.memory[name].resident_kib for name in OUR_DAEMONS},
        "descriptors": held.descriptors.total(),
        "processes": held.processes.total(),
        "lasting Redis keys": len(held.redis_members),
        "their members": held.redis_members.total(),
        "files": len(held.file_bytes),
        "their KiB": held.file_bytes.total() // 1024,
        "guest's processes and descriptors": held.guest.total(),
    }


def _kept_rows(census: Census) -> dict[str, int]:
    kept = census.kept
    return {
        "Redis keys that expire": kept.expiring_keys.total(),
        f"longest log in Redis, of {LOG_ENTRIES_MAX}": kept.longest_log,
        f"ended builds, of {BUILDS_MAX}": kept.builds,
        f"saved boots, of {BOOTS_KEPT}": kept.boots,
        f"pools' locks on them, of {BOOTS_KEPT}": kept.boot_locks,
        f"cached layers: MiB, of {TEMPLATE_CACHE_MIB}": kept.template_cache_bytes // MIB,
        f"guest's cgroups, of {GUEST_CGROUPS_MAX}": kept.guest_cgroups,
    }


def _duration(seconds: int) -> str:
    for unit, size in (("d", DAY), ("h", 3600), ("min", 60)):
        if seconds > size:
            return f"{-(-seconds // size)} {unit}"
    return f"{seconds} s"


def _lines(title: str, heads: Sequence[str], columns: Sequence[Mapping[str, int]]) -> Iterator[str]:
    yield f"{title:<36}" + "".join(f"{head:>14}" for head in heads)
    for row in columns[0]:
        yield f"  {row:<34}" + "".join(f"{column[row]:>14,}" for column in columns)


def table(censuses: Mapping[str, Census]) -> str:
    heads, taken = list(censuses), list(censuses.values())
    last = taken[-1].kept
    kinds = ", ".join(
        f"{count} {kind} ({_duration(last.longest_life[kind])})"
        for kind, count in last.expiring_keys.most_common()
    )
    return "\n".join(
        [
            *_lines("Must come back", heads, [_returning_rows(census) for census in taken]),
            *_lines("Kept on purpose", heads, [_kept_rows(census) for census in taken]),
            textwrap.fill(f"The keys that expire, and within what time: {kinds}.", 100),
        ]
    )
