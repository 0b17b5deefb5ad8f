"""What one create from the pool asks of the control plane, counted by tracing its daemons.

A create is all that they do from the request until they are idle again, so the audit entry is in
it. What they do in as long a time without a request is taken off. Periodic work only ever adds, so
the least of the samples counts.
"""

import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from harness import Cluster, resident_kib, wait_until

from ..client import Client
from ..context import Bench
from ..results import Result

DAEMONS = ("gateway", "broker", "worker-1", "egress-1", "redis")
# Less than a worker waits before it refills its pool.
WINDOW_SECONDS = 0.08
KINDS = {
    "Redis round trips": re.compile(r'<warren-\w+> (?:write|send)\(\d+, "\*\d+\\r\\n'),
    "bus messages": re.compile(
        r'sendmsg\(.*iov_base="\\1\\0\\0\\0[^"]*(?:\\"[^"]*)*", iov_len=9\}, \{'
    ),
    "system calls": re.compile(r"> \w+\("),
}


@contextmanager
def traced(cluster: Cluster, counts: list[Counter[str]]) -> Iterator[None]:
    pids = [cluster.pid(name) for name in DAEMONS]
    path = cluster.folder / "trace"
    command = ["strace", "-qq", "-f", "-Y", "-ttt", "-o", str(path), *(f"-p{pid}" for pid in pids)]
    with subprocess.Popen(command) as tracer:
        try:
            wait_until(lambda: all(resident_kib(pid, "TracerPid") for pid in pids), "strace")
            time.sleep(WINDOW_SECONDS)
            start = time.time()
            yield
            time.sleep(max(start + WINDOW_SECONDS - time.time(), 0))
            end = time.time()
        finally:
            tracer.terminate()
    count: Counter[str] = Counter()
    for line in path.read_text().splitlines():
        thread, moment, call = line.split(maxsplit=2)
        if start <= float(moment) <= end:
            count.update(kind for kind in KINDS if KINDS[kind].search(f"{thread} {call}"))
    counts.append(count)


def measure(bench: Bench) -> Iterator[Result]:
    busy: list[Counter[str]] = []
    idle: list[Counter[str]] = []
    with bench.cluster(pool=2) as cluster, Client(cluster.api) as client:
        client.delete(client.create())
        for _ in range(3 if bench.quick else 15):
            cluster.wait_until_pools_are_full()
            with traced(cluster, idle):
                pass
            with traced(cluster, busy):
                sandbox = client.create()
            client.delete(sandbox)
    for kind in KINDS:
        extra = min(count[kind] for count in busy) - min(count[kind] for count in idle)
        yield Result(f"{kind} for one create", "", [extra])
