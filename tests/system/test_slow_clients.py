"""With a gateway's table of connections full of clients that get nowhere, others are served."""

import base64
import json
import socket
from contextlib import ExitStack, suppress

import pytest
from h2.connection import H2Connection
from h2.settings import SettingCodes

from harness import SANITIZED, Api, resident_kib, wait_until
from http_fixture import MIB, head, make_certificate, read_response, read_until, running
from policy_tools import new_tenant
from spare_gateway import spare_gateway

DESCRIPTORS = 128
TABLE = DESCRIPTORS * 3 // 4
CROWD = TABLE + 16
TLS_RECORD_START = bytes([22, 3, 1, 1, 0, 1])


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


def bearer(key):
    return f"Authorization: Bearer {key}"


def sent(connection, data):
    connection.sendall(data)
    return connection


def over_http2(gateway, method, path, *headers, count=1):
    """Its window is nothing, so it is sent no body; and a POST's own never comes."""
    h2 = H2Connection()
    h2.initiate_connection()
    h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
    start = {":method": method, ":scheme": "https", ":authority": "test", ":path": path}
    for _ in range(count):
        number = h2.get_next_available_stream_id()
        h2.send_headers(number, [*start.items(), *headers], end_stream=method == "GET")
    connection = sent(gateway.connect("h2"), h2.data_to_send())
    has_head = count == 0
    while not has_head:
        events = h2.receive_data(connection.recv(MIB))
        has_head = any(hasattr(event, "headers") for event in events)
    return connection


def silent(gateway, sandbox):
    return gateway.api.connect()


def in_a_handshake(gateway, sandbox):
    return sent(gateway.api.connect(), TLS_RECORD_START)


def in_a_head(gateway, sandbox):
    return sent(gateway.connect(), b"GET /health HTTP/1.1\r\nHost: te")


def kept_alive(gateway, sandbox):
    connection = sent(gateway.connect(), head("GET", "/health"))
    read_response(connection).read()
    return connection


def in_an_unwanted_body(gateway, sandbox):
    connection = sent(gateway.connect(), head("POST", "/v1/sandboxes", "Content-Length: 9999"))
    assert read_response(connection).status == 401
    return sent(connection, b"{")


def not_reading(gateway, sandbox):
    return sent(gateway.connect(), head("GET", "/openapi.json") * 50)


def idle_over_http2(gateway, sandbox):
    return over_http2(gateway, "GET", "/", count=0)


def not_reading_over_http2(gateway, sandbox):
    return over_http2(gateway, "GET", "/openapi.json", count=4)


def in_a_body(gateway, sandbox):
    headers = bearer(gateway.api.key), "Content-Length: 9999", "Expect: 100-continue"
    connection = sent(gateway.connect(), head("POST", "/v1/sandboxes", *headers))
    assert b" 100 " in read_until(connection, b"\r\n\r\n")
    return sent(connection, b"{")


def in_a_body_over_http2(gateway, sandbox):
    headers = ("authorization", f"Bearer {gateway.api.key}"), ("expect", "100-continue")
    return over_http2(gateway, "POST", "/v1/sandboxes", *headers)


def not_reading_a_file_over_http2(gateway, sandbox):
    path = f"{sandbox.path}/files/content?path=/bin/bash"
    return over_http2(gateway, "GET", path, ("authorization", f"Bearer {gateway.api.key}"))


def call(connection, key, path, body=None):
    data = b"" if body is None else json.dumps(body).encode()
    start = head("POST" if data else "GET", path, bearer(key), f"Content-Length: {len(data)}")
    response = read_response(sent(connection, start + data))
    return response.status, json.loads(response.read())


@pytest.mark.parametrize(
    "stall",
    [
        silent,
        in_a_handshake,
        in_a_head,
        pytest.param(kept_alive, marks=pytest.mark.slow),
        pytest.param(in_an_unwanted_body, marks=pytest.mark.slow),
        not_reading,
        pytest.param(idle_over_http2, marks=pytest.mark.slow),
        not_reading_over_http2,
        in_a_body,
        in_a_body_over_http2,
        pytest.param(not_reading_a_file_over_http2, marks=pytest.mark.slow),
    ],
)
def test_a_real_client_is_served_among_stalled_ones(cluster, api, shared_sandbox, pair, stall):
    with spare_gateway(cluster, descriptors=DESCRIPTORS, **pair) as gateway, ExitStack() as held:
        for _ in range(CROWD):
            held.enter_context(stall(gateway, shared_sandbox))
        # Several at once, and more of the crowd behind them, all before any has asked.
        clients = [held.enter_context(gateway.connect()) for _ in range(4)]
        for _ in range(4):
            held.enter_context(stall(gateway, shared_sandbox))
        for client in clients:
            body = {"command": ["echo", "served"]}
            status, answer = call(client, api.key, f"{shared_sandbox.path}/exec", body)
            assert status == 200, answer
            assert base64.b64decode(answer["stdout_base64"]) == b"served\n"


def test_an_upload_that_moves_outlasts_those_that_dribble(cluster, api, shared_sandbox):
    piece, pieces = bytes(MIB), 8
    target = f"{shared_sandbox.path}/files/content?path=/tmp/moving"
    start = head("PUT", target, bearer(api.key), f"Content-Length: {len(piece) * pieces}")
    with spare_gateway(cluster, descriptors=DESCRIPTORS) as gateway, ExitStack() as held:
        upload = held.enter_context(gateway.connect())
        # So that a piece is not sent until the gateway has read most of it.
        upload.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        upload.sendall(start)
        crowd = []
        for _ in range(pieces):
            upload.sendall(piece)
            crowd += [held.enter_context(in_a_body(gateway, None)) for _ in range(TABLE // 6)]
            for connection in crowd:
                with suppress(ConnectionError):
                    connection.sendall(b" ")
        assert json.load(read_response(upload))["bytes_written"] == len(piece) * pieces


def test_silent_streams_leave_room_for_calls_and_for_other_tenants(cluster, api):
    def follow(gateway, key):
        start = head("GET", "/v1/events", bearer(key), "Accept: text/event-stream")
        return read_response(held.enter_context(sent(gateway.connect(), start)))

    _, greedy, _ = new_tenant(api)
    with spare_gateway(cluster, descriptors=DESCRIPTORS) as gateway, ExitStack() as held:
        answers = [follow(gateway, greedy.key) for _ in range(CROWD)]
        assert [answer.status for answer in answers[: TABLE * 3 // 4]] == [200] * (TABLE * 3 // 4)
        assert answers[-1].status == 429
        assert b"share of connections" in answers[-1].read()
        assert follow(gateway, api.key).status == 200
        with gateway.connect() as client:
            assert call(client, greedy.key, "/v1/sandboxes")[0] == 200


def test_a_wait_counts_as_a_stream_and_is_not_kept_without_one(cluster, api):
    _, tenant, _ = new_tenant(api)
    job = tenant.post("/v1/jobs", {"command": ["sleep", "1000"]}).expect(202)["job_id"]
    with spare_gateway(cluster, "--streams-per-tenant=1") as gateway:
        client = Api(gateway.api.url, tenant.key)
        with client.events("/v1/events"):
            answer = client.get(f"/v1/jobs/{job}?output=false", headers={"Prefer": "wait"})
    assert answer.expect(200)["state"] in ("queued", "running")
    tenant.post(f"/v1/jobs/{job}:cancel").expect(200)


def test_unfinished_heads_share_a_bounded_memory():
    with running(max_held=MIB) as server, ExitStack() as held:
        start = b"GET / HTTP/1.1\r\nHost: test\r\nPadding: " + b"x" * 60_000
        crowd = [held.enter_context(server.send(start)) for _ in range(40)]
        with suppress(ConnectionResetError):
            assert crowd[0].recv(1) == b""
        assert read_response(sent(crowd[-1], b"\r\n\r\n")).status == 200


@pytest.mark.slow
def test_unread_answers_share_a_bounded_memory(cluster, api, pair):
    size = len(api.get("/openapi.json").body)
    with spare_gateway(cluster, **pair) as gateway, ExitStack() as held:
        for _ in range(2560 * MIB // (size * 250)):
            held.enter_context(over_http2(gateway, "GET", "/openapi.json", count=250))
        with gateway.connect() as client:
            wait_until(lambda: call(client, api.key, "/v1/sandboxes")[0] == 200)
        assert resident_kib(gateway.pid, "VmHWM") < (2048 if SANITIZED else 1280) * 1024
