"""Runs tests/unit/http/test_server.c, for the tests of common/http."""

import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import IO
from urllib.parse import urlencode

from harness import BUILD, resident_kib, wait_until
from harness.waiting import DEADLINE_SECONDS

MIB = 1 << 20


def server_command(**options: object) -> list[str]:
    return [str(BUILD / "unit/http_test_server"), urlencode({"listen": "127.0.0.1:0", **options})]


def failure_to_start(**options: object) -> str:
    result = subprocess.run(
        server_command(**options), capture_output=True, text=True, timeout=DEADLINE_SECONDS
    )
    assert result.returncode == 1
    assert "Sanitizer" not in result.stderr
    return result.stderr


def make_certificate(folder: Path, name: str = "tls") -> dict[str, Path]:
    """A self-signed pair for 127.0.0.1, as options of the server."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = ["openssl", "req", "-x509", "-nodes"]
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", str(certificate), "-keyout", str(key)]
    subprocess.run(request + new_key + subject + files, check=True, capture_output=True)
    return {"certificate": certificate, "key": key}


@dataclass
class Server:
    pid: int
    port: int
    certificate: Path | None
    errors: IO[str]

    def url(self, target: str) -> str:
        return f"{'https' if self.certificate else 'http'}://127.0.0.1:{self.port}{target}"

    def tls_context(self, protocol: str = "http/1.1") -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.certificate)
        context.set_alpn_protocols([protocol])
        return context

    def connect_tcp(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=DEADLINE_SECONDS)

    def connect(self, protocol: str = "http/1.1") -> socket.socket:
        if self.certificate is None:
            return self.connect_tcp()
        context = self.tls_context(protocol)
        return context.wrap_socket(self.connect_tcp(), server_hostname="127.0.0.1")

    def send(self, data: bytes) -> socket.socket:
        connection = self.connect()
        connection.sendall(data)
        return connection

    def client(self) -> HTTPConnection:
        """It cannot reconnect, so a second request on it shows that the connection was kept."""
        client = HTTPConnection("127.0.0.1", self.port)
        client.sock = self.connect()
        client.auto_open = False
        return client

    def get(self, target: str) -> bytes:
        with self.send(head("GET", target)) as connection:
            return read_response(connection).read()

    def wait_for_calls(self, count: int) -> None:
        wait_until(lambda: int(self.get("/calls")) == count, f"{count} open calls")

    def peak_mib(self) -> float:
        return resident_kib(self.pid, "VmHWM") / 1024

    def log(self) -> str:
        return Path(self.errors.name).read_text()


@contextmanager
def running(**options: object) -> Iterator[Server]:
    """On the way out, it checks that the server has neither crashed nor leaked."""
    certificate = Path(str(options["certificate"])) if "certificate" in options else None
    # ASan would hold on to freed memory, which hides whether memory stays flat.
    environment = {"ASAN_OPTIONS": "quarantine_size_mb=4"}
    with (
        tempfile.NamedTemporaryFile("w") as errors,
        subprocess.Popen(
            server_command(**options), stdout=subprocess.PIPE, stderr=errors, env=environment
        ) as process,
    ):
        assert process.stdout is not None
        server = Server(process.pid, int(process.stdout.readline()), certificate, errors)
        try:
            yield server
        finally:
            process.terminate()
            assert process.wait(DEADLINE_SECONDS) == 0, server.log()


def head(method: str, target: str, *headers: str) -> bytes:
    return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: test", *headers, "", ""]).encode()


def read_response(connection: socket.socket) -> HTTPResponse:
    response = HTTPResponse(connection)
    response.begin()
    return response


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(MIB), b""))


def read_until(connection: socket.socket, end: bytes) -> bytes:
    received = b""
    while not received.endswith(end):
        byte = connection.recv(1)
        assert byte, f"the connection ended after {received!r}"
        received += byte
    return received


def send_until_blocked(connection: socket.socket, block: bytes) -> None:
    """Fails if the server takes far more than the kernel's buffers could hold."""
    connection.settimeout(0.5)
    try:
        for _ in range(64 * MIB // len(block)):
            connection.sendall(block)
    except TimeoutError:
        return
    raise AssertionError("the server never stopped reading")
