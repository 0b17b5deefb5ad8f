"""A download through the egress gateway, against the same from a server on the guest's own tap."""

import os
import socket
import ssl
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Sandbox
from harness.internet import Internet
from harness.namespace import Namespace

from ..bare import MIB
from ..context import Bench
from ..results import Result

# The one address and port that a sandbox's namespace does not redirect.
TAP = ("192.0.0.1", 9)
POLICY = {
    "egress": {"allow": ["relayed.test", "inspected.test"]},
    "tls_interception_exemptions": ["relayed.test"],
}


class Origin:
    """Answers any request with `size_mib` of zeros: in HTTP, or in HTTPS if it begins so."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self.size_mib = 0
        self.tls = tls

    def serve(self, connection: socket.socket) -> None:
        is_tls = connection.recv(1, socket.MSG_PEEK) == b"\x16"
        with self.tls.wrap_socket(connection, server_side=True) if is_tls else connection as plain:
            plain.recv(4096)
            plain.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (self.size_mib * MIB))
            block = bytes(MIB)
            for _ in range(self.size_mib):
                plain.sendall(block)
            plain.recv(1)


def rate_of(sandbox: Sandbox, url: str, size_mib: int) -> float:
    """In MiB/s, from the first byte on, so that curl's start does not count."""
    report = "%{size_download} %{time_starttransfer} %{time_total}"
    size, began, ended = sandbox.sh(f"curl -skf --http1.1 -o /dev/null -w '{report}' {url}").split()
    assert int(size) == size_mib * MIB
    return size_mib / (float(ended) - float(began))


def measure(bench: Bench) -> Iterator[Result]:
    if os.geteuid() != 0:
        print("Skipped: joining network namespaces with a veth pair needs root.", file=sys.stderr)
        return
    runs = 1 if bench.quick else 5
    with (
        tempfile.TemporaryDirectory() as folder,
        Internet(Path(folder)) as internet,
        bench.cluster(pool=0, env=internet.env) as cluster,
        cluster.api.create(network_policy=POLICY) as sandbox,
    ):
        names = ("relayed.test", "inspected.test")
        origin = Origin(internet.tls(*names))
        address = internet.host(*names)
        for port in (80, 443):
            internet.serve(address, port, origin.serve)
        (vmm,) = cluster.vmms()
        tap = Namespace(of_process=vmm)
        internet.serve_on(tap.bind(*TAP), origin.serve)
        tap.close()

        for title, url, target in (
            ("download, TLS relayed", "https://relayed.test", 0.8),
            ("download, plain HTTP", "http://relayed.test", 0.8),
            ("download, TLS inspected", "https://inspected.test", 0.6),
        ):
            # An emulated CPU is slow at TLS.
            size_mib = origin.size_mib = 32 if bench.quick or url.startswith("https") else 256
            direct = f"{url.split(':')[0]}://{TAP[0]}:{TAP[1]}"
            rate_of(sandbox, direct, size_mib)  # an emulator translates the code meanwhile
            ours, baseline = [], []
            for _ in range(runs):
                baseline.append(rate_of(sandbox, direct, size_mib))
                ours.append(rate_of(sandbox, url, size_mib))
            yield Result(title, "MiB/s", ours, "server on its tap", baseline, target, True)
