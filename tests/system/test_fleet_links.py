"""The TCP connections that carry streams from gateways to workers."""

import ctypes
import os
import socket
from contextlib import suppress

import pytest

PIDFD_GETFD = 438


def connections_of(pid):
    """The two ports of each TCP connection of a process, and whether it sends without delay."""
    libc = ctypes.CDLL(None)
    process = os.pidfd_open(pid)
    found = {}
    for number in os.listdir(f"/proc/{pid}/fd"):
        copy = libc.syscall(PIDFD_GETFD, process, int(number), 0)
        if copy < 0:
            continue
        with suppress(OSError), socket.fromfd(copy, socket.AF_INET, socket.SOCK_STREAM) as each:
            is_prompt = each.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) != 0
            found[each.getsockname()[1], each.getpeername()[1]] = is_prompt
        os.close(copy)
    os.close(process)
    return found


@pytest.mark.slow
def test_links_send_at_once_and_a_silent_stranger_is_dropped(make_fleet):
    fleet = make_fleet()
    fleet.start_all()
    with fleet.api.create() as sandbox:
        assert sandbox.sh("echo hi") == "hi\n"
        gateway, worker = (
            connections_of(fleet.processes[name].pid) for name in ("gateway-1", "host-1")
        )
        ((own, workers),) = [(own, peer) for own, peer in gateway if (peer, own) in worker]
        assert gateway[own, workers] and worker[workers, own]

        with socket.create_connection((fleet.address("host-1"), workers), timeout=120) as stranger:
            assert stranger.recv(1) == b""
        assert sandbox.sh("echo still") == "still\n"
        assert (own, workers) in connections_of(fleet.processes["gateway-1"].pid)
