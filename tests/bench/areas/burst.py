"""A hundred creates at one moment, each on a connection of its own."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Cluster

from ..baselines import bare_vmm
from ..client import Client
from ..context import Bench
from ..results import Result, Timings

# Idle guests touch little of their memory, so that many fit on a small host too.
ROOM = ("--memory-overcommit", "2000")


def burst(cluster: Cluster, count: int) -> Timings:
    timings = Timings()
    start = threading.Barrier(count)

    def create(_: int) -> None:
        with Client(cluster.api) as client:
            start.wait()
            with timings.sample():
                client.create()

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(create, range(count)))
    timings.sort()
    return timings


def p99(timings: Timings) -> float:
    return timings[math.ceil(0.99 * len(timings)) - 1]


def measure(bench: Bench) -> Iterator[Result]:
    count = 10 if bench.quick else 100
    with bench.cluster(*ROOM, pool=0) as cluster:
        bare = bare_vmm(cluster)
        restores = Timings()
        for _ in range(bench.samples):
            bare.restore(restores, "first-bind")
        cold = burst(cluster, count)
    with bench.cluster(*ROOM, pool=count) as cluster:
        warm = burst(cluster, count)

    # When the nth would be ready, if bare restores ran one after another.
    each = sum(restores) / len(restores)
    in_turn = Timings(each * (place + 1) for place in range(count))
    name = f"burst of {count} creates"
    yield Result(f"{name}, from the pool", "ms", warm)
    yield Result(f"{name}, from the pool: p99", "ms", [p99(warm)])
    yield Result(f"{name}, empty pool", "ms", cold, "restores in turn", in_turn)
    yield Result(f"{name}, empty pool: p99", "ms", [p99(cold)], "restores in turn", [p99(in_turn)])
