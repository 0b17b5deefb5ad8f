"""Secrets on their way to an origin, and masked on their way back."""

import base64
import json

import pytest
from websockets.sync.client import connect

from inspected_site import MIB
from inspection_world import MIXES, SECRET, read_until
from inspection_world import shared_world as shared_world
from inspection_world import world as world

STARS = "*" * len(SECRET)


@pytest.fixture(autouse=True)
def _with_a_secret(world):
    world.bind(inject_at="one.test two.test")


def sent_to(world, host):
    return [
        [value for name, value in request.fields if name == "authorization"]
        for request in world.requests(host)
    ]


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_a_secret_replaces_the_guests_header_and_rotates_at_once(world, guest_version, host):
    own = [("authorization", "one"), ("Authorization", "two")]
    with world.client(host, guest_version) as client:
        client.patch("/", headers=own)
        world.bind(inject_at=host, value="the-next-value")
        client.get("/")
    assert sent_to(world, host) == [[f"Bearer {SECRET}"], ["Bearer the-next-value"]]
    assert len({request.writer for request in world.requests(host)}) == 1
    world.entry(request="GET /")
    assert SECRET not in repr(world.log())


def test_a_secret_goes_only_where_its_rule_says(world):
    world.bind(inject_at="one.test", inject_path="/v1")
    with world.client("one.test") as client:
        client.get("/v1/a", headers={"connection": "authorization"})
        client.request("TRACE", "/v1/a")
        client.post("/v1/a", headers={"x-http-method-override": "TRACE"})
        client.get("/v10")
    with world.client("two.test") as client:
        client.get("/v1/a", headers={"accept-encoding": "br"})
    assert sent_to(world, "one.test") == [[f"Bearer {SECRET}"], [], [], []]
    assert sent_to(world, "two.test") == [[]]
    assert world.requests("two.test")[0].headers["accept-encoding"] == "br"


@pytest.mark.parametrize(
    ("binding", "status", "words"),
    [
        ({"value": None}, 403, "does not exist"),
        ({"bound_to": ["two.test"]}, 403, "may not be sent to one.test"),
        ({"value": None, "withheld": True}, 503, "not reached this host yet"),
    ],
)
def test_a_request_that_cannot_have_its_secret_is_not_sent(world, binding, status, words):
    world.bind(inject_at="one.test", **binding)
    with world.client("one.test") as client:
        answer = client.get("/")
    assert answer.status_code == status
    assert words in answer.text
    assert not world.requests("one.test")


@pytest.mark.parametrize(
    ("names", "path", "words"),
    [("aaaaa", "/", "headers that the policy sets"), ("abcde", "/other", "secrets for one.test")],
)
def test_what_a_request_holds_of_secrets_is_bounded(world, names, path, words):
    header = {"name": "x-key", "parts": [{"secret": name} for name in names]}
    credential = {"match": {"host": "one.test", "path": path}, "headers": [header]}
    world.guest.update(
        {"rules": [{"allow": True, "host": "one.test"}], "credentials": [credential]},
        secrets=[{"name": name, "value": name * 16384} for name in set(names)],
    )
    with world.client("one.test") as client:
        answer = client.get("/")
    assert answer.status_code == 403
    assert f"{words} have over 65536 bytes" in answer.text


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_an_echo_is_masked(world, guest_version, host):
    with world.client(host, guest_version) as client:
        answer = client.get("/echo", headers={"accept-encoding": "gzip, br"})
    assert world.requests(host)[0].headers["accept-encoding"] == "identity"
    assert answer.headers["x-echo"] == f"was {STARS}"
    plain, in_url, in_base64 = json.loads(answer.text)
    assert plain == STARS
    assert set(in_url) == {"*"}
    assert len(in_base64) == len(base64.b64encode(f"user:{SECRET}".encode()))
    assert in_base64.count("*") > len(SECRET)


@pytest.mark.parametrize("host", ["one.test", "two.test"])
def test_trailers_are_masked(world, host):
    with world.tls(host) as guest:
        guest.sendall(f"GET /echo HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        assert SECRET.encode() not in read_until(guest, f"0\r\nx-trailer: was {STARS}\r\n".encode())


@pytest.mark.parametrize(("guest_version", "host"), MIXES)
def test_masking_holds_no_event_back(world, guest_version, host):
    with world.client(host, guest_version) as client, client.stream("GET", "/events") as events:
        lines = events.iter_lines()
        assert [next(lines) for _ in range(4)] == [f"data: {STARS}", "", f"data: {SECRET[:4]}", ""]


def test_masking_lets_an_unfinished_line_go_in_the_end(world):
    with world.client("one.test") as client, client.stream("GET", "/prompt") as stream:
        assert next(stream.iter_bytes()) == b"> "


def test_a_reply_that_is_encoded_anyway_is_inflated_or_refused(world):
    with world.client("one.test") as client:
        inflated = client.get("/encoded?gzip")
        refused = client.get("/encoded?br")
    assert "content-encoding" not in inflated.headers
    assert inflated.text == "x" * MIB + STARS
    assert refused.status_code == 502
    assert "cannot be masked" in refused.text


def test_ranges_work_and_cannot_take_a_secret_apart(world):
    whole = "<" * 100 + STARS + ">" * 100
    with world.client("one.test") as client:
        for first in range(0, len(whole), 3):
            part = client.get("/ranged", headers={"range": f"bytes={first}-{first + 2}"})
            assert (part.status_code, part.text) == (206, whole[first : first + 3])
            last = first + len(part.text) - 1
            assert part.headers["content-range"] == f"bytes {first}-{last}/{len(whole)}"
        beyond = client.get("/ranged", headers={"range": f"bytes={len(whole)}-999"})
        several = client.get("/ranged", headers={"range": "bytes=100-102,103-105"})
    assert (beyond.status_code, beyond.text) == (416, "")
    assert (several.status_code, several.text) == (200, whole)


@pytest.mark.parametrize("host", ["one.test", "two.test"])
def test_a_websocket_gets_the_secret_and_is_masked(world, host):
    with connect(f"ws://{host}:443/websocket", sock=world.tls(host)) as websocket:
        assert websocket.recv() == STARS
        for message in (SECRET[:5], b"\x00\xff"):
            websocket.send(message)
            assert websocket.recv() == message
    assert websocket.close_code == 1000
    assert sent_to(world, host) == [[f"Bearer {SECRET}"]]
    assert "sec-websocket-extensions" not in world.requests(host)[0].headers
    assert world.entry(request="GET /websocket")["status"] == 101
