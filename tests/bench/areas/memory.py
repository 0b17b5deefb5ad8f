"""The resident memory of Warren's own processes, VMMs aside. Shared libraries count in full."""

from collections.abc import Iterator

from harness import Cluster, resident_kib

from ..client import Client
from ..context import Bench
from ..results import Result

DAEMON_BUDGET_MIB = 20
SANDBOX_BUDGET_KIB = 256
DAEMONS = ("gateway", "broker", "worker-1", "redis")


def residents(cluster: Cluster) -> dict[str, int]:
    return {name: resident_kib(cluster.pid(name)) for name in DAEMONS}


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

    for name, kib in before.items():
        yield Result(f"memory of {name}", "MiB", [kib / 1024], "budget", [DAEMON_BUDGET_MIB], 1)
    each_kib = (sum(after.values()) - sum(before.values())) / count
    name = f"memory for each of {count} idle sandboxes"
    yield Result(name, "KiB", [each_kib], "budget", [SANDBOX_BUDGET_KIB], target=1)
