"""What a client may hold of a gateway, and for how long."""

import hashlib
import signal
from http.client import IncompleteRead

import pytest

from harness import Api, output_of, reset_peak_kib, resident_kib, wait_until
from native import Socket, follow, make_command, nested_refusal, new_key, refusal, token_header

TOKEN_LIFETIME_SECONDS = 300


def token_key(session):
    return "warren:attach-token:" + hashlib.sha256(session["attach"]["token"].encode()).hexdigest()


def session_key(session):
    return "warren:session:" + session["session_id"].removeprefix("proc_")


def test_a_body_of_tiny_values_is_refused_unparsed(cluster, api, shared_sandbox):
    before = reset_peak_kib(cluster.pid("gateway"))
    body = {"command": ["true"], "padding": [{}] * 4_000_000}
    refusal(api.post(f"{shared_sandbox.path}/exec", body), 413, "invalid_request")
    assert resident_kib(cluster.pid("gateway"), "VmHWM") - before < 200 * 1024
    with Socket(api, make_command(shared_sandbox, "cat", stdin=True)) as socket:
        socket.send("heartbeat", padding=[0] * 2000)
        assert socket.until("error")["code"] == "attach_frame_invalid"


def test_a_tenants_streams_are_limited_and_given_back(make_cluster):
    api = make_cluster("--streams-per-tenant", "2", pool=0).api
    api.request("PUT", "/v1/tenants/other", {}).expect(200)
    other = Api(api.url, api.post("/v1/keys", {"tenant": "other"}).expect(201)["secret"])
    sandbox = api.create()
    command = make_command(sandbox, "true")

    def run():
        return api.post(f"{sandbox.path}/exec", {"command": ["true"]})

    with sandbox.command(["sleep", "600"]) as sleeper, api.events("/v1/events"):
        sleeper.until("process_started")
        refusal(run(), 429, "rate_limited")
        attach = api.get(command["attach"]["events_url"], headers=token_header(command))
        nested_refusal(attach, 429, "rate_limited")
        with other.events("/v1/events") as unaffected:
            assert unaffected.response.status == 200
    wait_until(lambda: run().status == 200)


def test_a_burst_of_signals_is_paced_and_none_is_refused(api, shared_sandbox):
    count = 1000  # more than a sandbox has streams
    with Socket(api, make_command(shared_sandbox, "exec sleep 600")) as socket:
        for seq in range(count):
            socket.send("signal", seq=seq, signal=signal.SIGCONT)
        socket.until("process_started")
        assert {socket.receive()["type"] for _ in range(count)} == {"control_accepted"}
        socket.send("signal", signal=signal.SIGKILL)
        socket.until("process_exited")


def test_revoking_a_key_cuts_its_streams(api):
    made = api.post("/v1/keys", {"role": "admin"}).expect(201)
    with Api(api.url, made["secret"]).events("/v1/audit") as stream:
        api.delete(f"/v1/keys/{made['id']}").expect(200)
        with pytest.raises(IncompleteRead):
            stream.response.read()


def test_a_restriction_that_is_not_enforced_is_refused(api):
    for field in ["allowed_surfaces", "expires_at"]:
        assert refusal(api.post("/v1/keys", {field: "x"}), 400, "invalid_request")["field"] == field
    misspelt = api.request("PUT", "/v1/tenants/misspelt", {"limit": {"sandboxes": 1}})
    refusal(misspelt, 400, "invalid_request")
    federated = api.get("/v1/sandboxes", headers={"X-Space-Federated-Org-Id": "customer"})
    refusal(federated, 400, "invalid_request")


def test_an_expired_token_opens_nothing_and_a_repeat_gives_a_new_one(cluster, api, shared_sandbox):
    key = new_key()
    command = make_command(shared_sandbox, "echo hi", headers=key)
    assert 0 < int(cluster.redis("TTL", token_key(command))) <= TOKEN_LIFETIME_SECONDS
    cluster.redis("PEXPIREAT", token_key(command), "1")
    refused = api.get(command["attach"]["events_url"], headers=token_header(command))
    nested_refusal(refused, 401, "unauthorized")
    assert output_of(follow(api, make_command(shared_sandbox, "echo hi", headers=key))) == b"hi\n"


def test_a_command_that_never_starts_is_kept_no_longer_than_its_token(cluster, api, shared_sandbox):
    idle, started, revoked = (make_command(shared_sandbox, "true") for _ in range(3))
    list(follow(api, started))
    api.delete(f"{shared_sandbox.path}/sessions/{revoked['session_id']}").expect(200)
    assert 0 < int(cluster.redis("TTL", session_key(idle))) <= TOKEN_LIFETIME_SECONDS
    for session in (started, revoked):
        assert int(cluster.redis("TTL", session_key(session))) > TOKEN_LIFETIME_SECONDS
        assert cluster.redis("HEXISTS", session_key(session), "command") == b"0\n"


def test_a_silent_stream_is_kept_alive(api, shared_sandbox):
    with shared_sandbox.command(["sleep", "600"]) as stream:
        process = stream.until("process_started")[-1].data["process_id"]
        assert stream.response.readline() == b": keep-alive\n"
    api.post(f"{shared_sandbox.path}/processes/{process}:kill").expect(200)
