"""Forks, named snapshots, checkpoints and rollbacks."""

import json
from contextlib import ExitStack

from cli_tools import fail
from cli_tools import succeed as warren
from harness import Sandbox
from native import conforms, pages, refusal
from sleepers import count, failure, fork, start_counter, succeed
from test_tenants import new_tenant


def test_children_carry_on_from_the_same_state_and_then_differ(sandbox):
    start_counter(sandbox)
    assert count(sandbox) == 1
    with ExitStack() as stack:
        children = [stack.enter_context(child) for child in fork(sandbox, 2)]
        family = [sandbox, *children]
        assert len({member.sh("od -N16 -An -tx /dev/urandom") for member in family}) == 3
        assert [count(member) for member in [*family, children[0]]] == [2, 2, 2, 3]
        assert [conforms(c.info(), "Sandbox")["parent_id"] for c in children] == [sandbox.id] * 2
        sandbox.delete()
        assert count(children[1]) == 3


def test_snapshots_start_sandboxes_and_roll_them_back(api, make_sandbox):
    source = make_sandbox(env={"A": "source", "B": "source"})
    assert "no checkpoint" in failure(source, ":rollback")[1]
    source.sh("echo first > /dev/shm/note")
    first = succeed(source, "/snapshots", {"name": "ready"})["snapshot_id"]
    source.sh("echo second > /dev/shm/note")
    succeed(source, ":checkpoint")
    [shown] = api.get(f"{source.path}/snapshots").expect(200)["data"]
    assert (conforms(shown, "Snapshot")["id"], shown["name"]) == (first, "ready")

    source.sh("rm /dev/shm/note")
    succeed(source, ":rollback")
    assert source.sh("cat /dev/shm/note") == "second\n"
    succeed(source, ":rollback", {"snapshot_name": "ready"})
    assert source.sh("cat /dev/shm/note") == "first\n"
    assert failure(source, ":rollback", {"snapshot_name": "absent"})[0] == "not_found"

    second = succeed(source, "/snapshots", {"name": "ready"})["snapshot_id"]
    source.delete()
    listed = [
        item for page in pages(api, "/v1/snapshots", sandbox_id=source.id, limit=1) for item in page
    ]
    assert [(item["id"], item["name"]) for item in listed] == [(second, "ready"), (first, None)]
    larger = api.post("/v1/sandboxes", {"template": first, "resources": {"vcpu": 2}})
    assert refusal(larger, 400, "invalid_request")["field"] == "resources"

    made = make_sandbox(template="ready", env={"B": "own"})
    for reference in ["ready", first]:
        api.delete(f"/v1/snapshots/{reference}").expect(200)
        refusal(api.get(f"/v1/snapshots/{reference}"), 404, "not_found")
    assert made.sh("echo $A $B; cat /dev/shm/note") == "source own\nfirst\n"


def test_bad_requests_are_refused(api, shared_sandbox):
    for suffix, body, field in [
        (":fork", {"count": 0}, "count"),
        (":fork", {"count": 101}, "count"),
        ("/snapshots", {"name": "../a"}, "name"),
        ("/snapshots", {"name": "snap_a"}, "name"),
        ("/snapshots", {"snapshot_type": "half"}, "snapshot_type"),
    ]:
        answer = api.post(shared_sandbox.path + suffix, body)
        assert refusal(answer, 400, "invalid_request")["field"] == field
    for name in ("seed", "code-interpreter-v1"):
        assert "stock template" in failure(shared_sandbox, "/snapshots", {"name": name})[1]


def test_snapshots_are_their_tenants_own_and_quotas_hold(api, shared_sandbox):
    _, tenant = new_tenant(api, sandboxes=2)
    with tenant.create() as own:
        snapshot = succeed(own, "/snapshots", {"name": "private"})["snapshot_id"]
        assert api.get(f"/v1/snapshots?sandbox_id={own.id}").expect(200)["data"] == []
        for reference in [snapshot, "private"]:
            refusal(api.get(f"/v1/snapshots/{reference}"), 404, "not_found")
            refusal(api.delete(f"/v1/snapshots/{reference}"), 404, "not_found")
            refusal(api.post("/v1/sandboxes", {"template": reference}), 404, "not_found")
            assert (
                failure(shared_sandbox, ":rollback", {"snapshot_name": reference})[0] == "not_found"
            )
        for suffix in [":fork", ":suspend", "/snapshots"]:
            refusal(api.post(own.path + suffix), 404, "not_found")
        tenant.delete("/v1/snapshots/private").expect(200)

        succeed(own, ":suspend")
        first, second, third = succeed(own, ":fork", {"count": 3})["results"]
        with Sandbox(tenant, first["sandbox_id"]), Sandbox(tenant, second["sandbox_id"]):
            assert third["error"]["code"] == "quota_exceeded"
            assert failure(own, ":wake")[0] == "quota_exceeded"
        succeed(own, ":wake")


def test_the_commands(cluster, api, sandbox):
    sandbox.sh("echo saved > ~/note")
    snapshot = warren(cluster, "snapshot", "create", sandbox.id, "from-cli").strip()
    assert [snapshot, "from-cli"] in [
        row.split()[:2] for row in warren(cluster, "snapshot", "ls").splitlines()
    ]
    sandbox.sh("rm ~/note")
    [outcome] = json.loads(warren(cluster, "suspend", "--json", sandbox.id))
    assert outcome == {"id": sandbox.id, "state": "suspended"}
    warren(cluster, "rollback", sandbox.id, "from-cli")
    with Sandbox(api, warren(cluster, "fork", sandbox.id).strip()) as child:
        assert child.sh("cat ~/note") == "saved\n"
    warren(cluster, "stop", sandbox.id)
    assert sandbox.info()["state"] == "stopped"
    assert warren(cluster, "snapshot", "rm", "from-cli") == "from-cli\n"
    assert "no snapshot" in fail(cluster, "snapshot", "rm", "from-cli")
    assert "from 1 to 100" in fail(cluster, "fork", "-n", "0", sandbox.id)
