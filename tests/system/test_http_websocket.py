"""The WebSocket server."""

import os
import struct

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from http_fixture import (
    MIB,
    head,
    make_certificate,
    read_response,
    read_to_end,
    read_until,
    running,
    send_until_blocked,
)

TEXT, BINARY, CLOSE, PING = 1, 2, 8, 9
HANDSHAKE = [
    "Connection: Upgrade",
    "Upgrade: WebSocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
]


@pytest.fixture(scope="module")
def server():
    with running() as started:
        yield started
        started.wait_for_calls(0)


def open_client(server, query="", **options):
    return connect(server.url(f"/websocket?{query}").replace("http", "ws", 1), **options)


def frame(opcode, payload):
    """A short frame from a client, whose mask of zeroes changes nothing."""
    return bytes([0x80 | opcode, 0x80 | len(payload)]) + bytes(4) + payload


def open_raw(server, frames=b""):
    connection = server.send(head("GET", "/websocket", *HANDSHAKE) + frames)
    assert b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in read_until(connection, b"\r\n\r\n")
    return connection


def test_carries_whole_messages(server):
    with open_client(server, "subprotocol=b", subprotocols=["a", "b"]) as client:
        assert client.subprotocol == "b"
        for message in ["héllo", "", b"", os.urandom(MIB)]:
            client.send(message)
            assert client.recv() == message
        client.send(["in ", "three ", "pieces"])
        assert client.recv() == "in three pieces"
        assert client.ping().wait(60)
    assert client.close_code == 1000
    server.wait_for_calls(0)


def test_works_under_tls(tmp_path):
    with (
        running(**make_certificate(tmp_path)) as secure,
        open_client(secure, ssl=secure.tls_context()) as client,
    ):
        client.send("hi")
        assert client.recv() == "hi"


def test_a_close_follows_what_was_sent_and_ends_delivery(server):
    frames = frame(TEXT, b"a") + frame(TEXT, b"close") + frame(TEXT, b"b")
    with open_raw(server, frames) as connection:
        assert read_to_end(connection) == b"\x81\x01a\x88\x02" + struct.pack(">H", 1000)


def test_a_pause_holds_back_even_messages_that_were_read_with_the_last(server):
    frames = frame(TEXT, b"hold") + frame(TEXT, b"a") + frame(PING, b"")
    with open_raw(server, frames) as connection:
        assert connection.recv(MIB) == b"\x8a\x00"
        server.get("/release")
        assert connection.recv(MIB) == b"\x81\x01a"


def test_notices_a_client_that_goes_while_paused(server):
    with open_raw(server, frame(TEXT, b"hold")):
        server.wait_for_calls(1)
    server.wait_for_calls(0)


def test_notices_a_close_that_comes_with_the_last_messages(server):
    with open_raw(server, frame(TEXT, b"a") + frame(TEXT, b"b") + frame(CLOSE, b"")) as connection:
        assert read_to_end(connection).endswith(b"\x88\x00")
        server.wait_for_calls(0)


@pytest.mark.parametrize("opcode", [BINARY, PING])
def test_stops_reading_from_a_client_that_does_not_read(server, opcode):
    with open_raw(server) as connection:
        send_until_blocked(connection, frame(opcode, bytes(125)) * 1000)
    server.wait_for_calls(0)


def test_bounds_a_message(server):
    with open_client(server) as client, pytest.raises(ConnectionClosed) as closed:
        client.send([bytes(MIB), b"!"])
        client.recv()
    assert closed.value.rcvd.code == 1009


@pytest.mark.parametrize(
    ("frames", "code"), [(frame(TEXT, b"\xff"), 1007), (b"\x81\x01a", 1002), (frame(3, b""), 1002)]
)
def test_closes_on_a_broken_frame(server, frames, code):
    with open_raw(server, frames) as connection:
        assert read_to_end(connection) == b"\x88\x02" + struct.pack(">H", code)


@pytest.mark.parametrize("missing", range(len(HANDSHAKE)))
def test_refuses_an_incomplete_handshake(server, missing):
    headers = HANDSHAKE[:missing] + HANDSHAKE[missing + 1 :]
    with server.send(head("GET", "/websocket", *headers)) as connection:
        response = read_response(connection)
        assert response.status == 400
        assert b"WebSocket" in response.read()
