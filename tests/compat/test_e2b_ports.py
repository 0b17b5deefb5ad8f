"""Routing to a sandbox's ports, and the tokens that protect them."""

from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from e2b import Sandbox
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from wire import ENVD_PORT, Envd, by_name, native_id, routed

PORTS = {"127.0.0.1": 8001, "::1": 8002, "::": 8003, "0.0.0.0": 8004}
PORT = 8001


def serving(**options):
    with Sandbox.create(timeout=3600, **options) as sandbox:
        sandbox.files.write("server.py", Path(__file__).with_name("guest_server.py").read_text())
        addresses = " ".join(f"{address}:{port}" for address, port in PORTS.items())
        server = sandbox.commands.run(f"python3 server.py {addresses}", background=True, timeout=0)
        assert next(iter(server))[0].startswith("listening")
        server.disconnect()
        yield sandbox


@pytest.fixture(scope="module")
def public():
    yield from serving()


@pytest.fixture(scope="module")
def private():
    network = {"allow_public_traffic": False, "mask_request_host": "app.test:${PORT}"}
    yield from serving(network=network)


def token_of(sandbox):
    return {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}


@pytest.mark.parametrize("address", PORTS)
def test_every_bind_address_is_reached(api, public, address):
    seen = api.post("/a%2Fb?c=%zz", data=b"hi", headers=by_name(public, PORTS[address])).expect(200)
    assert (seen["path"], seen["body"]) == ("/a%2Fb?c=%zz", "hi")
    assert seen["headers"]["host"] == public.get_host(PORTS[address])


@pytest.mark.parametrize("route", [by_name, routed])
@pytest.mark.parametrize("path", ["/", "/health", "/files", "/v1/sandboxes", "/sandboxes"])
def test_routing_comes_before_paths(api, public, route, path):
    assert api.request("OPTIONS", path, headers=route(public, PORT)).expect(200)["path"] == path


def test_each_request_of_a_connection_is_routed(api, public, private):
    connection = HTTPConnection(*api.address)
    statuses = []
    for headers in (routed(public, PORT), routed(private, PORT), routed(public, 9), {}):
        connection.request("GET", "/v2/sandboxes", headers={k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        response.read()
        statuses.append(response.status)
    connection.close()
    assert statuses == [200, 403, 502, 401]


def test_a_guest_cannot_speak_for_the_api_origin(api, public):
    shared_origin = api.get("/", headers=routed(public, PORT)).headers
    assert shared_origin["Content-Security-Policy"] == "sandbox"
    assert shared_origin["X-Content-Type-Options"] == "nosniff"
    assert "Set-Cookie" not in shared_origin
    own_origin = api.get("/", headers=by_name(public, PORT)).headers
    assert own_origin["Set-Cookie"] == "a=1"
    assert "Content-Security-Policy" not in own_origin


def test_the_host_name_overrules_the_headers(api, public, private):
    assert api.get("/", headers={**routed(public, PORT), **by_name(private, PORT)}).status == 403


def test_the_proxys_errors(api, public, make):
    assert api.get("/", headers=by_name(public, 9)).expect(502) == {
        "code": 502,
        "message": "The sandbox is running but port is not open",
        "port": 9,
        "sandboxId": public.sandbox_id,
    }
    sandbox = make()
    for end in (sandbox.pause, sandbox.kill):
        end()
        error = api.get("/", headers=by_name(sandbox, PORT)).expect(502)
        assert error["message"] == "The sandbox was not found"
        assert error["sandboxId"] == sandbox.sandbox_id
    for bad in (
        {"E2b-Sandbox-Id": None},
        {"E2b-Sandbox-Port": None},
        {"E2b-Sandbox-Port": "70000"},
    ):
        assert api.get("/", headers=routed(public, PORT, **bad)).status == 400


def test_a_private_port(api, public, private):
    assert public.traffic_access_token is None
    assert api.get("/", headers=by_name(private, PORT)).status == 403
    secrets = {**token_of(private), "X-Access-Token": Envd(api, private).token}
    seen = api.get("/", headers=by_name(private, PORT, **secrets)).expect(200)["headers"]
    assert seen["host"] == f"app.test:{PORT}"
    assert not set(secrets.values()) & set(seen.values())


def test_the_native_api_closes_a_port(api, public):
    ports = f"/v1/sandboxes/{native_id(public)}/ports/8005"
    assert api.post(f"{ports}/close").status < 300
    assert api.get("/", headers=by_name(public, 8005)).status == 403


def test_websockets(api, private):
    url = f"ws://{private.get_host(PORT)}/"
    with pytest.raises(InvalidStatus, match="403"):
        connect(url, sock=api.connect())
    with connect(url, sock=api.connect(), additional_headers=token_of(private)) as websocket:
        assert websocket.response.headers["Seen-Host"] == f"app.test:{PORT}"
        for message in ("text é", b"\x00\xff"):
            websocket.send(message)
            assert websocket.recv() == message


def test_a_stream_is_not_buffered(api, public):
    connection = api.send("GET", "/ticks", headers=by_name(public, PORT))
    assert connection.getresponse().readline() == b"tick\n"
    connection.close()


def test_one_sandboxs_tokens_open_no_other(api, private, make):
    other = make(network={"allow_public_traffic": False})
    other.files.write("/tmp/only-there", "x")
    stolen = [Envd(api, other).token, other.traffic_access_token]
    calls = [
        ("GET", "/files?path=/etc/passwd"),
        ("POST", "/files?path=/tmp/x"),
        ("GET", "/envs"),
        ("GET", "/metrics"),
        ("POST", "/process.Process/List"),
        ("POST", "/filesystem.Filesystem/Stat"),
    ]
    for route in (by_name, routed):
        for token in (*stolen, private.traffic_access_token, api.key, "", None):
            headers = route(private, ENVD_PORT, **{"X-Access-Token": token})
            statuses = {api.request(*call, {}, headers=headers).status for call in calls}
            assert statuses == {401}
        for token in (*stolen, Envd(api, private).token, api.key):
            headers = route(private, PORT, **{"E2B-Traffic-Access-Token": token})
            assert api.get("/", headers=headers).status == 403
        signed = f"/files?{urlsplit(other.download_url('/etc/passwd')).query}"
        assert api.get(signed, headers=route(private, ENVD_PORT)).status == 401
    for token in stolen:
        assert api.get("/v2/sandboxes", headers={"X-API-Key": token}).status == 401

    for sandbox, status in ((other, 200), (private, 404)):
        nameless = f"/files?{urlsplit(sandbox.download_url('/tmp/only-there')).query}"
        assert api.get(nameless, headers={"Authorization": None}).status == status
