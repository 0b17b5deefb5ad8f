"""Runs real clusters for the system tests, the SDK tests and the benchmarks.

    def test_echo(sandbox):
        assert sandbox.exec(["echo", "hi"]).stdout == b"hi\\n"

    def test_survives(make_cluster):
        cluster = make_cluster("--workers", "2", pool=0)
        sandbox = cluster.api.create(env={"A": "1"})
        cluster.kill("broker")
        assert sandbox.sh("echo $A") == "1\\n"

Fixtures (fixtures.py):

    cluster          one `warren up` for the whole run; do not kill its daemons
    api              its client
    sandbox          a new sandbox of it, deleted after the test
    make_sandbox     make_sandbox(**body): more of those
    shared_sandbox   one sandbox for a whole module, for tests that leave no trace in it
    interpreter      the name of the code interpreter's template, which has then booted
    make_cluster     make_cluster(*flags, pool=1, env={}, start=True): a private cluster
    make_fleet       make_fleet(hosts=1, brokers=1, gateways=1): several hosts; see fleet.py
    internet         a resolver and origins, for one module; see internet.py and lone_egress.py

The parts, which also work without pytest:

    Cluster      cluster.py   start, stop, kill, pid, log, redis, cli, host_state, env
    Api          api.py       request, get, post, delete, create, events, connect
    Sandbox      api.py       exec, sh, command, act, info, delete
    EventStream  events.py    server-sent events, one at a time
    HostState    host.py      VMMs, files and Redis keys, to compare before and after
    wait_until   waiting.py   the only way to wait: never sleep

The run builds the base image if need be, and then moves into a network namespace that has only
loopback, so whatever must be downloaded is downloaded before it. A test fails if a daemon
restarts without `Cluster.kill`, or if a sanitizer reports anything; the ends of the logs are then
shown. WARREN_BUILD names the build folder (default: build). A test has 300 seconds, and one marked
`slow` runs only in `make test-all`.
"""

from .api import Api, ExecResult, Response, Sandbox
from .build import BIN, BUILD, CACHE, ROOT, SANITIZED, build_image
from .cluster import Cluster
from .events import Event, EventStream, output_of
from .host import HostState, process_is_alive, reset_peak_kib, resident_kib
from .network import isolate_network
from .waiting import wait_until

__all__ = [
    "BIN",
    "BUILD",
    "CACHE",
    "ROOT",
    "SANITIZED",
    "Api",
    "Cluster",
    "Event",
    "EventStream",
    "ExecResult",
    "HostState",
    "Response",
    "Sandbox",
    "build_image",
    "isolate_network",
    "output_of",
    "process_is_alive",
    "reset_peak_kib",
    "resident_kib",
    "wait_until",
]
