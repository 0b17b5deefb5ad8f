"""One sandbox takes no more than its share of the egress gateway's CPU and memory."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from h2 import events
from h2.connection import H2Connection
from h2.settings import SettingCodes

from harness import wait_until
from inspected_site import MIB
from inspection_world import inside, read_until
from inspection_world import shared_world as shared_world
from inspection_world import world as world

CPU_SHARE = 0.2
BURST_SECONDS = 0.2  # with the overdraft


def cpu_seconds(process):
    """Without the kernel's part, which is the same for any traffic."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) / os.sysconf("SC_CLK_TCK")


def assert_within_share(world, pester):
    """A share is a most, which no busy machine can make it exceed."""
    began, used = time.monotonic(), cpu_seconds(world.egress.process)
    while time.monotonic() - began < 2:
        pester()
    used = cpu_seconds(world.egress.process) - used
    assert used < 2 * CPU_SHARE * (time.monotonic() - began) + BURST_SECONDS


class Streams:
    def __init__(self, world, host):
        self.host = host
        self.socket = world.tls(host, "h2")
        self.h2 = H2Connection()
        self.h2.initiate_connection()
        self.statuses = []

    def open(self, method, path, end=True):
        number = self.h2.get_next_available_stream_id()
        start = {":method": method, ":scheme": "https", ":authority": self.host, ":path": path}
        self.h2.send_headers(number, list(start.items()), end_stream=end)
        return number

    def run_until(self, condition):
        while not condition():
            self.socket.sendall(self.h2.data_to_send())
            received = self.socket.recv(MIB)
            assert received, "the connection ended"
            for event in self.h2.receive_data(received):
                if isinstance(event, events.ResponseReceived):
                    self.statuses.append(int(dict(event.headers)[b":status"]))


def test_costly_rules_use_only_a_share_of_the_cpu(world):
    # Each rule almost fits at every place in the path, which an origin might read in several ways.
    world.bind(deny_paths=[f"/*{'/a' * 50}/b{n}" for n in range(1000)])
    path = "/%61" + "/a" * 250
    streams = Streams(world, "two.test")

    def pester():
        streams.statuses.clear()
        for _ in range(250):
            streams.open("GET", path)
        streams.run_until(lambda: len(streams.statuses) == 250)

    with streams.socket:
        assert_within_share(world, pester)
    assert {200} <= set(streams.statuses) <= {200, 503}
    if 503 in streams.statuses:  # only where the burst is judged faster than the share is earned
        world.entry(rule="limit", reason="the sandbox has used its share of the gateway's CPU")
    with world.client("two.test", "2") as client:
        assert client.get("/").status_code == 200


def test_unfinished_openings_use_only_a_share_of_the_cpu(world):
    with ExitStack() as held:
        openings = [held.enter_context(world.guest.connect("plain.test", 80)) for _ in range(20)]
        for opening in openings:
            opening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            opening.sendall(b"GET /" + b"x" * 50_000)

        def pester():
            for opening in openings:
                opening.sendall(b"x")
            time.sleep(0.001)  # sets a pace, and waits for nothing

        assert_within_share(world, pester)
        openings[0].sendall(b" HTTP/1.1\r\nHost: plain.test\r\n\r\n")
        assert b"HTTP/1.1 200 " in read_until(openings[0], b"\r\n\r\n")


def test_many_unread_downloads_have_small_windows(world):
    connections, each = 8, 25
    with ExitStack() as held:
        for _ in range(connections):
            streams = Streams(world, "two.test")
            held.enter_context(streams.socket)
            streams.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
            for _ in range(each):
                streams.open("GET", f"/download?{1 << 40}")
            streams.run_until(lambda streams=streams: len(streams.statuses) == each)
        readings = []

        def has_stalled():
            readings.append(sum(request.written for request in world.requests("two.test")))
            return readings[-5:] == [readings[-1]] * 5

        wait_until(has_stalled, "the origin to stall")
        assert readings[-1] < connections * each * MIB // 4


def test_many_unread_uploads_have_small_windows(world):
    streams = Streams(world, "two.test")
    with streams.socket:
        numbers = [streams.open("PUT", "/never", end=False) for _ in range(90)]
        streams.socket.sendall(streams.h2.data_to_send())
        wait_until(lambda: len(world.requests("two.test")) == len(numbers))
        streams.open("GET", "/")
        streams.run_until(lambda: streams.statuses)
        windows = [streams.h2.streams[number].outbound_flow_control_window for number in numbers]
    assert sum(windows) < 32 * MIB


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may enter the gateway's namespace")
def test_an_address_that_the_host_gains_is_refused_at_once(world):
    address = world.internet.records["plain.test"][0]

    def status():
        with world.guest.connect("plain.test", 80) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nHost: plain.test\r\n\r\n")
            return int(read_until(connection, b"\r\n").split()[1])

    def change(verb):
        with inside(world.egress.process):
            subprocess.run(["ip", "address", verb, f"{address}/32", "dev", "lo"], check=True)

    assert status() == 200
    change("add")
    try:
        assert status() == 403
    finally:
        with suppress(subprocess.CalledProcessError):
            change("delete")
    assert status() == 200
