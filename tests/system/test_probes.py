"""What probes, which need no key, can cost the broker."""

import os
import re
import signal
from contextlib import ExitStack
from pathlib import Path

PROBES = 300


def reads_of(pid):
    return int(re.search(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


def test_probes_that_come_together_share_a_call_to_the_broker(cluster, api):
    before = reads_of(cluster.pid("broker"))
    with ExitStack() as stack:
        sockets = [stack.enter_context(api.connect()) for _ in range(PROBES)]
        os.kill(cluster.pid("gateway"), signal.SIGSTOP)
        try:
            for socket in sockets:
                socket.sendall(b"GET /readyz HTTP/1.1\r\nHost: probe\r\n\r\n")
        finally:
            os.kill(cluster.pid("gateway"), signal.SIGCONT)
        assert {socket.recv(12) for socket in sockets} == {b"HTTP/1.1 200"}
    assert reads_of(cluster.pid("broker")) - before < PROBES
