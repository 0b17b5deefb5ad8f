"""The egress gateway's HTTP proxy, between real clients and origins, with no VM."""

import hashlib
import queue
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import grpc
import httpx
import pytest

from harness.waiting import wait_until
from inspected_site import BLOCK, MIB
from inspection_world import MIXES, SECRET, read_to_end, read_until
from inspection_world import shared_world as shared_world
from inspection_world import world as world


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_requests_cross_in_any_mix_of_versions_on_one_connection(world, guest_version, host):
    with world.client(host, guest_version) as client:
        answers = [client.get("/a?b=%20&"), client.post("/b", content=b"body"), client.head("/c")]
    assert [answer.text for answer in answers] == [f"hello from {host}"] * 2 + [""]
    assert {answer.http_version for answer in answers} == {f"HTTP/{guest_version}"}
    assert answers[2].headers["content-length"] == answers[0].headers["content-length"]
    seen = world.requests(host)
    assert [request.target for request in seen] == ["/a?b=%20&", "/b", "/c"]
    assert {request.version for request in seen} == {"2" if host == "two.test" else "1.1"}
    assert len({request.writer for request in seen}) == 1

    entry = world.entry(request="POST /b")
    assert (entry["name"], entry["status"], entry["allowed"]) == (host, 200, True)
    assert (entry["bytes_sent"], entry["bytes_received"]) == (4, len(answers[1].content))


def test_two_connections_of_guests_never_share_one_to_an_origin(world):
    for _ in range(2):
        with world.client("two.test", "2") as client:
            client.get("/")
    assert len({request.writer for request in world.requests("two.test")}) == 2


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_a_long_head_crosses_intact_however_it_is_cut(world, guest_version, host):
    cookie = "a=" + "x" * 60_000
    for _ in range(10):  # TCP cuts it most often on a new connection
        with world.client(host, guest_version) as client:
            assert client.get("/", headers={"cookie": cookie}).status_code == 200
    assert [request.headers["cookie"] for request in world.requests(host)] == [cookie] * 10


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_large_bodies_cross_intact(world, guest_version, host):
    body = BLOCK * 64
    with world.client(host, guest_version) as client:
        assert client.get(f"/download?{len(body)}").content == body
        for content in (body, iter([BLOCK] * 64)):
            assert client.put("/digest", content=content).text == hashlib.sha256(body).hexdigest()


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_a_guest_that_does_not_read_holds_the_origin_back(world, guest_version, host):
    with world.client(host, guest_version) as client, client.stream("GET", f"/download?{1 << 40}"):
        [request] = world.requests(host)
        readings = []

        def has_stalled():
            readings.append(request.written)
            return readings[-5:] == [request.written] * 5

        wait_until(lambda: has_stalled() or request.written > 64 * MIB, "the origin to stall")
        assert request.written <= 64 * MIB
    wait_until(lambda: request.is_over, "the origin to hear that the guest has gone")


@pytest.mark.parametrize("host", ["one.test", "two.test"])
def test_an_origin_that_does_not_read_holds_the_guest_back(world, host):
    with world.tls(host) as guest:
        guest.sendall(
            f"PUT /never HTTP/1.1\r\nHost: {host}\r\nContent-Length: {1 << 40}\r\n\r\n".encode()
        )
        guest.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for _ in range(64 * MIB // len(BLOCK)):
                guest.sendall(BLOCK)


@pytest.mark.parametrize("host", ["one.test", "two.test"])
def test_a_slow_request_delays_no_other(world, host):
    with world.client(host, "2") as client, client.stream("GET", "/events") as events:
        assert events.status_code == 200
        assert [client.get(f"/{n}").status_code for n in range(3)] == [200] * 3


def test_many_streams_queue_for_an_origin_of_one_request_at_a_time(world):
    statuses = world.curl(
        "one.test",
        "--parallel",
        "--parallel-max",
        "100",
        "-o",
        "/dev/null",
        "-w",
        "%{http_code} ",
        "https://one.test/[1-200]",
    )
    assert statuses.split() == ["200"] * 200
    assert len({request.writer for request in world.requests("one.test")}) <= 64


@pytest.mark.parametrize("host", ["one.test", "two.test"])
def test_the_origin_decides_whether_a_body_is_wanted(world, host):
    head = f"PUT %s HTTP/1.1\r\nHost: {host}\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
    with world.tls(host) as guest:
        guest.sendall((head % "/digest").encode())
        assert read_until(guest, b"\r\n\r\n").startswith(b"HTTP/1.1 100 ")
        guest.sendall(b"hi")
        read_until(guest, hashlib.sha256(b"hi").hexdigest().encode())
        guest.sendall((head % "/too_large").encode())
        assert b"HTTP/1.1 413 " in read_until(guest, b"too large")
    assert all(request.headers["expect"] == "100-continue" for request in world.requests(host))


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_an_answer_in_mid_upload_arrives(world, guest_version, host):
    with world.client(host, guest_version) as client:
        answer = client.put("/too_large", content=BLOCK * 64)
    assert (answer.status_code, answer.text) == (413, "too large")


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_an_answer_that_breaks_off_does_not_pass_for_whole(world, guest_version, host):
    with world.client(host, guest_version) as client, pytest.raises(httpx.TransportError):
        client.get("/broken")
    assert host in world.entry(request="GET /broken")["reason"]


def test_only_a_harmless_request_is_repeated_on_a_connection_that_was_closing(world):
    with world.client("one.test") as client:
        statuses = [
            client.request(method, "/first_only", content=b"x").status_code
            for method in ("PUT", "PUT", "POST")
        ]
    assert statuses == [200, 200, 502]
    assert [request.method for request in world.requests("one.test")] == ["PUT"] * 3 + ["POST"]


@pytest.mark.parametrize(
    ("host", "path", "cause"),
    [
        ("untrusted.test", "/", "certificate"),
        ("misnamed.test", "/", "hostname mismatch"),
        ("closed.test", "/", "refused"),
        ("one.test", "/raw?", "without an answer"),
        ("one.test", "/raw?" + quote("SSH-2.0\r\n\r\n"), "not valid HTTP"),
        ("one.test", "/raw?" + quote("HTTP/1.1 101 \r\nupgrade: h2c\r\n\r\n"), "unasked"),
        ("one.test", "/padded?66000", "head is over 65536 bytes"),
        ("two.test", "/padded?66000", "head is over 65536 bytes"),
        ("two.test", "/padded?80000", "header is over 65536 bytes"),  # even when compressed
        ("two.test", "/status?999", "not valid HTTP/2"),
        ("two.test", "/status?20", "not valid HTTP/2"),
        ("two.test", "/raw?" + quote("\0" * 9), "not valid HTTP/2: PROTOCOL_ERROR"),
    ],
)
def test_a_failing_origin_gives_a_502_with_the_cause(world, host, path, cause):
    world.bind(inject_at=host)
    with world.client(host) as client:
        answer = client.get(path)
    assert (answer.status_code, answer.headers["x-warren-egress"]) == (502, "failed")
    assert cause in answer.text
    assert cause in world.entry(status=502)["reason"]
    assert host in ("one.test", "two.test", "closed.test") or not world.requests(host)


@pytest.mark.parametrize(
    "head",
    [
        "GET / HTTP/1.1\r\nHost: two.test",
        "GET / HTTP/1.1\r\nHost: one.test:8443",
        "GET / HTTP/1.1\r\nHost: one.test.two.test",
        "GET / HTTP/1.1\r\nHost: :443",
        "GET https://two.test/ HTTP/1.1\r\nHost: one.test",
        "GET https://one.test/ HTTP/1.1\r\nHost: two.test",
        "CONNECT two.test:443 HTTP/1.1\r\nHost: one.test",
        "DELETE /kept HTTP/1.1\r\nHost: one.test",
        "DELETE /a/../kept HTTP/1.1\r\nHost: one.test",
        "POST /kept HTTP/1.1\r\nHost: one.test\r\nX-HTTP-Method-Override: DELETE",
        "POST /kept HTTP/1.1\r\nHost: one.test\r\nX_HTTP_Method_Override: DELETE",
        "POST /kept HTTP/1.1\r\nHost: one.test\r\nX-HTTP-Method-Override: DELETE, GET",
        "POST /kept HTTP/1.1\r\nHost: one.test\r\nX-HTTP-Method: PUT\r\nX-Method-Override: GET",
    ],
)
def test_a_later_request_is_refused_on_its_own_merits(world, head):
    with world.tls("one.test") as guest:
        guest.sendall(b"GET /kept HTTP/1.1\r\nHost: ONE.test.:443\r\n\r\n")
        read_until(guest, b"hello from ONE.test.:443")
        guest.sendall(f"{head}\r\nConnection: close\r\n\r\n".encode())
        answer = read_to_end(guest).decode()
    assert answer.startswith("HTTP/1.1 403 ")
    assert world.entry(status=403)["reason"] in answer
    assert len(world.requests("one.test")) == 1


def test_a_body_cannot_pass_for_a_request(world):
    with world.client("one.test") as client:
        client.request("GET", "/", content=b"GET / HTTP/1.1\r\nHost: two.test\r\n\r\n")
    [request] = world.requests("one.test")
    assert request.headers["connection"] == "close"


def test_no_upgrade_but_to_websocket_is_passed_on(world):
    upgrade = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    with world.client("one.test") as client:
        assert client.get("/", headers=upgrade).status_code == 200
    assert not upgrade.keys() & world.requests("one.test")[0].headers.keys()


def test_what_is_not_http_is_refused_and_the_log_names_the_remedy(world):
    with world.tls("one.test") as guest:
        guest.sendall(b"\x10\x0c\x00\x04MQTT")
        assert read_to_end(guest).startswith(b"HTTP/1.1 400 ")
    assert "exempt the host" in world.entry(name="one.test", allowed=False)["reason"]

    with pytest.raises(OSError, match="alert"):
        world.tls("two.test", alpn="postgresql")
    assert "exempt the host" in world.entry(name="two.test", allowed=False)["reason"]
    assert not world.requests("one.test")


def test_plain_http_is_checked_gets_no_secret_and_waits_for_a_half_closed_client(world):
    world.bind(inject_at="plain.test")
    with socket.create_connection(world.address("plain.test", 80)) as guest:
        guest.sendall(b"GET /late?2 HTTP/1.1\r\nHost: plain.test\r\n\r\n")
        guest.sendall(b"GET / HTTP/1.1\r\nHost: two.test\r\n\r\n")
        guest.shutdown(socket.SHUT_WR)
        answers = read_to_end(guest)
    assert answers.startswith(b"HTTP/1.1 200 ")
    assert b"HTTP/1.1 403 " in answers
    [request] = world.requests("plain.test")
    assert "authorization" not in request.headers


def test_an_update_ends_the_requests_that_it_forbids_and_no_other(world):
    with world.client("two.test", "2") as client, client.stream("GET", "/events") as forbidden:
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(world.curl, "two.test", "https://two.test/never")
            wait_until(lambda: len(world.requests("two.test")) == 2, "both requests to arrive")
            world.bind(deny_paths=["/events", "/never"])
            assert "refused this request" in waiting.result()
        with pytest.raises(httpx.TransportError):
            forbidden.read()
        assert client.get("/").status_code == 200
    first, second, third = world.requests("two.test")
    assert first.writer is third.writer
    wait_until(lambda: first.is_over and second.is_over, "the origin to see both canceled")


@pytest.mark.parametrize("port", [443, 80])
def test_grpc_streams_both_ways_and_keeps_its_status(world, port):
    world.bind(inject_at="grpc.test", deny_paths=["/Test/Denied"])
    with world.grpc_channel(port) as channel:
        said = queue.SimpleQueue()
        talk = channel.stream_stream("/Test/Talk")(iter(said.get, None))
        for message in (b"one", SECRET[:5].encode(), BLOCK * 16):
            said.put(message)
            assert next(talk) == message
        said.put(None)
        assert list(talk) == []
        shown = "Bearer " + "*" * len(SECRET) if port == 443 else ""
        assert dict(talk.trailing_metadata())["seen"] == shown

        for method, code, words in (
            ("/Test/Fail", grpc.StatusCode.NOT_FOUND, "no such thing"),
            ("/Test/Denied", grpc.StatusCode.PERMISSION_DENIED, "refused this request"),
        ):
            with pytest.raises(grpc.RpcError) as failure:
                channel.unary_unary(method)(b"")
            assert failure.value.code() == code
            assert words in failure.value.details()


def test_a_limit_on_bandwidth_loses_nothing_and_each_stream_counts_as_a_connection(world):
    world.bind(limits={"bytes_per_second": 2 * MIB, "connections": 2})
    with world.client("two.test", "2") as client:
        assert client.get(f"/download?{3 * MIB}").content == BLOCK * 48
        with client.stream("GET", "/events"), client.stream("GET", "/events") as second:
            assert second.status_code == 200
            third = client.get("/")
        assert (third.status_code, third.headers["retry-after"]) == (503, "1")
        world.bind(limits={"connections": 2}, deny_paths=["/events"])
        assert client.get("/").status_code == 200


@pytest.mark.slow
def test_an_origin_may_take_long_to_answer(world):
    with world.client("one.test") as one, world.client("two.test", "2") as two:
        answers = ThreadPoolExecutor().map(lambda client: client.get("/late?95").text, (one, two))
        assert list(answers) == ["at last"] * 2
