"""The HTTP/1.1 server, in the clear and under TLS."""

import json
import os
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead

import pytest

from harness import wait_until
from http_fixture import (
    MIB,
    failure_to_start,
    head,
    make_certificate,
    read_response,
    read_to_end,
    read_until,
    running,
    send_until_blocked,
)

CHUNKED = "Transfer-Encoding: chunked"
CLOSE = "Connection: close"


@pytest.fixture(scope="module", params=["http", "https"])
def server(request, tmp_path_factory):
    secure = request.param == "https"
    with running(**make_certificate(tmp_path_factory.mktemp("tls")) if secure else {}) as started:
        yield started
        started.wait_for_calls(0)


@pytest.fixture(scope="module")
def plain():
    with running() as started:
        yield started
        started.wait_for_calls(0)


def test_describes_the_request(server):
    with server.send(head("PATCH", "/a%2Fb?c=d%20e", "Lang_Version:  1 ")) as connection:
        response = read_response(connection)
        assert response.headers["date"].endswith(" GMT")
        assert response.read().decode().splitlines() == [
            "method=PATCH",
            "path=/a%2Fb",
            "query=c=d%20e",
            "authority=test",
            "peer=127.0.0.1",
            f"secure={int(server.certificate is not None)}",
            "length=0",
            "host=test",
            "lang_version=1",
        ]


def test_a_whole_url_overrides_the_host(plain):
    assert b"path=/\nquery=a\nauthority=other:1\n" in plain.get("http://other:1?a")


def test_keeps_the_connection_for_every_kind_of_answer(server):
    client = server.client()
    for method, target, body, status, expected in [
        ("POST", "/count", iter([b"{", b"}"]), 200, b"2"),
        ("HEAD", "/", None, 200, b""),
        ("HEAD", "/zeroes?size=5", None, 200, b""),
        ("GET", "/?status=204", None, 204, b""),
        ("GET", "/?status=304", None, 304, b""),
        ("POST", "/calls", iter([b"unread"] * 1000), 200, b"0"),
        ("GET", "/zeroes?size=9&length=2", None, 200, bytes(2)),
        ("GET", "/zeroes?size=3", None, 200, bytes(3)),
    ]:
        client.request(method, target, body)
        response = client.getresponse()
        assert (response.status, response.read()) == (status, expected)
    client.close()


def test_answers_pipelined_requests_in_order(server):
    requests = head("PUT", "/hold", "Content-Length: 3") + b"abc"
    requests += b"".join(head("GET", f"/{n}") for n in range(500)) + head("GET", "/last", CLOSE)
    with server.send(requests) as connection:
        server.wait_for_calls(1)
        server.get("/release")
        answers = read_to_end(connection).split(b"HTTP/1.1 200 OK")[1:]
    assert len(answers) == 502
    assert answers[0].endswith(b"\r\n\r\n3")
    assert all(b"path=/%d\n" % n in answers[n + 1] for n in range(500))


def test_a_request_may_arrive_a_byte_at_a_time(server):
    with server.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in head("PUT", "/count", CHUNKED) + b"2\r\nhi\r\n0\r\n\r\n":
            connection.sendall(bytes([byte]))
        assert read_response(connection).read() == b"2"


def test_the_response_streams_while_the_request_does(server):
    with server.send(head("POST", "/echo", CHUNKED)) as connection:
        for word in [b"one", b"two"]:
            connection.sendall(b"3\r\n" + word + b"\r\n")
            read_until(connection, word + b"\r\n")
        connection.sendall(b"0\r\n\r\n")
        assert read_until(connection, b"\r\n\r\n") == b"0\r\n\r\n"


def test_echoes_a_large_body_exactly(server):
    body = os.urandom(16 * MIB)
    trust = ["--cacert", server.certificate] if server.certificate else []
    command = ["curl", "-sS", "--http1.1", *trust, "-T-", server.url("/echo")]
    assert subprocess.run(command, input=body, capture_output=True, check=True).stdout == body


def test_asks_for_a_body_only_when_it_is_wanted(server):
    headers = ["Content-Length: 2", "Expect: 100-continue"]
    with server.send(head("PUT", "/count", *headers)) as connection:
        assert read_until(connection, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"hi")
        assert read_response(connection).read() == b"2"
    with server.send(head("PUT", "/?status=401", *headers)) as connection:
        assert read_to_end(connection).startswith(b"HTTP/1.1 401 ")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_before_it_reads_sees_an_early_answer(server, chunked):
    client = server.client()
    client.request("PUT", "/?status=413", iter([bytes(MIB)] * 32) if chunked else bytes(32 * MIB))
    with client.getresponse() as response:
        assert (response.status, response.headers["connection"]) == (413, "close")


def test_an_unwanted_body_is_not_read_for_ever(plain):
    with plain.send(head("PUT", "/", CHUNKED) + b"ffffffffff\r\n") as connection:
        block = bytes(MIB)
        with pytest.raises(ConnectionError):
            for _ in range(1024):
                connection.sendall(block)


def test_http_1_0(server):
    with server.send(b"GET /calls HTTP/1.0\r\nConnection: keep-alive\r\n\r\n") as connection:
        assert b"connection: keep-alive" in read_until(connection, b"\r\n\r\n0")
        connection.sendall(b"GET /zeroes?size=3 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        assert read_to_end(connection).endswith(b"connection: close\r\n\r\n\0\0\0")


def test_answers_a_client_that_has_ended_its_side(plain):
    with plain.send(head("PUT", "/count", "Content-Length: 2") + b"hi") as connection:
        connection.shutdown(socket.SHUT_WR)
        assert read_to_end(connection).endswith(b"\r\n\r\n2")


@pytest.mark.parametrize(
    "header",
    ["name=x&value=a%0d%0aevil:%201", "name=evil:%201%0d%0ax&value=a", "name=TE&value=evil"],
)
def test_drops_a_header_that_could_split_the_response(plain, header):
    with plain.send(head("GET", f"/?{header}")) as connection:
        assert b"evil" not in read_until(connection, b"\r\n\r\n")


@pytest.mark.parametrize("query", ["size=3&abort", "size=3&length=4"])
def test_a_broken_off_response_does_not_look_whole(server, query):
    with pytest.raises(IncompleteRead):
        server.get(f"/zeroes?{query}")


def test_a_broken_off_http_1_0_response_is_reset(plain):
    request = b"GET /zeroes?size=3&abort HTTP/1.0\r\n\r\n"
    with plain.send(request) as connection, pytest.raises(ConnectionResetError):
        read_to_end(connection)


MALFORMED = {
    "no host": (b"GET / HTTP/1.1\r\n\r\n", 400, "Host"),
    "two hosts": (head("GET", "/", "Host: other"), 400, "Host"),
    "bad host": (b"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400, "Host"),
    "connect": (head("CONNECT", "test:1"), 400, "not a path"),
    "fragment": (head("GET", "/#a"), 400, "not a path"),
    "bare LF": (b"GET / HTTP/1.1\nHost: a\n\n", 400, "LF"),
    "TLS": (b"\x16\x03\x01\x02\x00", 400, "control character"),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "HTTP/1.1"),
    "two framings": (head("PUT", "/", CHUNKED, "Content-Length: 0"), 400, "Transfer-Encoding"),
    "bad chunk": (head("PUT", "/count", CHUNKED) + b"1\r\nab\r\n", 400, "chunk"),
    "expectation": (head("GET", "/", "Expect: more"), 417, "Expect"),
    "long head": (head("GET", "/", "a: " + "b" * MIB), 431, "65536 bytes"),
    "many headers": (head("GET", "/", *["a: b"] * 300), 431, "256 headers"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_refuses_malformed_http_and_reads_no_further(server, case):
    request, status, cause = MALFORMED[case]
    with server.send(request + head("GET", "/smuggled")) as connection:
        headers, body = read_to_end(connection).split(b"\r\n\r\n")
    assert headers.startswith(b"HTTP/1.1 %d " % status)
    assert cause in json.loads(body)["message"]


def test_refuses_a_body_that_is_cut_short(plain):
    with plain.send(head("PUT", "/count", "Content-Length: 3") + b"hi") as connection:
        connection.shutdown(socket.SHUT_WR)
        assert read_response(connection).status == 400


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize(
    "request_bytes",
    [
        pytest.param(head("GET", "/hold"), id="unanswered"),
        pytest.param(head("PUT", "/hold", f"Content-Length: {MIB}") + bytes(140_000), id="paused"),
        pytest.param(head("PUT", "/count", "Content-Length: 9"), id="reading"),
        pytest.param(head("GET", "/zeroes?stay"), id="quiet"),
        pytest.param(head("GET", f"/zeroes?size={1 << 40}"), id="blocked"),
    ],
)
def test_notices_a_client_that_has_gone(server, request_bytes, reset):
    with server.send(request_bytes) as connection:
        server.wait_for_calls(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
    server.wait_for_calls(0)


def test_memory_stays_flat():
    size = 1024 * MIB
    with running() as server:
        before = server.peak_mib()
        with server.send(head("GET", f"/zeroes?size={size}&length={size}")) as connection:
            response = read_response(connection)
            assert sum(map(len, iter(lambda: response.read(MIB), b""))) == size
        with server.send(head("PUT", "/echo", f"Content-Length: {size}")) as connection:
            send_until_blocked(connection, bytes(MIB))
        with server.connect() as connection:
            send_until_blocked(connection, head("GET", "/zeroes?size=60000") * 1000)
        assert server.peak_mib() - before < 24


def test_an_upgraded_connection_carries_raw_bytes(plain):
    request = head("GET", "/echo", "Connection: keep-alive, Upgrade", "Upgrade: raw")
    data = os.urandom(4 * MIB)
    with plain.send(request + b"early") as connection, ThreadPoolExecutor() as pool:
        assert b"upgrade: raw\r\n" in read_until(connection, b"\r\n\r\n")
        echoed = pool.submit(read_to_end, connection)
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        assert echoed.result() == b"early" + data


def test_a_head_has_one_deadline_however_it_trickles():
    with running(head_timeout_ms=2000) as server, server.send(b"GET /") as connection:

        def send_one_more():
            connection.sendall(b"a")
            try:
                return connection.recv(MIB)
            except BlockingIOError:
                return None

        connection.setblocking(False)
        assert wait_until(send_one_more, "an answer").startswith(b"HTTP/1.1 408 ")


def test_closes_silent_and_idle_connections():
    with running(head_timeout_ms=2000, idle_timeout_ms=200) as server:
        with server.connect() as silent:
            assert read_to_end(silent) == b""
        with server.send(head("GET", "/calls")) as idle:
            assert read_to_end(idle).endswith(b"\r\n\r\n0")


def test_only_a_wanted_body_has_a_deadline():
    with running(body_timeout_ms=200) as server:
        paused = server.send(head("PUT", "/hold", "Content-Length: 2") + b"hi")
        server.wait_for_calls(1)
        with server.send(head("PUT", "/count", "Content-Length: 2") + b"h") as stalled:
            assert read_response(stalled).status == 408
        server.get("/release")
        with paused:
            assert read_response(paused).read() == b"2"


def test_when_full_evicts_the_oldest_idle_connection_or_says_so():
    def hold(connection):
        connection.sendall(head("GET", "/zeroes?stay"))
        assert read_response(connection).status == 200
        return connection

    with (
        running(max_connections=3) as server,
        hold(server.connect()),
        server.connect() as oldest,
        server.connect() as younger,
        hold(server.connect()),
    ):
        assert read_to_end(oldest) == b""
        hold(younger)
        with server.send(head("GET", "/")) as extra:
            response = read_response(extra)
            assert response.status == 503
            assert b"3 connections" in response.read()


def test_listens_on_ipv6():
    with running(listen="[::]:0") as server:
        assert b"peer=127.0.0.1\n" in server.get("/")
        with socket.create_connection(("::1", server.port)) as connection:
            connection.sendall(head("GET", "/"))
            assert b"peer=::1\n" in read_response(connection).read()


def test_says_why_it_cannot_listen(plain):
    address = f"127.0.0.1:{plain.port}"
    assert f"{address}: the port is already in use" in failure_to_start(listen=address)
    for address in ["8080", ":8080", "127.0.0.1:65536", "127.0.0.1:"]:
        assert "HOST:PORT" in failure_to_start(listen=address)
