"""All that a cluster holds, to compare before and after work that must leave nothing behind."""

import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import Cluster, wait_until
from harness.host import files_under

UID_LEASES = Path("/run/warren-uids")
VM_CGROUPS = Path("/sys/fs/cgroup/warren-vms")
# What is kept on purpose: the images under snapshots, a tenant's keys and usage, and caches.
KEPT = re.compile(
    r"file worker-1/(bases|templates)\b|blob (bases\b|[^/]*$)"
    r"|key warren:(base:|all-bases|snapshot-key|all-snapshot-keys|usage:|authority|all-authorities)"
)


def _descriptors(pid: int) -> Counter[str]:
    found: Counter[str] = Counter()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            found[re.sub(r":\[\d+\]", "", os.readlink(link))] += 1
    return found


def _children(pid: int) -> list[str]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = status.read_text().rpartition(")")
            if int(rest.split()[1]) == pid:
                found.append(f"{name})")
    return found


def _leases(folder: Path) -> list[str]:
    found = []
    for lease in UID_LEASES.glob("*"):
        with suppress(OSError):
            if lease.readlink().is_relative_to(folder):
                found.append(lease.name)
    return found


def holdings(cluster: Cluster) -> Counter[str]:
    """For a cluster with one worker and no pool. A namespace lives by a descriptor or a VMM."""
    state = cluster.host_state()
    worker = cluster.pid("worker-1")
    held = [f"VMM {pid}" for pid in state.vmms]
    held += [f"child {child}" for child in _children(worker)]
    held += [f"file {path}" for path in state.files]
    held += [f"key {key}" for key in state.redis_keys]
    held += [f"blob {path}" for path in files_under(cluster.data_dir / "blobs")]
    held += [f"uid {uid}" for uid in _leases(cluster.data_dir)]
    held += [f"empty cgroup {path.name}" for path in VM_CGROUPS.glob("vm_*") if _is_empty(path)]
    for name in ("worker-1", "egress-1"):
        held += [f"{name} has {each}" for each in _descriptors(cluster.pid(name)).elements()]
    held += ["a place for a sandbox"] * cluster.api.nodes()[0]["sandboxes"]
    return Counter(each for each in held if not KEPT.match(each))


def _is_empty(cgroup: Path) -> bool:
    with suppress(OSError):
        return not (cgroup / "cgroup.procs").read_text()
    return False


def await_no_more_than(cluster: Cluster, before: Counter[str], but: str | None = None) -> None:
    """Clearing up goes on in the background, so this waits for it. `but` is a pattern."""

    def excess() -> list[str]:
        more = (holdings(cluster) - before).elements()
        return [each for each in more if but is None or not re.match(but, each)]

    with suppress(TimeoutError):
        wait_until(lambda: not excess(), interval=0.2)
        return
    raise AssertionError(f"left behind: {excess()}")
