"""A closed stand-in for the internet: a resolver and origins on the documentation ranges.

    site = internet.site("ok.test")                        # HTTP on 80, and HTTPS on 443
    site.routes["/slow"] = lambda handler: handler.answer(b"late")
    cluster = make_cluster(env=internet.env)
    ...
    assert [request.path for request in site.requests] == ["/slow"]
    assert "other.test" not in internet.queried

It is a namespace of its own, since the egress gateway refuses its host's own addresses. Its servers
are threads of this process. For a server of another kind, take `internet.host(name)` and either
`internet.serve` or `internet.namespace`.
"""

import itertools
import os
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple, Self

import pytest

from . import dns
from .namespace import Namespace

LINK = "internet"
HOST_ADDRESS = "192.0.2.1"  # the test's own end of the link
RESOLVER = "192.0.2.2"
ORIGINS = "203.0.113.0/24"


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes


class Handler(BaseHTTPRequestHandler):
    """Without a route, it answers "hello from HOST"."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any  # the Site
    body: bytes

    def answer(self, body: bytes, status: int = 200, **headers: str) -> None:
        self.send_response(status)
        for name, value in {"content_length": str(len(body)), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _serve(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        if route := self.server.routes.get(self.path.split("?")[0]):
            route(self)
        else:
            self.answer(f"hello from {self.headers['host']}".encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _serve

    def log_message(self, *_: Any) -> None:
        pass


class Site:
    def __init__(self, address: str) -> None:
        self.address = address
        self.routes: dict[str, Callable[[Handler], object]] = {}
        self.requests: list[Request] = []
        self.connections = 0

    def serve(self, connection: socket.socket, tls: ssl.SSLContext | None = None) -> None:
        self.connections += 1
        with tls.wrap_socket(connection, server_side=True) if tls else connection as plain:
            Handler(plain, ("", 0), self)  # type: ignore[arg-type]


class Internet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ca = folder / "ca.pem"
        self.records: dict[str, list[str]] = {}  # IPv4 addresses, by name or *.wildcard
        self.queried: list[str] = []
        # What warren-egress needs to live here.
        self.env = {"SSL_CERT_FILE": str(self.ca), "WARREN_EGRESS_RESOLVERS": RESOLVER}
        self._numbers = itertools.count(1)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.namespace = inside = Namespace()
        self._cleanup.callback(inside.close)
        _ip(f"link add {LINK} type veth peer name eth0 netns {inside.pid}")
        self._cleanup.callback(_ip, f"link delete {LINK}")
        inside.run("ip", "address", "add", f"{RESOLVER}/24", "dev", "eth0")
        inside.run("ip", "link", "set", "eth0", "up")
        inside.run("ip", "route", "add", "local", ORIGINS, "dev", "lo")
        _ip(f"address add {HOST_ADDRESS}/24 dev {LINK}")
        _ip(f"link set {LINK} up")
        _ip(f"route add {ORIGINS} via {RESOLVER}")
        self.issue("ca", "-addext", "keyUsage=critical,keyCertSign")
        self._run(self._resolve, inside.bind(RESOLVER, 53, socket.SOCK_DGRAM))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def host(self, *names: str) -> str:
        """A new address, which those names resolve to."""
        address = f"203.0.113.{next(self._numbers)}"
        self.records.update({name: [address] for name in names})
        return address

    def site(self, *names: str, ports: tuple[int, int] = (80, 443)) -> Site:
        """One web server for all of those names, and for its bare address."""
        site = Site(self.host(*names))
        tls = self.tls(*names, site.address)
        self.serve(site.address, ports[0], site.serve)
        self.serve(site.address, ports[1], lambda connection: site.serve(connection, tls))
        return site

    def serve(self, address: str, port: int, handle: Callable[[socket.socket], object]) -> None:
        """Calls `handle` on a thread of its own for each connection."""
        self.serve_on(self.namespace.bind(address, port), handle)

    def serve_on(self, listener: socket.socket, handle: Callable[[socket.socket], object]) -> None:
        """The same for a listener from anywhere, which it takes."""

        def serve_one(connection: socket.socket) -> None:
            with connection, suppress(OSError):
                handle(connection)

        def accept(bound: socket.socket) -> None:
            while True:
                threading.Thread(target=serve_one, args=[bound.accept()[0]], daemon=True).start()

        self._run(accept, listener)

    def certificate(self, *names: str) -> tuple[Path, Path]:
        """The files of a certificate and its key, for those names and addresses."""
        subjects = ",".join(f"{'IP' if name[-1].isdigit() else 'DNS'}:{name}" for name in names)
        return self.issue(
            names[0],
            *("-CA", str(self.ca), "-CAkey", str(self.folder / "ca.key")),
            *("-addext", f"subjectAltName={subjects}", "-addext", "basicConstraints=CA:FALSE"),
        )

    def tls(self, *names: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.certificate(*names))
        return context

    def issue(self, name: str, *flags: str) -> tuple[Path, Path]:
        """The same from flags of `openssl req`. Without an issuer, it is an authority."""
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = ["-out", str(certificate), "-keyout", str(key), "-subj", f"/CN={name}"]
        subprocess.run([*command.split(), *files, *flags], check=True, capture_output=True)
        return certificate, key

    def _run(self, loop: Callable[[socket.socket], None], bound: socket.socket) -> None:
        def run() -> None:
            with suppress(OSError):
                loop(bound)

        def stop() -> None:
            with bound:
                with suppress(OSError):
                    bound.shutdown(socket.SHUT_RDWR)
                thread.join()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._cleanup.callback(stop)

    def _resolve(self, bound: socket.socket) -> None:
        while True:
            asked, sender = bound.recvfrom(4096)
            if not asked:
                return
            name, kind, _ = dns.question_of(asked)
            name = name.lower()
            self.queried.append(name)
            addresses = self.records.get(name) or self.records.get(
                "*." + name.partition(".")[2], []
            )
            by_kind = {dns.A: [socket.inet_aton(each) for each in addresses], dns.TXT: [b"\4text"]}
            answer = (
                dns.Answer(0, by_kind.get(kind, [])) if addresses else dns.Answer(dns.NXDOMAIN, [])
            )
            bound.sendto(dns.reply(asked, answer), sender)


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


@pytest.fixture(scope="module")
def internet(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Internet]:
    if os.geteuid() != 0:
        pytest.skip("joining network namespaces with a veth pair needs root")
    with Internet(tmp_path_factory.mktemp("internet")) as world:
        yield world
