"""warren-egress by itself, with the test as its worker and its guests."""

import base64
import hashlib
import os
import queue
import socket
import ssl
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import dns, wait_until
from harness.internet import HOST_ADDRESS
from harness.lone_egress import Guest, LoneEgress
from harness.waiting import DEADLINE_SECONDS

OPEN = {"allow_by_default": True}
NO_INSPECTION = 3
POSTGRES_TLS_REQUEST = bytes.fromhex("0000000804d2162f")


def allow(*hosts, **policy):
    return {"rules": [{"allow": True, "host": host} for host in hosts], **policy}


def read_all(connection):
    """Until the end, be it orderly or not."""
    received = b""
    with suppress(ConnectionError):
        while chunk := connection.recv(1 << 20):
            received += chunk
    return received


def get(guest, host, authority=None, port=80):
    with guest.connect(host, port) as connection:
        headers = f"Host: {authority or host}\r\nConnection: close\r\n"
        connection.sendall(f"GET /x?q=1 HTTP/1.1\r\n{headers}\r\n".encode())
        return read_all(connection).decode()


def greeted(guest, host, port=22):
    connection = guest.connect(host, port)
    assert connection.recv(100) == b"greeting\n"
    return connection


def is_greeted(guest, host):
    with suppress(ConnectionError), guest.connect(host, 22) as connection:
        return connection.recv(100) == b"greeting\n"
    return False


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
        ssl.MemoryBIO(), outgoing, server_hostname=name
    )
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def last_refusal(guest):
    return wait_until(lambda: [entry for entry in guest.log() if not entry["allowed"]])[-1]


def echo(connection):
    while chunk := connection.recv(1 << 16):
        connection.sendall(chunk)


@pytest.fixture(scope="module")
def site(internet):
    return internet.site("ok.test", "other.test", "*.wild.test")


@pytest.fixture(scope="module")
def shell(internet):
    """An echo on port 7, and one on port 22 that speaks first."""
    address = internet.host("shell.test", "*.shells.test")
    internet.serve(address, 7, echo)
    internet.serve(address, 22, lambda peer: (peer.sendall(b"greeting\n"), echo(peer)))
    return address


@pytest.fixture(scope="module")
def egress(internet, site, shell, tmp_path_factory):
    with LoneEgress(tmp_path_factory.mktemp("egress"), internet) as running:
        yield running


@pytest.fixture
def make_egress(internet, site, shell, tmp_path):
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(LoneEgress(tmp_path, internet, *flags))


def test_it_runs_without_privileges(egress):
    lines = Path(f"/proc/{egress.process.pid}/status").read_text().splitlines()
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
    assert int(status["CapPrm"][0], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"], status["Threads"]) == (["1"], ["2"], ["1"])


@pytest.mark.parametrize("tcp", [False, True])
def test_no_query_leaves_the_host_under_a_list_of_names(egress, internet, tcp):
    guest = egress.attach(allow("ok.test", "*.wild.test", "203.0.113.0/24"))
    internet.queried.clear()
    assert guest.ask("other.test", tcp=tcp) == (dns.NXDOMAIN, [])
    assert guest.ask("other.test", dns.TXT, tcp) == (dns.NXDOMAIN, [])
    assert guest.ask("data.wild.test", dns.TXT, tcp) == (0, [])
    assert guest.ask("ok.test", dns.AAAA, tcp) == guest.ask("ok.test", dns.HTTPS, tcp) == (0, [])
    assert guest.ask("data.wild.test", tcp=tcp).addresses[0].startswith("24")
    assert guest.ask("OK.test", tcp=tcp) == guest.ask("ok.test", tcp=tcp)
    assert guest.ask("ok.test", dns.TXT, tcp) == (0, [b"\4text"])
    assert internet.queried == ["ok.test"]
    first = guest.log()[0]
    assert (first["name"], first["allowed"], first["rule"]) == ("other.test", False, "default")


def test_an_open_policy_gives_real_answers(egress, internet, site):
    guest = egress.attach(OPEN)
    internet.records["inside.test"] = ["127.0.0.1"]
    assert guest.ask("ok.test").addresses == [site.address]
    assert guest.ask("absent.test") == guest.ask("inside.test") == (dns.NXDOMAIN, [])
    assert "hello from ok.test" in get(guest, "ok.test")
    entry = wait_until(lambda: [each for each in guest.log() if each["port"] == 80])[0]
    assert (entry["name"], entry["address"], entry["request"]) == (
        "ok.test",
        site.address,
        "GET /x",
    )
    assert entry["bytes_received"] > entry["bytes_sent"] > 0


def test_address_rules_serve_programs_that_look_names_up(egress, site, shell):
    guest = egress.attach(allow(site.address, resolve_any_name=True))
    assert "hello from ok.test" in get(guest, "ok.test")
    assert get(guest, "shell.test", port=7).startswith("HTTP/1.1 403")
    guest.update({"rules": [{"host": f"{shell}/32"}, {"allow": True, "host": "shell.test"}]})
    assert not is_greeted(guest, "shell.test")
    assert last_refusal(guest)["rule"] == "rules[0]"


def test_a_name_is_dialled_at_the_gateways_own_answer(egress, internet, site):
    decoy = internet.site("decoy.test")
    guest = egress.attach(allow("ok.test"))
    assert "hello from ok.test" in get(guest, decoy.address, "ok.test")
    assert decoy.connections == 0
    assert get(guest, "ok.test", "other.test").startswith("HTTP/1.1 403")
    assert "no rule of the sandbox's network policy allows" in get(guest, site.address)


@pytest.mark.parametrize("address", ["127.0.0.1", HOST_ADDRESS])
def test_the_hosts_addresses_need_the_operator(make_egress, egress, internet, address):
    listener = socket.create_server((address, 0))
    port = listener.getsockname()[1]
    reached = []
    internet.serve_on(listener, lambda peer: (reached.append(peer), peer.sendall(b"greeting\n")))
    internet.records["inside.test"] = [address]
    policy = allow("inside.test", address)
    guest = egress.attach(policy)
    for host in ("inside.test", address):
        with guest.connect(host, port) as connection:
            connection.sendall(b"\0\1")
            assert read_all(connection) == b""
        assert last_refusal(guest)["rule"] == "address"
    assert not reached
    greeted(make_egress(f"--egress-allow={address}").attach(policy), "inside.test", port).close()


def test_the_relay_is_exact_and_keeps_half_a_connection(egress):
    data = os.urandom(24 << 20)
    with greeted(egress.attach(allow("shell.test")), "shell.test") as connection:

        def send():
            connection.sendall(b"\0" + data)
            connection.shutdown(socket.SHUT_WR)

        threading.Thread(target=send).start()
        assert hashlib.sha256(read_all(connection)[1:]).digest() == hashlib.sha256(data).digest()


@pytest.mark.parametrize("first", [b"hello", b"PING\r\n", b"SSH-2.0-x\r\n", b"\0\0\0\x29\0\3"])
def test_other_protocols_pass_as_they_come(egress, first):
    with egress.attach(allow("shell.test")).connect("shell.test", 7) as connection:
        connection.sendall(first)
        assert connection.recv(100) == first


@pytest.mark.parametrize(
    "pieces",
    [
        [b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"],
        [b"\r\n", b"ge", b"t\t/ http/1.0\r\nHost: other.test\r\n\r\n"],
        [client_hello("other.test")],
        [client_hello("shell.test")],  # it would have been inspected
        [POSTGRES_TLS_REQUEST, client_hello("other.test")],
    ],
    ids=["http", "http in pieces", "tls", "tls to the same name", "postgres"],
)
def test_waiting_for_the_origin_is_no_way_round(egress, pieces):
    with greeted(egress.attach(allow("shell.test")), "shell.test") as connection:
        for piece in pieces[:-1]:
            connection.sendall(piece)
            assert connection.recv(100) == piece
        connection.sendall(pieces[-1])
        assert read_all(connection) == b""


def test_postgres_may_start_tls(egress):
    with egress.attach(allow("shell.test")).connect("shell.test", 7) as connection:
        for piece in (POSTGRES_TLS_REQUEST, client_hello("shell.test")):
            connection.sendall(piece)
            assert connection.makefile("rb").read(len(piece)) == piece


def test_web_ports_of_an_inspected_name_carry_only_the_web(egress, site):
    guest = egress.attach(allow("ok.test"))
    before = site.connections
    with guest.connect("ok.test", 443) as connection:
        connection.sendall(b"\0junk")
        assert read_all(connection) == b""
    assert (last_refusal(guest)["rule"], site.connections) == ("inspection", before)


@pytest.mark.parametrize(
    ("policy", "issuer"),
    [
        (allow("ok.test"), "inspection"),
        (allow("ok.test", inspection=NO_INSPECTION), "ca"),
        (allow("ok.test", exemptions=[{"host": "ok.test"}]), "ca"),
    ],
)
def test_tls_is_inspected_unless_told_otherwise(egress, policy, issuer):
    guest = egress.attach(policy)
    with egress.tls.wrap_socket(guest.connect("ok.test", 443), server_hostname="ok.test") as tls:
        assert tls.getpeercert()["issuer"] == ((("commonName", issuer),),)
        tls.sendall(b"GET / HTTP/1.1\r\nHost: ok.test\r\nConnection: close\r\n\r\n")
        assert b"hello from ok.test" in read_all(tls)
    with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
        egress.tls.wrap_socket(guest.connect("ok.test", 443), server_hostname="other.test")


def test_an_encrypted_client_hello_is_not_relayed_by_name(egress):
    hello = client_hello("shell.test")
    session_ticket, encrypted = bytes.fromhex("00230000"), bytes.fromhex("fe0d0000")
    guest = egress.attach(allow("shell.test", inspection=NO_INSPECTION))
    with guest.connect("shell.test", 7) as plain, guest.connect("shell.test", 7) as hiding:
        plain.sendall(hello)
        assert plain.recv(5) == hello[:5]
        hiding.sendall(encrypted.join(hello.rsplit(session_ticket, 1)))
        assert len(read_all(hiding)) == 7  # an alert
    assert "encrypted" in last_refusal(guest)["reason"]


def test_an_update_cuts_what_it_forbids_and_no_more(egress):
    guest = egress.attach(allow("shell.test", "*.shells.test"))
    with greeted(guest, "shell.test") as kept, greeted(guest, "a.shells.test") as cut:
        guest.update(allow("shell.test"))
        assert guest.log()[-1]["name"] == "a.shells.test"
        with pytest.raises(ConnectionResetError):
            cut.recv(1)
        guest.update({}, revision=1)
        kept.sendall(b"\0")
        assert kept.recv(1) == b"\0"


@pytest.mark.parametrize("port", [7, 22], ids=["at once", "after a greeting"])
def test_an_update_to_a_list_of_names_cuts_http_that_was_relayed_unread(egress, port):
    request = b"GET / HTTP/1.1\r\nHost: shell.test\r\n\r\n"
    guest = egress.attach(allow("shell.test"))
    stand_in = guest.ask("shell.test").addresses[0]
    guest.update(OPEN)
    with greeted(guest, stand_in) if port == 22 else guest.connect(stand_in, port) as connection:
        connection.sendall(request)
        assert connection.makefile("rb").read(len(request)) == request
        guest.update(allow("shell.test"))
        assert guest.log()[-1]["rule"] == "inspection"
        assert read_all(connection) == b""


def test_stand_ins_and_the_log_outlast_the_daemon_and_the_host(make_egress):
    egress = make_egress()
    policy = allow("shell.test", "*.shells.test")
    guest = egress.attach(policy)
    exact, wild = (guest.ask(name).addresses[0] for name in ("shell.test", "a.shells.test"))
    egress.kill()
    with pytest.raises(ConnectionRefusedError):
        guest.connect(exact, 22)
    egress.start()
    guest.attach()
    assert [entry["name"] for entry in guest.log()] == ["shell.test", "a.shells.test"]
    assert is_greeted(guest, wild)

    elsewhere = egress.attach(policy)
    assert is_greeted(elsewhere, exact)
    assert "look it up again" in get(elsewhere, wild, port=7)
    child = Guest(egress, "child")
    egress.guests.append(child)
    child.bind(policy)
    child.attach(stand_ins=egress.order("stand_ins", sandbox_id=guest.name)["stand_ins"])
    assert is_greeted(child, wild)


def test_connections_outlast_the_worker(make_egress):
    egress = make_egress()
    guest = egress.attach(allow("shell.test"))
    with greeted(guest, "shell.test") as connection:
        egress.link.close()
        egress.dial()
        egress.order("detach", sandbox_id="unknown")
        guest.attach()
        connection.sendall(b"\0")
        assert connection.recv(1) == b"\0"
        egress.order("detach", sandbox_id=guest.name)
        assert read_all(connection) == b""


def test_limits(egress):
    guest = egress.attach(allow("shell.test", limits={"connections": 2}))
    with greeted(guest, "shell.test"), greeted(guest, "shell.test"):
        assert not is_greeted(guest, "shell.test")
        assert "limit of 2 connections" in last_refusal(guest)["reason"]
    wait_until(lambda: is_greeted(guest, "shell.test"))

    # A limit is a least time, which no busy machine can undercut.
    guest.update(
        allow("shell.test", limits={"bytes_per_second": 400_000, "lookups_per_second": 20})
    )
    began = time.monotonic()
    with greeted(guest, "shell.test") as connection:
        connection.sendall(bytes(150_000))
        assert len(connection.makefile("rb").read(150_000)) == 150_000
    assert time.monotonic() - began > 0.4
    began = time.monotonic()
    assert all(guest.ask("shell.test").records for _ in range(50))
    assert time.monotonic() - began > 0.4

    with greeted(guest, "shell.test") as connection:
        guest.update(allow("shell.test", limits={"idle_ms": 50}))
        assert read_all(connection) == b""
    assert "idle" in guest.log()[-1]["reason"]


@pytest.mark.parametrize("waits", [False, True], ids=["at once", "after a greeting"])
def test_first_bytes_wait_for_bandwidth_too(egress, internet, waits):
    size, arrived = 10_000, queue.Queue()

    def sink(peer):
        peer.sendall(b"greeting\n" * waits)
        arrived.put(len(peer.makefile("rb").read(size)))

    internet.serve(internet.host("sink.test"), 22, sink)
    guest = egress.attach(allow("sink.test", limits={"bytes_per_second": 10 * size}))
    with ExitStack() as held:
        connect = greeted if waits else Guest.connect
        connections = [held.enter_context(connect(guest, "sink.test", 22)) for _ in range(10)]
        began = time.monotonic()
        for connection in connections:
            connection.sendall(bytes(size))
        assert [arrived.get(timeout=DEADLINE_SECONDS) for _ in connections] == [size] * 10
    assert time.monotonic() - began > 0.5  # a least time, as above


def test_a_greedy_sandbox_leaves_descriptors_for_others(shell, internet, tmp_path):
    limited = LoneEgress(tmp_path, internet)
    limited.command[:0] = ["prlimit", "--nofile=128"]
    with limited, ExitStack() as held:
        greedy, modest = limited.attach(allow("shell.test")), limited.attach(allow("shell.test"))
        for _ in range(100):
            with suppress(ConnectionResetError):
                held.enter_context(greedy.connect("shell.test", 7))
        assert "share" in last_refusal(greedy)["reason"]
        assert is_greeted(modest, "shell.test")


class Proxy:
    """HTTP and SOCKS5, for the user `me` with the password `p w`."""

    def __init__(self, internet, name):
        self.internet = internet
        self.asked = []
        self.address = internet.host(name)
        internet.serve(self.address, 3128, self.http)
        internet.serve(self.address, 1080, self.socks)

    def http(self, peer):
        head = peer.recv(4096)
        if base64.b64encode(b"me:p w") not in head:
            peer.sendall(b"HTTP/1.1 407 Who\r\n\r\n")
            return
        host, port = head.split()[1].decode().split(":")
        self.join(peer, host, int(port), b"HTTP/1.1 200 OK\r\n\r\n")

    def socks(self, peer):
        assert peer.recv(100) == b"\5\2\0\2"
        peer.sendall(b"\5\2")
        assert peer.recv(100) == b"\1\2me\3p w"
        peer.sendall(b"\1\0")
        asked = peer.recv(300)
        host = socket.inet_ntoa(asked[4:8]) if asked[3] == 1 else asked[5:-2].decode()
        self.join(peer, host, int.from_bytes(asked[-2:]), b"\5\0\0\1" + bytes(6))

    def join(self, peer, host, port, success):
        def copy(source, sink):
            with suppress(OSError):
                while chunk := source.recv(4096):
                    sink.sendall(chunk)

        self.asked.append(host)
        with socket.create_connection((self.internet.records.get(host, [host])[0], port)) as origin:
            peer.sendall(success)
            threading.Thread(target=copy, args=[origin, peer], daemon=True).start()
            copy(peer, origin)


@pytest.mark.parametrize("resolves", [False, True])
@pytest.mark.parametrize(
    "url", ["http://me:p%20w@proxy.test:3128", "socks5://me:p%20w@proxy.test:1080"]
)
def test_the_operators_proxy(make_egress, internet, shell, url, resolves):
    proxy = Proxy(internet, "proxy.test")
    egress = make_egress(f"--egress-proxy={url}", *["--egress-proxy-resolves"] * resolves)
    internet.queried.clear()
    assert is_greeted(egress.attach(allow("shell.test")), "shell.test")
    assert proxy.asked == ["shell.test" if resolves else shell]
    assert ("shell.test" in internet.queried) != resolves


def test_a_sandboxs_own_proxy(egress, make_egress, internet, shell):
    own, operators = Proxy(internet, "own.test"), Proxy(internet, "proxy.test")
    proxy = {"host": "own.test", "port": 1080, "username": "me", "password": "p w"}
    guest = egress.attach(allow("shell.test", proxy=proxy))
    assert is_greeted(guest, "shell.test")
    chained = make_egress("--egress-proxy=http://me:p%20w@proxy.test:3128")
    assert is_greeted(chained.attach(allow("shell.test", proxy=proxy)), "shell.test")
    assert (own.asked, operators.asked) == ([shell, shell], [own.address])

    guest.update(allow("shell.test", proxy={**proxy, "host": "127.0.0.1"}))
    assert not is_greeted(guest, "shell.test")
    assert "loopback" in last_refusal(guest)["reason"]
    guest.update(allow("shell.test", proxy=proxy), ceilings=[allow("shell.test")])
    assert "ceiling" in get(guest, "shell.test", port=7)
    assert len(own.asked) == 2


@pytest.mark.slow
def test_a_slow_origin_is_waited_for(egress, site):
    site.routes["/slow"] = lambda handler: (threading.Event().wait(90), handler.answer(b"at last"))
    with ExitStack() as stack:
        guests = [egress.attach(policy) for policy in (OPEN, allow("ok.test"))]
        connections = [stack.enter_context(guest.connect("ok.test", 80)) for guest in guests]
        for connection in connections:
            connection.sendall(b"GET /slow HTTP/1.1\r\nHost: ok.test\r\nConnection: close\r\n\r\n")
        assert all(read_all(connection).endswith(b"at last") for connection in connections)
