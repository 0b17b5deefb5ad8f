"""What SPACE's example client and its conformance run require."""

import base64
import json
import re
import signal

from harness import Api, Sandbox, output_of, wait_until
from native import (
    UNKNOWN_UUID,
    conforms,
    follow,
    make_command,
    new_key,
    refusal,
    token_header,
)

FATAL_STATES = {
    "failed", "canceled", "expired", "deleted", "deleting", "stopped", "paused", "suspended"
}  # fmt: skip


def poll(api, path, wanted_state):
    def has_state():
        state = api.get(path, headers={"Accept": "application/json"}).expect(200)["state"]
        assert state not in FATAL_STATES
        return state == wanted_state

    wait_until(has_state, f"{path} to be {wanted_state}")


def test_the_example_clients_steps(cluster):
    api = Api(cluster.env["SPACE_API_URL"], cluster.env["SPACE_API_TOKEN"])
    data_plane = Api(cluster.env["SPACE_DATA_PLANE_URL"], "")

    body = {"template": "seed:latest", "runtime": "fc"}
    created = api.post("/v1/sandboxes", body, headers=new_key()).expect(202)
    assert re.fullmatch(r"sbx_[A-Za-z0-9_-]+", created["sandbox_id"])
    assert re.fullmatch(r"op_[A-Za-z0-9_-]+", created["operation_id"])
    operation_path = f"/v1/operations/{created['operation_id']}"
    path = f"/v1/sandboxes/{created['sandbox_id']}"
    poll(api, operation_path, "succeeded")
    poll(api, path, "running")
    assert api.get(f"{path}/processes?limit=1").expect(200)["data"] == []

    body = {"command": ["sh", "-c", "echo hello; uname -s"], "timeout": "30s"}
    command = api.post(f"{path}/commands", body, headers=new_key()).expect(201)
    assert command["session_id"].startswith("proc_")
    assert command["process_id"].startswith("proc_")
    assert command["attach"]["events_url"] == f"/v1/sessions/{command['session_id']}/events"

    stream = data_plane.get(command["attach"]["events_url"], headers=token_header(command))
    assert stream.status == 200
    assert stream.body.endswith(b"\n\n")
    events = [json.loads(data) for data in re.findall(rb"^data: (.*)$", stream.body, re.M)]
    assert not {"error", "resync_required"} & {event["type"] for event in events}
    pieces = [event["data_base64"] for event in events if event["type"] == "stdout"]
    assert b"".join(base64.b64decode(piece, validate=True) for piece in pieces) == b"hello\nLinux\n"
    [exited] = [event for event in events if event["type"] == "process_exited"]
    assert (exited["exit_code"], exited["output_truncated"]) == (0, False)

    for shown in ["/v1/sandboxes?limit=10", operation_path, path, f"{path}/processes?limit=10"]:
        assert isinstance(api.get(shown).expect(200), dict)
    deleted = api.delete(path, headers=new_key()).expect(202)
    poll(api, f"/v1/operations/{deleted['operation_id']}", "succeeded")


def test_the_core_document_has_just_the_14_operations(api):
    paths = Api(api.url, "").get("/openapi-m1.json").expect(200)["paths"]
    items = [value for path in paths.values() for key, value in path.items() if key != "parameters"]
    assert sorted(item["operationId"] for item in items) == [
        "createCommand", "createSandbox", "deleteSandbox", "getOperation", "getProcess",
        "getSandbox", "killProcess", "listProcesses", "listSandboxes", "pauseSandbox",
        "signalProcess", "streamSessionEvents", "suspendSandbox", "wakeSandbox",
    ]  # fmt: skip


def test_create_replay_get_list_and_the_lifecycle(api):
    key = new_key()
    first = api.post("/v1/sandboxes", {"template": "seed"}, headers=key)
    with Sandbox(api, first.expect(202)["sandbox_id"]) as sandbox:
        operation = conforms(api.finish(first), "Operation")
        assert (operation["kind"], operation["state"]) == ("create_sandbox", "succeeded")
        assert operation["result"] == {
            "type": "sandbox",
            "sandbox_id": sandbox.id,
            "state": "running",
            "action": None,
            "controller_response": None,
        }
        replay = api.post("/v1/sandboxes", {"template": "seed"}, headers=key).expect(202)
        assert (replay["sandbox_id"], replay["operation_id"]) == (sandbox.id, operation["id"])
        assert conforms(sandbox.info(), "Sandbox")["state"] == "running"
        assert sandbox.id in [item["id"] for item in api.get("/v1/sandboxes").json["data"]]

        for action, state in [
            ("pause", "paused"),
            ("wake", "running"),
            ("suspend", "suspended"),
            ("wake", "running"),
        ]:
            operation = api.finish(api.post(f"{sandbox.path}:{action}", headers=new_key()))
            assert (operation["state"], operation["result"]["action"]) == ("succeeded", action)
            assert sandbox.info()["state"] == state
        assert api.finish(api.delete(sandbox.path, headers=new_key()))["state"] == "succeeded"
        refusal(api.get(sandbox.path), 404, "not_found")


def test_a_resumed_stream_gives_each_piece_once(api, shared_sandbox):
    script = "echo one; until [ -e /tmp/go ]; do sleep 0.05; done; echo two"
    command = make_command(shared_sandbox, script, new_key())
    with follow(api, command) as stream:
        before = stream.until("stdout")
    with follow(api, command, before[-1].id) as stream:
        shared_sandbox.sh("touch /tmp/go")
        after = list(stream)

    assert all(
        event.type == conforms(event.data, "ServerFrame")["type"] for event in before + after
    )
    assert [(event.type, event.id is not None) for event in after] == [
        ("attached", False),
        ("process_started", False),
        ("stdout", True),
        ("process_exited", False),
        ("closed", False),
    ]
    assert output_of(before + after) == b"one\ntwo\n"
    assert [event.data["seq"] for event in before + after if event.type == "stdout"] == [1, 2]


def test_a_process_is_listed_fetched_signalled_and_killed(api, shared_sandbox):
    with shared_sandbox.command(["sleep", "600"]) as stream:
        started = stream.until("process_started")[-1].data
        path = f"{shared_sandbox.path}/processes/{started['process_id']}"
        process = conforms(api.get(path).expect(200), "Process")
        assert (process["pid"], process["command"]) == (started["pid"], ["sleep", "600"])
        assert (process["user"], process["cwd"]) == ("user", "/home/user")
        assert process in api.get(f"{shared_sandbox.path}/processes").json["data"]
        assert api.post(f"{path}:signal", {"signal": signal.SIGCONT}).expect(200) == {"ok": True}
        assert api.post(f"{path}:kill").expect(200) == {"ok": True}
        exited = stream.until("process_exited")[-1].data
    assert (exited["status"], exited["exit_code"], exited["signal"]) == ("signaled", 137, 9)
    process = api.get(path).expect(200)
    assert (process["state"], process["exit_status"], process["signal"]) == (
        "exited",
        "signaled",
        9,
    )


def test_errors_have_the_flat_envelope(api, shared_sandbox):
    refusal(api.post("/v1/sandboxes", {}, headers=new_key()), 400, "invalid_request")
    refusal(api.get("/v1/sandboxes", headers={"Authorization": None}), 401, "unauthorized")
    refusal(api.get(f"/v1/sandboxes/sbx_{UNKNOWN_UUID}"), 404, "not_found")
    key = new_key()
    make_command(shared_sandbox, "true", key)
    other = api.post(f"{shared_sandbox.path}/commands", {"command": ["false"]}, headers=key)
    refusal(other, 409, "idempotency_conflict")


def test_an_unknown_template_fails_the_operation(api):
    accepted = api.post("/v1/sandboxes", {"template": "absent"}, headers=new_key())
    operation = conforms(api.finish(accepted), "Operation")
    assert (operation["state"], operation["terminal_error_code"]) == ("failed", "not_found")
    assert "absent" in operation["terminal_error"]["message"]
