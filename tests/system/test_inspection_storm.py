"""Clients that leave at any moment, under a policy that keeps changing, leave nothing behind."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import h2.connection
import h2.events

from harness.waiting import wait_until
from inspection_world import shared_world as shared_world
from inspection_world import world as world

PATHS = ["/", "/echo", "/events", "/never", "/broken", "/digest", "/too_large", "/raw?x"]
PATHS += ["/first_only", "/encoded?gzip", "/download?2097152", "/ranged", "/prompt"]
ROUNDS = 20


def in_http1(chance, host):
    endings = [
        "\r\n",
        "Range: bytes=5-9\r\n\r\n",
        "Content-Length: 9\r\n\r\nshort",
        "Content-Length: 9\r\nExpect: 100-continue\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\nbad\r\n",
        "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n",
    ]
    for _ in range(4):
        path, ending = chance.choice(PATHS), chance.choice(endings)
        yield f"PUT {path} HTTP/1.1\r\nHost: {host}\r\n{ending}".encode()


def in_http2(chance, host):
    codec = h2.connection.H2Connection()
    codec.initiate_connection()
    for stream in range(1, 20, 2):
        head = {
            ":method": "PUT",
            ":scheme": "https",
            ":authority": host,
            ":path": chance.choice(PATHS),
        }
        codec.send_headers(stream, list(head.items()))
        codec.send_data(stream, b"body", end_stream=chance.random() < 0.7)
        yield codec.data_to_send()
        if chance.random() < 0.3:
            codec.reset_stream(stream)


def visit(world, seed):
    chance = random.Random(seed)
    host = chance.choice(["one.test", "two.test", "one.test", "two.test", "misnamed.test"])
    alpn, speak = chance.choice([("http/1.1", in_http1), ("h2", in_http2)])
    with suppress(OSError), world.tls(host, alpn) as guest:
        for piece in speak(chance, host):
            guest.sendall(piece)
            guest.settimeout(chance.choice([0.001, 0.03]))
            with suppress(TimeoutError):
                guest.recv(65536)


def test_nothing_is_left_after_a_storm(world):
    descriptors = Path(f"/proc/{world.egress.process.pid}/fd")
    with world.client("one.test") as client:
        client.get("/")
        while_serving = len(list(descriptors.iterdir()))

    chance = random.Random(0)
    with ThreadPoolExecutor(6) as pool:
        for visited in [pool.submit(visit, world, seed) for seed in range(3 * ROUNDS)][::3]:
            visited.result()
            world.bind(
                inject_at=chance.choice(["", "one.test two.test"]),
                deny_paths=[chance.choice(["/events", "/never", "/echo"])],
                limits=chance.choice([{}, {}, {"connections": 12}, {"bytes_per_second": 100000}]),
            )
    assert {200, 403, 502} <= {entry["status"] for entry in world.log()}
    wait_until(lambda: len(list(descriptors.iterdir())) < while_serving, "every socket to close")

    # No request still counts against the limit.
    world.bind(limits={"connections": 1})
    with world.client("two.test", "2") as client:
        assert client.get("/").status_code == 200


def test_cancelled_requests_do_not_pile_up_behind_a_full_origin(world):
    room_at_the_origin = 100
    codec = h2.connection.H2Connection()
    codec.initiate_connection()

    def ask(path):
        stream = codec.get_next_available_stream_id()
        head = {":method": "GET", ":scheme": "https", ":authority": "two.test", ":path": path}
        codec.send_headers(stream, list(head.items()), end_stream=True)
        return stream

    def exchange_until(kind):
        guest.sendall(codec.data_to_send())
        while not any(isinstance(event, kind) for event in codec.receive_data(guest.recv(65536))):
            pass

    with world.tls("two.test", "h2") as guest:
        ask("/")
        exchange_until(h2.events.StreamEnded)  # so the gateway knows the origin's limit
        for _ in range(room_at_the_origin):
            ask("/never")
        guest.sendall(codec.data_to_send())
        wait_until(lambda: len(world.requests("two.test")) > room_at_the_origin)
        for _ in range(64):
            stream = ask("/never")
            codec.ping(bytes(8))
            exchange_until(h2.events.PingAckReceived)
            codec.reset_stream(stream)
        ask("/")
        exchange_until(h2.events.StreamEnded)
    assert len({request.writer for request in world.requests("two.test")}) == 2
