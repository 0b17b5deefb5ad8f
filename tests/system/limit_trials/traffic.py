"""What the egress gateway allows one sandbox."""

import time
from contextlib import suppress

from harness import wait_until
from inspection_world import read_to_end, read_until

from .table import KIB, SECOND, SETTING, elsewhere, tried, untried

EGRESS = "workers/egress"
UPSTREAM = "common/http/upstream.c"
SHARES = "system/test_egress_shares.py"

for row in (
    "Open connections, with each further HTTP/2 request in flight",
    "Bandwidth, both ways together",
    "Lookups in a second, in bursts of twice that",
    "A connection that carries nothing",
):
    elsewhere(row, SETTING, "system/test_egress_daemon.py::test_limits")

untried(
    "Names being resolved at once",
    f"{EGRESS}/resolver.c:QUERIES_PER_SANDBOX_MAX",
    "a query is given up after 2 s, so whether so many overlap depends on the machine's speed",
)
untried(
    "New connections and lookups in a second, in bursts of as many",
    "workers/netns/rules.c:NEW_FLOWS_PER_SECOND",
    "whether an emulated guest opens them that fast depends on the machine's speed",
)
untried(
    "Time to reach an origin, or 4 s while it has other addresses",
    f"{EGRESS}/dial.c:TIMEOUT_MS",
    "the tests' internet has no address that drops packets",
)
elsewhere(
    "The egress gateway's CPU, for screening and judging, of one core",
    f"{EGRESS}/effort.c:CPU_PERCENT_MAX",
    f"{SHARES}::test_costly_rules_use_only_a_share_of_the_cpu",
)
elsewhere(
    "An HTTP/2 request's window: 8 MiB shared by all in flight, from 64 KiB up to",
    f"{EGRESS}/flow.c:WINDOW_MAX",
    f"{SHARES}::test_many_unread_uploads_have_small_windows",
)


def status_of(world, start):
    """0 if the connection is refused without one."""
    with world.guest.connect("plain.test", 80) as connection, suppress(ConnectionError):
        connection.sendall(start + b"Host: plain.test\r\n\r\n")
        return int((connection.recv(KIB) or b"- 0").split()[1])
    return 0


@tried(
    "A ClientHello, or a request up to its `Host`", f"{EGRESS}/sniff.h:SNIFF_SIZE_MAX", slow=True
)
def opening(rig, limit):
    def status(size):
        return status_of(world, b"GET / HTTP/1.1\r\nA: " + b"x" * size + b"\r\n")

    world = rig.world
    assert status(limit - 3 * KIB) == 200
    assert status(limit - KIB) == 431  # it is recognised, and is then too large a head
    assert [status(limit), status(10 * limit)] == [0, 0]
    assert len(world.requests("plain.test")) == 1


@tried(
    "The head of an inspected request or its answer, of up to 256 headers",
    "common/http/headers.h:HTTP_HEAD_SIZE_MAX",
    slow=True,
)
def heads(rig, limit):
    def status(host, asked=0, answered=0):
        with world.tls(host) as connection:
            head = f"GET /padded?{answered} HTTP/1.1\r\nHost: {host}\r\nA: {'x' * asked}\r\n\r\n"
            connection.sendall(head.encode())
            return int(read_until(connection, b"\r\n").split()[1])

    # The origin's compression of headers takes the square of their size in time.
    world, sizes = rig.world, (limit - KIB, limit + 1, 3 * limit)
    for host in ("one.test", "two.test"):
        assert [status(host, asked=size) for size in sizes] == [200, 431, 431]
        assert [status(host, answered=size) for size in sizes] == [200, 502, 502]


@tried("Time for an inspected origin's TLS handshake", f"{UPSTREAM}:HANDSHAKE_TIMEOUT_MS", True)
def handshake_time(rig, limit):
    world = rig.world
    world.internet.serve(world.internet.host("mute.test"), 443, read_to_end)
    began = time.monotonic()
    with world.client("mute.test") as client:
        answer = client.get("/")
    assert time.monotonic() - began > limit / SECOND - 1
    assert answer.status_code == 502 and "handshake" in answer.text


@tried("An unused connection to an inspected origin", f"{UPSTREAM}:IDLE_TIMEOUT_MS", slow=True)
def origin_idle_time(rig, limit):
    world = rig.world
    with world.tls("one.test") as connection:

        def origins_end():
            connection.sendall(b"GET / HTTP/1.1\r\nHost: one.test\r\n\r\n")
            assert b" 200 " in read_until(connection, b"hello from one.test")
            return world.requests("one.test")[-1].writer

        began, first = time.monotonic(), origins_end()
        wait_until(first.is_closing, "the origin's connection to be closed")
        assert time.monotonic() - began > limit / SECOND - 1
        assert origins_end() is not first


elsewhere(
    "An inspected request's path, of up to 256 segments",
    "common/policy/paths.c:READ_SIZE_MAX",
    "unit/policy/paths_test.c::a_huge_path_is_doubtful",
)


@tried(
    "Values that a policy sets in one request", "common/policy/policy.h:CREDENTIALS_SIZE_MAX", True
)
def injected(rig, limit):
    def answer(count):
        headers = [{"name": f"x-{n}", "parts": [{"secret": "a"}]} for n in range(count)]
        credential = {"match": {"host": "two.test"}, "headers": headers}
        world.guest.update(
            {"rules": [{"allow": True, "host": "two.test"}], "credentials": [credential]},
            secrets=[{"name": "a", "value": value}],
        )
        with world.client("two.test", "2") as client:
            return client.get("/")

    world, value = rig.world, "v" * (limit // 16)
    assert answer(15).status_code == 200
    assert world.requests("two.test")[0].headers["x-14"] == value
    assert answer(17).status_code == 403
    assert str(limit) in answer(32).text


@tried(
    "Time for an inspected request's headers to arrive",
    f"{EGRESS}/http/inspect.c:HEAD_TIMEOUT_MS",
    slow=True,
)
def head_time(rig, limit):
    with rig.world.tls("one.test") as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: one.test\r\n\r\n")
        assert b" 200 " in read_until(connection, b"hello from one.test")
        began = time.monotonic()
        connection.sendall(b"GET / HTTP/1.1\r\n")
        assert b" 408 " in read_until(connection, b"\r\n")
        assert time.monotonic() - began > limit / SECOND - 1


elsewhere(
    "HTTP/1.1 connections to an origin, for one of the guest's",
    f"{EGRESS}/http/origins.c:ORIGINS_MAX",
    "system/test_inspection.py::test_many_streams_queue_for_an_origin_of_one_request_at_a_time",
)


@tried("Entries in the egress log", f"{EGRESS}/journal.h:JOURNAL_ENTRIES", slow=True)
def log_entries(rig, limit):
    guest = rig.world.egress.attach({})

    def oldest_after(names):
        for n in names:
            guest.ask(f"n{n}.test")
        return wait_until(guest.log)[0]["name"]

    assert oldest_after(range(limit)) == "n0.test"
    assert oldest_after(range(limit, limit + 500)) == "n500.test"
