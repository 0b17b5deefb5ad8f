"""The control plane alone: the real gateway, broker, bus and Redis, over workers with no VMs."""

import os
import re
import resource
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import BUILD, Cluster, wait_until

from ..client import Client
from ..context import Bench
from ..results import Result, Timings

CLIENTS = 50
LOAD_SECONDS = 2
LOAD_ROUNDS_MAX = 120
CATCH_UP_SECONDS = 0.5
CREATE_SCRIPT = """
wrk.method = "POST"
wrk.body = '{"template": "base"}'
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Prefer"] = "wait"
"""


@contextmanager
def fake_fleet(bench: Bench, hosts: int) -> Iterator[Cluster]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with bench.cluster(pool=0) as cluster:
        cluster.api.post("/v1/nodes/worker-1:cordon").expect(200)
        command = [str(BUILD / "bench" / "fake-workers"), "ipc://broker-workers.sock", str(hosts)]
        with subprocess.Popen(command, cwd=cluster.data_dir / "run") as workers:
            try:
                wait_until(
                    lambda: sum(node["ready"] for node in cluster.api.nodes()) > hosts,
                    "the hosts to join",
                    interval=0.5,
                )
                yield cluster
            finally:
                workers.kill()


def count_sandboxes(cluster: Cluster) -> int:
    return sum(node["sandboxes"] for node in cluster.api.nodes())


def create_rate(cluster: Cluster) -> float:
    script = cluster.folder / "create.lua"
    script.write_text(CREATE_SCRIPT)
    report = subprocess.check_output(
        [
            *("wrk", "--threads=1", f"--connections={CLIENTS}", f"--duration={LOAD_SECONDS}s"),
            *(f"--script={script}", f"--header=Authorization: Bearer {cluster.api.key}"),
            f"{cluster.api.url}/v1/sandboxes",
        ],
        text=True,
    )
    rate = re.search(r"Requests/sec: *([\d.]+)", report)
    assert rate and "Non-2xx" not in report, report
    return float(rate[1])


def set_rate(cluster: Cluster) -> float:
    """On the cluster's own Redis, and so with its AOF settings."""
    report = subprocess.check_output(
        ["redis-benchmark", "-s", "redis.sock", "-t", "set", "-c", str(CLIENTS), "--csv"],
        cwd=cluster.data_dir / "run",
        text=True,
    )
    return float(report.splitlines()[-1].split(",")[1].strip('"'))


def create_latency(cluster: Cluster, samples: int) -> Timings:
    timings = Timings()
    with Client(cluster.api) as client:
        for _ in range(samples):
            with timings.sample():
                sandbox = client.create()
            client.delete(sandbox)
    return timings


@contextmanager
def stopped(cluster: Cluster) -> Iterator[None]:
    """For a moment, so that its heartbeats do not slow the baseline. Its hosts wait for answers."""
    broker = cluster.pid("broker")
    os.kill(broker, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(broker, signal.SIGCONT)
    time.sleep(CATCH_UP_SECONDS)


def measure(bench: Bench) -> Iterator[Result]:
    with fake_fleet(bench, 100) as cluster:
        pairs = [(create_rate(cluster), set_rate(cluster)) for _ in range(1 if bench.quick else 5)]
    creates, sets = zip(*pairs, strict=True)
    yield Result(
        f"creates on simulated hosts, {CLIENTS} clients",
        "per s",
        creates,
        "Redis SET",
        sets,
        target=1 / 20,
        higher_is_better=True,
    )
    hosts, sandboxes = (100, 5000) if bench.quick else (1000, 100_000)
    with fake_fleet(bench, 10) as small, fake_fleet(bench, hosts) as large:
        with Client(small.api) as client:
            for _ in range(1000):
                client.create()
        for _ in range(LOAD_ROUNDS_MAX):
            if count_sandboxes(large) < sandboxes:
                create_rate(large)
        assert count_sandboxes(large) >= sandboxes
        in_small, in_large = Timings(), Timings()
        for _ in range(bench.samples // 4):
            in_large += create_latency(large, 100)
            with stopped(large):
                in_small += create_latency(small, 100)
    name = f"create among {hosts:,} hosts and {sandboxes:,} sandboxes"
    yield Result(name, "ms", in_large, "10 and 1,000", in_small, target=1.5)
