"""A lone egress gateway, origins of each kind behind it, and this thread as its guest."""

import ctypes
import select
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import httpx
import pytest

import inspected_site
from harness.lone_egress import LoneEgress
from harness.network import CLONE_NEWNET
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.web_origin import WebOrigin

SECRET = "sk-live/5ecret+0123456789"
# one.test speaks HTTP/1.1, and two.test HTTP/2 if it is offered.
MIXES = [(version, host) for version in ("1.1", "2") for host in ("one.test", "two.test")]


def read_until(connection, end):
    received = b""
    while end not in received:
        piece = connection.recv(65536)
        assert piece, received
        received += piece
    return received


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def splice(one, other):
    with one, other:
        while True:
            for source in select.select([one, other], [], [])[0]:
                if not (piece := source.recv(65536)):
                    return
                (other if source is one else one).sendall(piece)


def unix_socket(path, listens=False):
    opened = socket.socket(socket.AF_UNIX)
    if listens:
        opened.bind(str(path))
        opened.listen()
    else:
        opened.connect(str(path))
    return opened


@contextmanager
def inside(namespace):
    def enter(file):
        assert ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET) == 0

    with (
        Path("/proc/thread-self/ns/net").open() as home,
        Path(f"/proc/{namespace.pid}/ns/net").open() as away,
    ):
        enter(away)
        try:
            yield
        finally:
            enter(home)


def talk(messages, context):
    yield from messages
    seen = dict(context.invocation_metadata()).get("authorization", "")
    context.set_trailing_metadata([("seen", seen)])


def fail(message, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")


class World:
    def __init__(self, folder, internet, cleanup):
        self.folder, self.internet, self.cleanup = folder, internet, cleanup
        self.origins = {}
        self.first_entry = 0
        self.add_origin("one.test", 443, internet.tls("one.test"))
        self.add_origin("two.test", 443, two := internet.tls("two.test"))
        two.set_alpn_protocols(["h2", "http/1.1"])
        self.add_origin("plain.test", 80, None)
        self.add_origin("misnamed.test", 443, internet.tls("another.test"))
        self.add_origin("untrusted.test", 443, own := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        own.load_cert_chain(*internet.issue("own", "-addext", "subjectAltName=DNS:untrusted.test"))
        internet.host("closed.test")
        self.egress = cleanup.enter_context(LoneEgress(folder, internet))
        self.guest = self.egress.attach({})
        cleanup.enter_context(inside(self.guest.namespace))

    def add_origin(self, name, port, tls):
        listener = self.internet.namespace.bind(self.internet.host(name), port)
        self.origins[name] = WebOrigin(listener, inspected_site.serve, tls)
        self.cleanup.callback(self.origins[name].close)

    def reset(self):
        assert self.egress.process.poll() is None, self.egress.log()
        self.bind()
        while entries := self.log():
            self.first_entry = entries[-1]["sequence"]
        for origin in self.origins.values():
            origin.requests.clear()

    def bind(self, inject_at="", inject_path="", deny_paths=(), value=SECRET, **more):
        """Allows *.test, but for DELETE /kept. `inject_at` is names with spaces between them."""
        rules = [
            {"host": "*.test", "methods": ["DELETE"], "path": "/kept"},
            *({"host": "*.test", "path": path} for path in deny_paths),
            {"host": "*.test", "allow": True},
        ]
        header = {"name": "Authorization", "parts": [{"text": "Bearer ", "secret": "key"}]}
        credentials = [
            {"match": {"host": host, "path": inject_path}, "headers": [header]}
            for host in inject_at.split()
        ]
        secret = {"name": "key", "value": value, "hosts": more.get("bound_to", [])}
        self.guest.update(
            {"rules": rules, "credentials": credentials, "limits": more.get("limits", {})},
            secrets=[secret] if value else [],
            secrets_withheld=more.get("withheld", False),
        )

    def requests(self, host):
        return self.origins[host].requests

    def log(self):
        return self.guest.log(after=self.first_entry)

    def entry(self, **fields):
        def find():
            return next((each for each in self.log() if fields.items() <= each.items()), None)

        return wait_until(find, f"the log to have {fields}")

    def address(self, host, port=443):
        return self.guest.ask(host).addresses[0], port

    def trust(self):
        """In the gateway's authority alone, and as strict as Python 3.13."""
        context = ssl.create_default_context(cafile=self.egress.ca)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def tls(self, host, alpn="http/1.1"):
        context = self.trust()
        context.set_alpn_protocols([alpn])
        return context.wrap_socket(self.guest.connect(host, 443), server_hostname=host)

    def client(self, host, version="1.1"):
        return httpx.Client(
            base_url=f"https://{self.address(host)[0]}",
            headers={"host": host},
            event_hooks={"request": [lambda sent: sent.extensions.update(sni_hostname=host)]},
            verify=self.trust(),
            http2=version == "2",
            timeout=DEADLINE_SECONDS,
        )

    def curl(self, host, *arguments):
        place = ["--cacert", self.egress.ca, "--resolve", f"{host}:443:{self.address(host)[0]}"]
        return subprocess.check_output(["curl", "-sS", *place, *arguments], text=True)

    @contextmanager
    def grpc_channel(self, port):
        """gRPC's threads belong to no one namespace, so both its ends are Unix sockets."""
        server_path, client_path = self.folder / f"server-{port}", self.folder / f"client-{port}"
        handlers = {
            "Talk": grpc.stream_stream_rpc_method_handler(talk),
            "Fail": grpc.unary_unary_rpc_method_handler(fail),
        }
        server = grpc.server(ThreadPoolExecutor(2))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", handlers)])
        options = [("grpc.default_authority", "grpc.test")]
        if port == 443:
            certificate, key = self.internet.certificate("grpc.test")
            pair = key.read_bytes(), certificate.read_bytes()
            server.add_secure_port(f"unix:{server_path}", grpc.ssl_server_credentials([pair]))
            trust = grpc.ssl_channel_credentials(self.egress.ca.read_bytes())
            channel = grpc.secure_channel(f"unix:{client_path}", trust, options)
        else:
            server.add_insecure_port(f"unix:{server_path}")
            channel = grpc.insecure_channel(f"unix:{client_path}", options)
        server.start()
        address = (self.internet.records.get("grpc.test") or [self.internet.host("grpc.test")])[0]
        self.internet.serve(address, port, lambda near: splice(near, unix_socket(server_path)))
        self.internet.serve_on(
            unix_socket(client_path, listens=True),
            lambda near: splice(near, self.guest.connect("grpc.test", port)),
        )
        try:
            with channel:
                yield channel
        finally:
            server.stop(None).wait()


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory, internet):
    with ExitStack() as cleanup:
        yield World(tmp_path_factory.mktemp("egress"), internet, cleanup)


@pytest.fixture
def world(shared_world):
    shared_world.reset()
    return shared_world
