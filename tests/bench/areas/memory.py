"""The memory of Warren's own processes, and what an idle sandbox costs its host in all."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness import Cluster, resident_kib

from ..client import Client
from ..context import Bench
from ..results import Result

DAEMON_BUDGET_MIB = 20
SANDBOX_BUDGET_KIB = 256
DAEMONS = ("gateway", "broker", "worker-1", "egress-1", "redis")


def residents(cluster: Cluster) -> dict[str, int]:
    return {name: resident_kib(cluster.pid(name)) for name in DAEMONS}


def vmms_kib(cluster: Cluster) -> int:
    """Their page tables too. A page that several share counts once."""
    total = 0
    for pid in cluster.vmms():
        shares = re.search(r"^Pss: *(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        assert shares
        total += int(shares[1]) + resident_kib(pid, "VmPTE")
    return total


def add_idle_sandboxes(cluster: Cluster, count: int) -> None:
    with Client(cluster.api) as client:
        for _ in range(count):
            client.run(client.create(), ["true"])


def measure(bench: Bench) -> Iterator[Result]:
    count = 10 if bench.quick else 100
    # Idle guests touch little of their memory, so that many fit on a small host too.
    with bench.cluster("--memory-overcommit", "2000", pool=0) as cluster:
        add_idle_sandboxes(cluster, 1)
        before = residents(cluster)
        add_idle_sandboxes(cluster, count)
        after = residents(cluster)
        each_vmm_kib = vmms_kib(cluster) / (count + 1)

    for name, kib in before.items():
        yield Result(f"memory of {name}", "MiB", [kib / 1024], "budget", [DAEMON_BUDGET_MIB], 1)
    each_kib = (sum(after.values()) - sum(before.values())) / count
    name = f"memory for each of {count} idle sandboxes"
    yield Result(name, "KiB", [each_kib], "budget", [SANDBOX_BUDGET_KIB], target=1)
    yield Result(
        "idle sandboxes in a GiB, with their VMMs", "", [2**20 / (each_kib + each_vmm_kib)]
    )
