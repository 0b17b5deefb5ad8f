"""Idle policies: their stages, what wakes a sandbox, and changing them."""

from concurrent.futures import ThreadPoolExecutor

from harness import wait_until
from native import follow, make_command, refusal
from sleepers import events_of, succeed, wait_for_state


def policy(*stages, wake=()):
    return {
        "wake": {"on": list(wake)},
        "condition_sets": {"idle": {"kind": "inactivity", "activity_source": "access"}},
        "stages": [{"condition_set": "idle", "at": at, "action": action} for at, action in stages],
    }


def patch(sandbox, **body):
    operation = sandbox.api.finish(sandbox.api.request("PATCH", sandbox.path, body))
    assert (operation["kind"], operation["state"]) == ("update_sandbox", "succeeded"), operation


def set_policy(sandbox, *stages, wake=()):
    patch(sandbox, auto_lifecycle={"mode": "set", "policy": policy(*stages, wake=wake)})


def test_the_stages_follow_each_other(api, make_sandbox):
    sandbox = make_sandbox(
        auto_lifecycle=policy(("1s", "pause"), ("3s", "suspend"), ("1h", "stop"))
    )
    wait_for_state(sandbox, "suspended")
    refusal(api.post(f"{sandbox.path}:set_timeout", {"timeout": "5s"}), 412, "failed_precondition")
    set_policy(sandbox, ("1s", "suspend"), ("2s", "delete"))
    wait_until(lambda: api.get(sandbox.path).status == 404, "the last stage")
    assert events_of(sandbox) == ["created", "paused", "suspended", "deleted"]


def test_by_default_it_is_suspended_and_stays_so(api, sandbox):
    assert (sandbox.info()["idle_timeout"], sandbox.info()["idle_action"]) == ("21600s", "suspend")
    api.post(f"{sandbox.path}:set_timeout", {"timeout": "1s"}).expect(200)
    wait_for_state(sandbox, "suspended")
    refusal(api.post(f"{sandbox.path}/exec", {"command": ["true"]}), 409, "conflict")
    patch(sandbox, metadata={"a": 1}, auto_lifecycle={"mode": "inherit_template_default"})
    assert (sandbox.info()["idle_timeout"], sandbox.info()["metadata"]) == ("21600s", {"a": 1})


def test_the_policy_says_what_wakes_it(api, make_sandbox):
    sandbox = make_sandbox(idle_timeout="1h", idle_action="suspend")

    def stat(_=None):
        return api.post(f"{sandbox.path}/files:stat", {"path": "/etc"}).status

    succeed(sandbox, ":suspend")
    assert api.get(f"{sandbox.path}/stats").status == 409
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(stat, range(8))) == {200}
    assert events_of(sandbox) == ["created", "suspended", "resumed"]

    set_policy(sandbox, wake=["command"])
    succeed(sandbox, ":suspend")
    assert stat() == 409
    assert sandbox.sh("echo awake") == "awake\n"
    succeed(sandbox, ":pause")
    with follow(api, make_command(sandbox, "exit 3")) as stream:
        assert stream.until("process_exited")[-1].data["exit_code"] == 3


def test_a_running_sandbox_takes_a_new_policy(api, make_sandbox):
    sandbox = make_sandbox(idle_timeout="1h", idle_action="delete")
    answer = api.request("PATCH", sandbox.path, {"resources": {"vcpu": 2}})
    assert refusal(answer, 400, "invalid_request")["field"] == "resources"
    set_policy(sandbox, ("1s", "stop"))
    wait_for_state(sandbox, "stopped")
