"""The job queue: its throughput on real VMs, and its cost for each job on simulated hosts."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Api, wait_until

from ..bare import BareVmm
from ..baselines import bare_vmm
from ..context import Bench
from ..results import Result, Timings
from .scale import fake_fleet

JOB = {"command": ["true"]}
BATCH_MAX = 10_000
SHALLOW = 1000


def job_rate(api: Api, count: int) -> float:
    start = time.perf_counter()
    batch = api.post("/v1/jobs:batch", {"jobs": [JOB] * count}).expect(202)["batch_id"]
    path = f"/v1/job-batches/{batch}"
    wait_until(lambda: api.get(path).expect(200)["finished"], "the batch to finish", timeout=600)
    rate = count / (time.perf_counter() - start)
    assert api.get(path).expect(200)["succeeded"] == count
    return rate


def bare_rate(machines: list[BareVmm], count: int) -> float:
    """One loop for each core, which restores a VM, runs the command, and kills the VM."""

    def loop(machine: BareVmm) -> None:
        for _ in range(count // len(machines)):
            machine.restore(Timings(), "first-command")

    start = time.perf_counter()
    with ThreadPoolExecutor(len(machines)) as pool:
        list(pool.map(loop, machines))
    return count / (time.perf_counter() - start)


def dispatch_cost(bench: Bench, depth: int) -> float:
    """Milliseconds from one job to the next, while a queue of that depth begins to drain."""
    with fake_fleet(bench, 1) as cluster:
        api = cluster.api

        def below(limit: int) -> tuple[float, int]:
            def sample() -> tuple[float, int] | None:
                queued = api.get("/v1/job-queue").expect(200)["queued"]
                return (time.perf_counter(), queued) if queued < limit else None

            return wait_until(sample, "the queue to drain", interval=0.005)

        api.post("/v1/nodes/fake-0:cordon").expect(200)
        for done in range(0, depth, BATCH_MAX):
            api.post("/v1/jobs:batch", {"jobs": [JOB] * min(BATCH_MAX, depth - done)}).expect(202)
        api.post("/v1/nodes/fake-0:uncordon").expect(200)
        start, before = below(depth)
        end, after = below(depth - SHALLOW * 3 // 4)
        return (end - start) * 1000 / (before - after)


def measure(bench: Bench) -> Iterator[Result]:
    cores = len(os.sched_getaffinity(0))
    count = cores * bench.samples
    rounds = range(1 if bench.quick else 3)
    with bench.cluster(pool=0) as cluster:
        machines = [bare_vmm(cluster) for _ in range(cores)]
        pairs = [(job_rate(cluster.api, count), bare_rate(machines, count)) for _ in rounds]
    ours, bare = zip(*pairs, strict=True)
    yield Result(
        "jobs",
        "per s",
        ours,
        f"bare {machines[0].name} loop",
        bare,
        target=0.8,
        higher_is_better=True,
    )

    depth = 20_000 if bench.quick else 1_000_000
    shallow = [dispatch_cost(bench, SHALLOW) for _ in rounds]
    deep = [dispatch_cost(bench, depth) for _ in rounds]
    name = f"dispatch with {depth:,} jobs queued"
    yield Result(name, "ms", deep, f"{SHALLOW:,} queued", shallow, target=1.25)
