"""Making sandboxes: from the pool, without one, and faster than the pool refills.

Our samples and the baseline's alternate, so that both see the same machine.
"""

import os
import select
from collections.abc import Iterator
from contextlib import ExitStack

from harness import Cluster

from ..baselines import BWRAP, RUNSC, Program, bare_vmm
from ..client import Client
from ..context import Bench
from ..results import Result, Timings

POOL = 4
VMM_EXIT_TIMEOUT_SECONDS = 30


def measure(bench: Bench) -> Iterator[Result]:
    with bench.cluster(pool=POOL) as cluster, Client(cluster.api) as client:
        yield from from_the_pool(bench, cluster, client)
        yield from whole_lives(bench, cluster, client)
    with bench.cluster(pool=0) as cluster, Client(cluster.api) as client:
        yield from without_a_pool(bench, cluster, client)


def from_the_pool(bench: Bench, cluster: Cluster, client: Client) -> Iterator[Result]:
    bwrap = Program(BWRAP)
    creates, first_commands, baseline = Timings(), Timings(), Timings()
    for _ in range(bench.samples):
        cluster.wait_until_pools_are_full()
        with baseline.sample():
            bwrap.run()
        with creates.sample():
            sandbox = client.create()
        with first_commands.sample():
            client.run(sandbox, ["true"])
        assert client.call("GET", sandbox)["from_pool"]
        client.delete(sandbox)
    yield Result("create from the pool", "ms", creates, "bwrap", baseline, target=1)
    yield Result("first command after a create from the pool", "ms", first_commands)


def live_once(client: Client) -> None:
    sandbox = client.create()
    client.run(sandbox, ["true"])
    client.delete(sandbox)


def whole_lives(bench: Bench, cluster: Cluster, client: Client) -> Iterator[Result]:
    runsc = Program(RUNSC)
    lives, baseline = Timings(), Timings()
    for _ in range(bench.samples):
        cluster.wait_until_pools_are_full()
        with baseline.sample():
            runsc.run()
        with ExitStack() as stack:
            pooled = [os.pidfd_open(pid) for pid in cluster.vmms()]
            for pidfd in pooled:
                stack.callback(os.close, pidfd)
            with lives.sample():
                live_once(client)
                exited, _, _ = select.select(pooled, [], [], VMM_EXIT_TIMEOUT_SECONDS)
        assert exited, "no VMM exited"
    yield Result("create, run true, delete", "ms", lives, "runsc", baseline, target=1 / 3)

    cluster.wait_until_pools_are_full()
    burst = Timings()
    with burst.sample():
        for _ in range(10 * POOL):
            live_once(client)
    yield Result(
        "the same, sustained over ten times the pool",
        "per s",
        [10 * POOL * 1000 / burst[0]],
        "runsc",
        [len(baseline) * 1000 / sum(baseline)],
        higher_is_better=True,
    )


def without_a_pool(bench: Bench, cluster: Cluster, client: Client) -> Iterator[Result]:
    bare = bare_vmm(cluster)
    creates, first_commands, baseline, bound = Timings(), Timings(), Timings(), Timings()
    for _ in range(bench.samples):
        bare.restore(baseline)
        bare.restore(bound, "first-bind")
        with creates.sample():
            sandbox = client.create()
        with first_commands.sample():
            client.run(sandbox, ["true"])
        client.delete(sandbox)
    yield Result(
        "create with an empty pool", "ms", creates, f"{bare.name} restore", baseline, target=1.15
    )
    name = "the same, beside a bare restore that binds its guest"
    yield Result(name, "ms", creates, "restore and bind", bound)
    yield Result("first command after a create with an empty pool", "ms", first_commands)
