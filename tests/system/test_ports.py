"""Reaching a guest's ports: by session, and by host name. port_servers.py is the other end."""

import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import IncompleteRead
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from harness import wait_until
from harness.waiting import DEADLINE_SECONDS

WEB, ECHO_AT_END, GREET_THEN_LISTEN, CLOSED = 8000, 9000, 9001, 8999


@pytest.fixture(scope="module")
def served(shared_sandbox):
    source = Path(__file__).with_name("port_servers.py").read_text()
    with shared_sandbox.command(["python3", "-c", source]) as events:
        events.until("stdout")
    return shared_sandbox


class Route:
    """One way to a port: the prefix of its paths, and the headers that it needs."""

    def __init__(self, api, prefix, headers):
        self.api, self.prefix, self.headers = api, prefix, headers

    def send(self, method, path, data=None, **headers):
        return self.api.send(
            method, self.prefix + path, data=data, headers={**self.headers, **headers}
        )

    def request(self, method, path, data=None, **headers):
        headers = {**self.headers, **headers}
        return self.api.request(method, self.prefix + path, data=data, headers=headers)

    def get(self, path, **headers):
        return self.request("GET", path, **headers)

    def websocket(self, path, subprotocols=None, **changes):
        headers = {name: value for name, value in {**self.headers, **changes}.items() if value}
        host = headers.pop("Host", "{}:{}".format(*self.api.address))
        return connect(
            f"ws://{host}{self.prefix}{path}",
            sock=self.api.connect(),
            additional_headers=headers,
            subprotocols=subprotocols,
            open_timeout=DEADLINE_SECONDS,
            max_size=None,
        )


def new_session(sandbox, port, protocol="http"):
    body = {"port": port, "protocol": protocol}
    return sandbox.api.post(f"{sandbox.path}/port-sessions", body).expect(201)


def route_of(api, session):
    attach = session["attach"]
    return Route(api, attach["url"], {"Authorization": f"Bearer {attach['token']}"})


def proxy_to(sandbox, port):
    return route_of(sandbox.api, new_session(sandbox, port))


@pytest.fixture
def proxy(served):
    return proxy_to(served, WEB)


def test_requests_arrive_whole_but_for_our_own_headers(proxy):
    headers = {"X-Mine": "1", "Connection": "X-Hop", "X-Hop": "1", "Warren-Port-Token": "t"}
    response = proxy.request("DELETE", "/a%2Fb//c:d?q=%zz&token=app", **headers)
    seen = response.expect(200)
    assert (seen["method"], seen["target"]) == ("DELETE", "/a%2Fb//c:d?q=%zz&token=app")
    assert seen["headers"]["x-mine"] == "1"
    assert seen["headers"]["host"] == f"localhost:{WEB}"
    assert not {"authorization", "x-hop", "warren-port-token"} & seen["headers"].keys()
    assert proxy.get("").expect(200)["target"] == proxy.get("/").expect(200)["target"] == "/"


def test_a_client_cannot_remove_the_headers_that_we_add(proxy):
    ours = {"x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"}
    headers = {"Connection": ", ".join(ours), "X-Forwarded-Host": "for this hop"}
    assert ours <= proxy.request("GET", "/", **headers).expect(200)["headers"].keys()


def test_a_guest_cannot_speak_for_the_apis_origin(proxy):
    headers = proxy.get("/").headers
    assert headers["X-App"] == "kept"
    assert headers["Set-Cookie"] is None
    assert headers["Content-Security-Policy"] == "sandbox"
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_bodies_of_known_and_unknown_length(proxy):
    body = random.randbytes(5 << 20)
    assert proxy.request("PUT", "/echo", body).body == body
    assert proxy.request("POST", "/echo", iter([body[:7], body[7:]])).body == body
    assert proxy.get("/until-close").body == b"all of it"
    assert proxy.get("/hints").status == 204
    head = proxy.request("HEAD", "/")
    assert (head.status, head.body) == (200, b"")
    assert int(head.headers["Content-Length"]) > 0


@pytest.mark.parametrize("port", [8000, 8001, 8002, 8003], ids=["lo4", "lo6", "any6", "any4"])
def test_every_bind_address_is_reached(served, port):
    assert proxy_to(served, port).get("/").status == 200


def test_a_closed_port_is_named(served):
    error = proxy_to(served, CLOSED).get("/").expect(502)["error"]
    assert error["code"] == "upstream_error"
    assert str(CLOSED) in error["message"]


@pytest.mark.parametrize("path", ["/garbage", "/silent", "/switch"])
def test_a_bad_answer_is_a_502(proxy, path):
    assert str(WEB) in proxy.get(path).expect(502)["error"]["message"]


def test_a_cut_answer_does_not_pass_for_whole(proxy):
    with pytest.raises(IncompleteRead):
        proxy.get("/cut")


def test_each_line_arrives_before_the_next_is_written(proxy):
    connection = proxy.send("GET", "/lines")
    response = connection.getresponse()
    for number in range(3):
        assert response.readline() == b"%d\n" % number
        proxy.get("/next").expect(200)
    assert response.read() == b""
    connection.close()


def test_a_client_that_leaves_closes_the_guests_connection(proxy):
    connection = proxy.send("GET", "/hang")
    response = connection.getresponse()
    assert response.read(1) == b"x"
    response.close()
    connection.close()
    proxy.get("/await-hang-up").expect(200)


def test_many_requests_share_one_session(proxy):
    with ThreadPoolExecutor(16) as pool:
        targets = pool.map(lambda n: proxy.get(f"/{n}").expect(200)["target"], range(32))
        assert list(targets) == [f"/{n}" for n in range(32)]


def check_websocket_echo(socket, route):
    """Returns the headers that the server saw."""
    seen = json.loads(socket.recv(DEADLINE_SECONDS))["headers"]
    assert seen["host"] == route.get("/").json["headers"]["host"]
    for message in ("héllo", random.randbytes(50_000)):
        socket.send(message)
        assert socket.recv(DEADLINE_SECONDS) == message
    return seen


def test_websockets_need_the_token_in_either_place(proxy):
    with proxy.websocket("/") as socket:
        assert "authorization" not in check_websocket_echo(socket, proxy)

    token = proxy.headers["Authorization"].removeprefix("Bearer ")
    with proxy.websocket("/", subprotocols=["chat", token], Authorization=None) as socket:
        assert check_websocket_echo(socket, proxy)["sec-websocket-protocol"] == "chat"

    with pytest.raises(InvalidStatus, match="401"):
        proxy.websocket("/", Authorization=None)


def test_revoking_a_session_ends_its_streams(served):
    session = new_session(served, WEB)
    proxy = route_of(served.api, session)
    with proxy.websocket("/") as socket:
        socket.recv(DEADLINE_SECONDS)
        served.api.delete(f"{served.path}/sessions/{session['id']}").expect(200)
        with pytest.raises(ConnectionClosed):
            socket.recv(DEADLINE_SECONDS)
    assert proxy.get("/").status == 401


def test_a_sessions_token_opens_nothing_else(served, sandbox, proxy):
    foreign = proxy_to(sandbox, WEB).headers
    assert proxy.get("/", **foreign).status == 403
    assert proxy.get("/", Authorization=f"Bearer {served.api.key}").status == 400
    assert (
        served.api.post(f"{served.path}/files:stat", {"path": "/"}, headers=foreign).status == 401
    )
    assert route_of(served.api, new_session(served, WEB, "tcp")).get("/").status == 400


@contextmanager
def attached(api, session, query=""):
    route = route_of(api, session)
    route.prefix = f"/v1/sessions/{session['id']}"
    with route.websocket("/attach" + query) as socket:
        yield socket, json.loads(socket.recv(DEADLINE_SECONDS))


def read_until(socket, frame_type):
    received = b""
    while True:
        message = socket.recv(DEADLINE_SECONDS)
        if isinstance(message, bytes):
            received += message
        elif json.loads(message)["type"] == frame_type:
            return received


def test_tcp_carries_bytes_and_the_clients_half_close(served):
    session = new_session(served, ECHO_AT_END, "tcp")
    with attached(served.api, session) as (idle, _), attached(served.api, session) as (busy, first):
        assert first["type"] == "attached"
        chunks = [random.randbytes(1 << 20) for _ in range(3)]
        for chunk in chunks:
            busy.send(chunk)
        for socket, expected in ((busy, b"".join(chunks)), (idle, b"")):
            socket.send(json.dumps({"type": "close_stdin", "seq": 1}))
            assert read_until(socket, "closed") == expected


def test_tcp_carries_the_servers_half_close_on_request(served):
    session = new_session(served, GREET_THEN_LISTEN, "tcp")
    with attached(served.api, session) as (socket, _):
        assert read_until(socket, "closed") == b"hello"
    with attached(served.api, session, "?half_close=true") as (socket, _):
        assert read_until(socket, "eof") == b"hello"
        socket.send(b"still here")
    wait_until(lambda: served.sh("cat /tmp/heard") == "still here", "the last bytes to arrive")


def test_tcp_to_a_closed_port_names_it(served):
    with attached(served.api, new_session(served, CLOSED, "tcp")) as (_, first):
        assert first["type"] == "error"
        assert str(CLOSED) in first["message"]


def expose(sandbox, port, action="open", key=None, **body):
    path = f"{sandbox.path}/ports/{port}/{action}"
    return sandbox.api.post(path, body, headers={"Idempotency-Key": key})


def test_exposures_are_listed_replayed_and_deleted_with_their_sandbox(cluster, sandbox):
    def listed():
        return sandbox.api.get(f"{sandbox.path}/ports").expect(200)["exposures"]

    assert listed() == []
    key = str(uuid.uuid4())
    public = expose(sandbox, 3000, key=key, visibility="public").expect(200)["exposure"]
    private = expose(sandbox, 80).expect(200)["exposure"]
    assert listed() == [private, public]
    assert (public["desired_state"], public["token"]) == ("open", None)
    assert (private["visibility"], private["apply_state"]) == ("private", "applied")

    closed = expose(sandbox, 3000, "close").expect(200)["exposure"]
    assert (closed["desired_state"], closed["url"]) == ("closed", None)
    assert closed["created_at"] == public["created_at"]
    assert expose(sandbox, 3000, key=key, visibility="public").expect(200)["exposure"] == public
    assert listed() == [private, closed]

    for port, body in ((0, {}), (65536, {}), (80, {"visibility": "x"}), (80, {"protocol": "udp"})):
        assert expose(sandbox, port, **body).status == 400
    sandbox.delete()
    assert cluster.redis("EXISTS", f"warren:ports:{sandbox.id}").strip() == b"0"


def by_host_name(sandbox, exposure):
    headers = {"Host": urlsplit(exposure["url"]).netloc, "Warren-Port-Token": exposure["token"]}
    return Route(sandbox.api, "", {**headers, "Authorization": None})


def test_a_port_by_host_name_is_private_until_it_is_made_public(served, sandbox):
    route = by_host_name(served, expose(served, WEB).expect(200)["exposure"])
    anonymous = {"Warren-Port-Token": None}
    foreign = {"Warren-Port-Token": expose(sandbox, WEB).expect(200)["exposure"]["token"]}
    response = route.get("/v1/sandboxes", Authorization="Bearer app")
    assert response.expect(200)["headers"]["authorization"] == "Bearer app"
    assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert route.get("/", **anonymous).status == route.get("/", **foreign).status == 403

    with route.websocket("/") as socket:
        assert check_websocket_echo(socket, route)["host"] == route.headers["Host"]
    with pytest.raises(InvalidStatus, match="403"):
        route.websocket("/", **anonymous)

    expose(served, WEB, visibility="public").expect(200)
    assert route.get("/", **anonymous).status == 200
    unopened = route.headers["Host"].replace(f"{WEB}-", f"{WEB + 1}-", 1)
    assert route.get("/", Host=unopened, **anonymous).status == 403

    expose(served, WEB, "close").expect(200)
    assert route.get("/").status == 403
