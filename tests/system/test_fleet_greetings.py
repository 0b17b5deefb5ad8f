"""Peers that go, or fall silent, before a bus connection is made."""

import os
import socket

import pytest

from harness import wait_until
from harness.fleet import HUB
from harness.waiting import DEADLINE_SECONDS
from test_egress_daemon import client_hello

GATEWAY_PORT, WORKER_PORT, ORDER_PORT = 7100, 7200, 7300


def test_abandoned_handshakes_stop_no_listener_and_leak_nothing(make_fleet):
    fleet = make_fleet()
    fleet.start_all()

    def descriptors():
        pids = (fleet.processes[name].pid for name in ("broker-1", "host-1"))
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)

    before, hello, strangers = descriptors(), client_hello("peer"), 40
    for address in (HUB, GATEWAY_PORT), (HUB, WORKER_PORT), (fleet.address("host-1"), ORDER_PORT):
        for turn in range(strangers):
            with socket.create_connection(address) as stranger:
                stranger.sendall(hello if turn % 4 else b"")
    wait_until(lambda: descriptors() < before + strangers // 4, "the connections to be freed")

    for name in ("gateway-1", "broker-1"):
        fleet.restart(name)
        fleet.wait_until_serving()
    with fleet.api.create() as sandbox:
        assert sandbox.sh("echo hi") == "hi\n"


@pytest.mark.slow
def test_a_worker_gives_up_on_a_broker_that_falls_silent_in_the_handshake(make_fleet):
    fleet = make_fleet()
    with socket.create_server((HUB, WORKER_PORT)) as silent:
        silent.settimeout(DEADLINE_SECONDS)
        fleet.start("redis", "gateway-1", "egress-1", "host-1")
        unanswered, _ = silent.accept()
    with unanswered:
        fleet.start("broker-1")
        wait_until(lambda: "host-1" in fleet.nodes(), "the worker to join")
