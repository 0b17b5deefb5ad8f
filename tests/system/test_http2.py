"""The HTTP/2 server, through curl and frame by frame."""

import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

import pytest
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes

from http_fixture import MIB, make_certificate, read_to_end, running

FIRST_WINDOW = 65535


@dataclass
class Stream:
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    continued: bool = False
    ended: bool = False
    reset: int | None = None


class Client:
    def __init__(self, server):
        self.socket = server.connect("h2")
        self.h2 = H2Connection(
            H2Configuration(
                header_encoding="utf-8",
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
            )
        )
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.streams = defaultdict(Stream)
        self.goaway = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def request(self, path, *headers, method="GET", end=True):
        number = self.h2.get_next_available_stream_id()
        start = {":method": method, ":scheme": "https", ":authority": "test", ":path": path}
        self.h2.send_headers(number, [*start.items(), *headers], end_stream=end)
        return number

    def run_until(self, condition):
        self.socket.sendall(self.h2.data_to_send())
        while not condition():
            received = self.socket.recv(MIB)
            assert received, "the connection ended"
            for event in self.h2.receive_data(received):
                self.note(event)

    def note(self, event):
        match event:
            case events.InformationalResponseReceived():
                self.streams[event.stream_id].continued = True
            case events.ResponseReceived():
                self.streams[event.stream_id].headers = dict(event.headers)
            case events.DataReceived():
                self.streams[event.stream_id].body += event.data
            case events.StreamEnded():
                self.streams[event.stream_id].ended = True
            case events.StreamReset():
                self.streams[event.stream_id].reset = event.error_code
            case events.ConnectionTerminated():
                self.goaway = event.error_code

    def result(self, number):
        stream = self.streams[number]
        self.run_until(lambda: stream.ended or stream.reset is not None)
        return stream

    def get(self, path, *headers, **options):
        return self.result(self.request(path, *headers, **options))

    def upload(self, number, size):
        while size > 0:
            self.run_until(lambda: self.h2.local_flow_control_window(number) > 0)
            piece = min(size, self.h2.local_flow_control_window(number), 16384)
            self.h2.send_data(number, bytes(piece))
            size -= piece


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def server(pair):
    with running(**pair) as started:
        yield started
        started.wait_for_calls(0)


@pytest.fixture
def client(server):
    with Client(server) as opened:
        yield opened


def curl(server, target, *flags, body=None):
    command = ["curl", "-sS", "--http2", "--cacert", server.certificate, *flags, server.url(target)]
    return subprocess.run(command, input=body, capture_output=True, check=True).stdout


def test_curl(server):
    assert curl(server, "/calls", "-w", " %{http_version}") == b"0 2"
    assert curl(server, "/", "-I").startswith(b"HTTP/2 200")
    assert curl(server, "/?status=204", "-w", "%{http_code}") == b"204"
    body = os.urandom(16 * MIB)
    assert curl(server, "/echo", "-T-", body=body) == body
    assert curl(server, "/?status=413", "-i", "-T-", body=body).count(b"HTTP/2 413") == 1


def test_memory_stays_flat(pair):
    size = 256 * MIB
    with running(**pair) as server:
        server.get("/")
        before = server.peak_mib()
        flags = ["-o", os.devnull, "-w", "%{size_download}"]
        assert int(curl(server, f"/zeroes?size={size}", *flags)) == size
        assert server.peak_mib() - before < 24


def test_a_request_looks_as_it_does_in_http_1(client):
    stream = client.get("/a?b", ("cookie", "c=1"), ("host", "test"), ("cookie", "d=2"))
    assert stream.headers["content-length"] == str(len(stream.body))
    assert stream.body.decode().splitlines() == [
        "method=GET",
        "path=/a",
        "query=b",
        "authority=test",
        "peer=127.0.0.1",
        "secure=1",
        "length=0",
        "host=test",
        "cookie=c=1; d=2",
    ]


def test_a_paused_request_gets_no_window_and_holds_up_no_other(client):
    held = client.request("/hold", method="PUT", end=False)
    client.upload(held, FIRST_WINDOW)
    other = client.request("/count", method="PUT", end=False)
    client.upload(other, 20 * MIB)
    client.h2.end_stream(other)
    assert client.result(other).body == b"%d" % (20 * MIB)
    assert client.h2.local_flow_control_window(held) == 0

    client.get("/release")
    client.upload(held, MIB)
    client.h2.send_headers(held, [("a-trailer", "1")], end_stream=True)
    assert client.result(held).body == b"%d" % (FIRST_WINDOW + MIB)


def test_an_unread_response_holds_up_no_other(client):
    unread = client.request(f"/zeroes?size={MIB}")
    client.run_until(lambda: len(client.streams[unread].body) == FIRST_WINDOW)
    assert client.get("/calls").body == b"1"
    client.h2.increment_flow_control_window(MIB, unread)
    assert client.result(unread).body == bytes(MIB)


def test_asks_for_a_body(client):
    number = client.request("/count", ("expect", "100-continue"), method="PUT", end=False)
    client.run_until(lambda: client.streams[number].continued)
    client.h2.send_data(number, b"hi", end_stream=True)
    assert client.result(number).body == b"2"


def test_a_client_that_sends_before_it_reads_sees_an_early_answer(client):
    number = client.request("/?status=413", method="PUT", end=False)
    client.upload(number, 4 * MIB)
    client.h2.end_stream(number)
    assert client.result(number).headers[":status"] == "413"


@pytest.mark.parametrize("target", ["/hold", "/zeroes?stay", f"/zeroes?size={1 << 40}"])
def test_a_cancel_or_a_close_reaches_the_owner(server, target):
    with Client(server) as client:
        first = client.request(target)
        client.request(target)
        assert client.get("/calls").body == b"2"
        client.h2.reset_stream(first, ErrorCodes.CANCEL)
        client.get("/")
        server.wait_for_calls(1)
    server.wait_for_calls(0)


@pytest.mark.parametrize("query", ["size=3&abort", "size=3&length=4"])
def test_a_broken_off_response_is_reset(client, query):
    stream = client.get(f"/zeroes?{query}")
    assert (stream.ended, stream.reset) == (False, ErrorCodes.INTERNAL_ERROR)


@pytest.mark.parametrize(
    "header",
    [("a", "b\r\nc: d"), ("a b", "c"), ("transfer-encoding", "chunked"), ("content-length", "1")],
)
def test_resets_a_malformed_request_and_carries_on(client, header):
    assert client.get("/", header).reset == ErrorCodes.PROTOCOL_ERROR
    assert client.get("/calls").body == b"0"


@pytest.mark.parametrize(
    ("headers", "status"),
    [([("a", "b")] * 300, "431"), ([("a", "b" * 2000)] * 40, "431"), ([("host", "other")], "400")],
)
def test_refuses_a_head_and_carries_on(client, headers, status):
    assert client.get("/", *headers).headers[":status"] == status
    assert client.get("/calls").body == b"0"


def test_bounds_the_streams(client):
    numbers = [client.request("/hold") for _ in range(257)]
    assert client.result(numbers[-1]).reset == ErrorCodes.REFUSED_STREAM
    assert all(client.streams[number].reset is None for number in numbers[:-1])


def test_ends_a_flood_of_cancellations(client):
    for _ in range(3000):
        client.h2.reset_stream(client.request("/hold"), ErrorCodes.CANCEL)
    client.run_until(lambda: client.goaway is not None)
    assert client.goaway != ErrorCodes.NO_ERROR


def test_ends_a_flood_of_requests_that_it_must_reset_itself(client):
    for _ in range(12):
        numbers = [client.request("/hold", ("content-length", "1")) for _ in range(100)]
        last = client.streams[numbers[-1]]
        client.run_until(lambda last=last: last.reset is not None or client.goaway is not None)
        if client.goaway is not None:
            break
    assert client.goaway == ErrorCodes.ENHANCE_YOUR_CALM


def test_closes_on_what_is_not_http_2(server):
    with server.connect("h2") as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
        assert b"method=" not in read_to_end(connection)


def test_a_stalled_body_and_then_an_idle_connection_time_out(pair):
    with (
        running(**pair, body_timeout_ms=200, idle_timeout_ms=2000) as server,
        Client(server) as client,
    ):
        number = client.request("/count", method="PUT", end=False)
        assert client.result(number).headers[":status"] == "408"
        client.h2.end_stream(number)
        client.run_until(lambda: client.goaway is not None)
        assert client.goaway == ErrorCodes.NO_ERROR


def test_an_unfinished_head_times_out(pair):
    with running(**pair, head_timeout_ms=2000) as server, Client(server) as client:
        client.get("/")
        client.request("/", ("a", "unfinished"))
        client.socket.sendall(client.h2.data_to_send()[:-1])
        assert b"method=" not in read_to_end(client.socket)


def test_says_when_the_server_is_full(pair):
    with running(**pair, max_connections=1) as server, Client(server) as first:
        first.request("/hold")
        assert first.get("/calls").body == b"1"
        with Client(server) as extra:
            assert extra.get("/").headers[":status"] == "503"
            extra.run_until(lambda: extra.goaway is not None)
