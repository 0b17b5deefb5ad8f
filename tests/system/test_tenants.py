"""Keys and roles, quotas, rate limits, and the logs of what happened."""

import hashlib
import json
import os
import re
import secrets
import signal

import pytest

from harness import Api, wait_until
from harness.api import WAIT


def new_tenant(api, role="admin", **limits):
    name = f"t-{secrets.token_hex(4)}"
    api.request("PUT", f"/v1/tenants/{name}", {"limits": limits}).expect(200)
    key = api.post("/v1/keys", {"tenant": name, "role": role}).expect(201)
    return name, Api(api.url, key["secret"])


def entries(api, path):
    return api.get(path).expect(200)["data"]


def test_a_key_is_stored_hashed_and_dies_when_revoked(cluster, api):
    name, admin = new_tenant(api)
    made = admin.post("/v1/keys", {"name": "ci <b>"}).expect(201)
    assert re.fullmatch(r"e2b_[0-9a-f]{40}", made["secret"])
    assert (made["tenant"], made["role"]) == (name, "member")
    member = Api(api.url, made["secret"])
    assert entries(member, "/v1/sandboxes") == []
    stored = b"".join(path.read_bytes() for path in cluster.data_dir.rglob("*.aof"))
    assert hashlib.sha256(made["secret"].encode()).hexdigest().encode() in stored
    assert made["secret"].encode() not in stored

    first = admin.get("/v1/keys?limit=1").expect(200)
    second = entries(admin, f"/v1/keys?limit=1&cursor={first['next_cursor']}")
    assert second == [{key: value for key, value in made.items() if key != "secret"}]
    admin.delete(f"/v1/keys/{made['id']}").expect(200)
    assert member.get("/v1/sandboxes").status == 401
    assert api.delete("/v1/keys/key_first").status == 409


def test_a_repeated_key_request_leaves_one_key(api):
    _, admin = new_tenant(api)
    once = {"Idempotency-Key": "k"}
    first, second = (admin.post("/v1/keys", {}, headers=once).expect(201) for _ in range(2))
    assert first["id"] == second["id"]
    assert Api(api.url, first["secret"]).get("/v1/sandboxes").status == 401
    assert Api(api.url, second["secret"]).get("/v1/sandboxes").status == 200


def test_no_role_reaches_above_itself(api):
    name, admin = new_tenant(api)
    other, _ = new_tenant(api)
    member = Api(api.url, admin.post("/v1/keys", {}).expect(201)["secret"])
    operator = api.post("/v1/keys", {"tenant": name, "role": "operator"}).expect(201)
    (other_key,) = entries(api, f"/v1/keys?tenant={other}")

    for method, path in [("POST", "/v1/keys"), ("GET", "/v1/keys"), ("GET", "/v1/audit")]:
        assert member.request(method, path).status == 403
    for method, path in [
        ("PUT", f"/v1/tenants/{name}"),
        ("GET", "/v1/nodes"),
        ("POST", "/v1/nodes/worker-1:cordon"),
        ("DELETE", "/v1/nodes/worker-1"),
    ]:
        assert admin.request(method, path).status == 403
    assert admin.post("/v1/keys", {"role": "operator"}).status == 403
    assert admin.post("/v1/keys", {"tenant": other}).status == 404
    for path in ["keys?tenant=", "audit?tenant=", "events?tenant=", "tenants/"]:
        assert admin.get(f"/v1/{path}{other}").status == 404
    for key in (operator, other_key):
        assert admin.delete(f"/v1/keys/{key['id']}").status == 404
    assert operator["id"] not in [key["id"] for key in entries(admin, "/v1/keys")]
    assert [tenant["name"] for tenant in entries(member, "/v1/tenants")] == [name]


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("Capitals", {}, "tenant"),
        ("x" * 65, {}, "tenant"),
        ("fine", {"limits": {"sandbox": 1}}, "limits"),
        ("fine", {"limits": {"vcpus": 0}}, "limits.vcpus"),
    ],
)
def test_a_bad_tenant_is_refused(api, path, body, field):
    refusal = api.request("PUT", f"/v1/tenants/{path}", body).expect(400)
    assert {"key": "field", "value": field} in refusal["details"]
    assert api.get("/v1/tenants/fine").status == 404


def test_a_quota_counts_what_runs_and_outlives_the_broker(make_cluster):
    cluster = make_cluster(pool=0)
    name, tenant = new_tenant(cluster.api, sandboxes=1, memory_mib=600)

    def refusal(**body):
        answer = tenant.post("/v1/sandboxes", {"template": "base", **body}).expect(429)
        assert (answer["code"], answer["retryable"]) == ("quota_exceeded", False)
        return answer["message"]

    assert "600 MiB" in refusal(resources={"memory_mib": 1024})
    with tenant.create():
        cluster.kill("broker")
        assert "1 sandboxes" in refusal()
        usage = tenant.get(f"/v1/tenants/{name}").expect(200)["usage"]
        assert usage == {"sandboxes": 1, "vcpus": 1, "memory_mib": 512, "total_sandboxes": 1}
    tenant.create().delete()


def test_the_total_counts_sandboxes_that_are_on_no_host(make_cluster):
    cluster = make_cluster(pool=0)
    name, tenant = new_tenant(cluster.api)
    assert cluster.cli("tenant", "set", name, "--total-sandboxes", "1").returncode == 0
    with tenant.create() as sandbox:
        sandbox.act("suspend")
        cluster.kill("broker")
        native = tenant.post("/v1/sandboxes", {"template": "base"}).expect(429)
        e2b = tenant.post("/sandboxes", {"templateID": "base"}, headers={"X-API-Key": tenant.key})
        assert native["code"] == "quota_exceeded"
        for refusal in native, e2b.expect(429):
            assert "1 sandboxes in any state" in refusal["message"]
        job = tenant.post("/v1/jobs", {"command": ["true"]}).expect(202)
        assert tenant.get(f"/v1/jobs/{job['job_id']}", headers=WAIT).json["state"] == "succeeded"
        assert tenant.get(f"/v1/tenants/{name}").json["usage"]["total_sandboxes"] == 1
        assert sandbox.act("resume")["state"] == "succeeded"
    tenant.create().delete()


def test_a_rate_limit_binds_one_tenant_until_it_is_lifted(api):
    name, limited = new_tenant(api)
    _, free = new_tenant(api)
    api.request("PUT", f"/v1/tenants/{name}", {"limits": {"requests_per_second": 1}}).expect(200)
    answers = [limited.get("/v1/sandboxes") for _ in range(30)]
    assert answers[0].status == 200
    refused = next(answer for answer in answers if answer.status == 429)
    assert (refused.json["code"], refused.headers["Retry-After"]) == ("rate_limited", "1")
    assert {free.get("/v1/sandboxes").status for _ in range(30)} == {200}
    api.request("PUT", f"/v1/tenants/{name}", {}).expect(200)
    assert {limited.get("/v1/sandboxes").status for _ in range(30)} == {200}


def test_events_say_why_each_sandbox_ended(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    _, stranger = new_tenant(api)
    with api.events("/v1/events") as stream:
        crashed = api.create()
        os.kill(next(iter(cluster.vmms())), signal.SIGKILL)
        followed = stream.until("sandbox.failed")
    with api.create() as deleted:
        deleted.act("pause")
        deleted.act("resume")
    expired = api.create(idle_timeout="1s", idle_action="delete")
    wait_until(lambda: api.get(expired.path).status == 404, "its deadline")

    events = entries(api, "/v1/events")
    assert [(event["sandbox_id"], event["type"], event["reason"]) for event in events] == [
        (crashed.id, "sandbox.created", None),
        (crashed.id, "sandbox.failed", "vmm_exited"),
        (deleted.id, "sandbox.created", None),
        (deleted.id, "sandbox.paused", None),
        (deleted.id, "sandbox.resumed", None),
        (deleted.id, "sandbox.deleted", "deleted"),
        (expired.id, "sandbox.created", None),
        (expired.id, "sandbox.deleted", "deadline"),
    ]
    assert [event.data for event in followed] == events[:2]
    with api.events("/v1/events", headers={"Last-Event-ID": followed[-1].id}) as stream:
        assert next(stream).data == events[2]
    assert entries(api, "/v1/events?order=desc&limit=2") == [events[-1], events[-2]]
    assert entries(stranger, "/v1/events") == []
    assert cluster.cli("events", "-n", "1").stdout.split()[1:4] == [
        b"sandbox.deleted",
        expired.id.encode(),
        b"deadline",
    ]


def test_the_audit_log_says_who_did_what(api):
    name, admin = new_tenant(api)
    key = admin.post("/v1/keys", {}).expect(201)
    member = Api(api.url, key["secret"])
    with member.create() as sandbox:
        member.get("/v1/sandboxes").expect(200)
        member.post("/v1/sandboxes", {}).expect(400)
        member.get("/v1/keys").expect(403)
    log = entries(api, f"/v1/audit?tenant={name}")
    assert [(entry["method"], entry["path"], entry["status"]) for entry in log] == [
        ("POST", "/v1/keys", 201),
        ("POST", "/v1/sandboxes", 202),
        ("GET", "/v1/keys", 403),
        ("DELETE", sandbox.path, 202),
    ]
    assert [entry["made_id"] for entry in log[:2]] == [key["id"], sandbox.id]
    assert {entry["key_id"] for entry in log[1:]} == {key["id"]}


def test_the_cli_manages_tenants_and_keys(cluster):
    def run(*arguments):
        result = cluster.cli(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    run("tenant", "set", "cli-team", "--sandboxes", "3", "--rate", "500")
    changed = json.loads(run("tenant", "set", "cli-team", "--rate", "none", "--json"))
    assert (changed["limits"]["sandboxes"], changed["limits"]["requests_per_second"]) == (3, None)
    assert re.search(r"cli-team +0 of 3", run("tenant", "ls"))
    member = Api(cluster.api.url, run("key", "create", "--tenant", "cli-team").strip())
    member.get("/v1/sandboxes").expect(200)
    (key,) = json.loads(run("key", "ls", "--tenant", "cli-team", "--json"))
    run("key", "revoke", key["id"])
    assert member.get("/v1/sandboxes").status == 401
    assert f"DELETE  /v1/keys/{key['id']}  200" in run("audit")
