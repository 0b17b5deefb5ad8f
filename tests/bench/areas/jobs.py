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


def fill_queue(api: Api, depth: int) -> None:
    """Its host is cordoned, so the jobs stay."""
    while (missing := depth - count_queued(api)) > 0:
        api.post("/v1/jobs:batch", {"jobs": [JOB] * min(BATCH_MAX, missing)}).expect(202)


def count_queued(api: Api) -> int:
    return int(api.get("/v1/job-queue").expect(200)["queued"])


def dispatch_cost(api: Api, depth: int) -> float:
    """Milliseconds from one job to the next, while a queue of that depth begins to drain."""

    def below(limit: int) -> tuple[float, int]:
        def sample() -> tuple[float, int] | None:
            queued = count_queued(api)
            return (time.perf_counter(), queued) if queued < limit else None

        return wait_until(sample, "the queue to drain", interval=0.005)

    fill_queue(api, depth)
    api.post("/v1/nodes/fake-0:uncordon").expect(200)
    start, before = below(depth)
    end, after = below(depth - SHALLOW * 3 // 4)
    api.post("/v1/nodes/fake-0:cordon").expect(200)
    return (end - start) * 1000 / (before - after)


def measure(bench: Bench) -> Iterator[Result]:
    # Many short rounds in turn, since a shared machine's speed drifts within a minute.
    rounds = range(1 if bench.quick else 7)
    cores = len(os.sched_getaffinity(0))
    count = cores * (bench.samples // 2)
    with bench.cluster(pool=0) as cluster:
        machines = [bare_vmm(cluster) for _ in range(cores)]
        pairs = [(job_rate(cluster.api, count), bare_rate(machines, count)) for _ in rounds]
    ours, bare = zip(*pairs, strict=True)
    baseline_name = f"bare {machines[0].name} loop"
    yield Result("jobs", "per s", ours, baseline_name, bare, target=0.8, higher_is_better=True)

    depth = 20_000 if bench.quick else 1_000_000
    with fake_fleet(bench, 1) as small, fake_fleet(bench, 1) as large:
        for each in small, large:
            each.api.post("/v1/nodes/fake-0:cordon").expect(200)
        fill_queue(large.api, depth)
        pairs = [
            (dispatch_cost(large.api, depth), dispatch_cost(small.api, SHALLOW)) for _ in rounds
        ]
    deep, shallow = zip(*pairs, strict=True)
    name = f"dispatch with {depth:,} jobs queued"
    yield Result(name, "ms", deep, f"{SHALLOW:,} queued", shallow, target=1.25)
