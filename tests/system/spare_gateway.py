"""A further gateway of a running cluster, with flags and a limit on descriptors of its own."""

import socket
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import BIN, Api, wait_until
from harness.cluster import SANITIZER_REPORT, inherited_env
from harness.waiting import DEADLINE_SECONDS


@dataclass
class Gateway:
    pid: int
    api: Api  # of no use under TLS, but for its address and key
    certificate: Path | None

    def connect(self, protocol="http/1.1"):
        connection = self.api.connect()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.certificate is None:
            return connection
        context = ssl.create_default_context(cafile=self.certificate)
        context.set_alpn_protocols([protocol])
        return context.wrap_socket(connection, server_hostname="127.0.0.1")


@contextmanager
def spare_gateway(cluster, *flags, descriptors=None, certificate=None, key=None):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    listen = f"{address[0]}:{address[1]}"
    command = [BIN / "warren-gateway", f"--listen={listen}", *flags]
    command += ["--redis=unix://redis.sock", "--brokers=ipc://broker.sock"]
    command += [f"--blob-store={cluster.data_dir / 'blobs'}"]
    if certificate:
        command += [f"--tls-certificate={certificate}", f"--tls-key={key}"]
    if descriptors:
        command[:0] = ["prlimit", f"--nofile={descriptors}"]
    # ASan would hold on to freed memory, which hides whether memory stays flat.
    env = {**inherited_env(), "ASAN_OPTIONS": "quarantine_size_mb=4"}
    with (
        tempfile.NamedTemporaryFile("w") as errors,
        subprocess.Popen(command, cwd=cluster.data_dir / "run", env=env, stderr=errors) as process,
    ):
        log = Path(errors.name)

        def is_serving():
            assert process.poll() is None, log.read_text()
            return "serving on" in log.read_text()

        try:
            wait_until(is_serving, "a spare gateway", interval=0.01)
            yield Gateway(process.pid, Api(f"http://{listen}", cluster.api.key), certificate)
            assert process.poll() is None, log.read_text()
        finally:
            process.terminate()
            process.wait(DEADLINE_SECONDS)
        assert not SANITIZER_REPORT.search(log.read_text()), log.read_text()
