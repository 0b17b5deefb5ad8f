"""The native API's lifecycle calls, lists, keys and refusals."""

import hashlib
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

import pytest
from openapi_spec_validator import validate

from harness import Api, Sandbox, output_of, wait_until
from native import UNKNOWN_UUID, conforms, document, make_command, new_key, pages, refusal

IDLE = {"idle": {"kind": "inactivity", "activity_source": "access"}}


def lifecycle(*actions, **more):
    stages = [{"condition_set": "idle", "at": "900s", "action": action} for action in actions]
    return {"condition_sets": IDLE, "stages": stages, **more}


BAD_CREATES = [
    ({"template": None}, "template"),
    ({"template": 7}, "template"),
    ({"template": "../base"}, "template"),
    ({"runtime": "docker"}, "runtime"),
    ({"name": "n" * 257}, "name"),
    ({"name": "a\0b"}, "name"),
    ({"env": ["A=1"]}, "env"),
    ({"env": {"A": 1}}, "env"),
    ({"env": {"A=B": ""}}, "env"),
    ({"env": {"A": "\0"}}, "env"),
    ({"env": {"A": "x" * 8193}}, "env"),
    ({"env": {f"A{i}": "" for i in range(257)}}, "env"),
    ({"env": {f"A{i}": "x" * 8192 for i in range(8)}}, "env"),
    ({"metadata": {"a": 1.5}}, "metadata"),
    ({"metadata": {"a": {}}}, "metadata"),
    ({"metadata": {"a": "x" * 1025}}, "metadata"),
    ({"metadata": {str(i): "" for i in range(65)}}, "metadata"),
    ({"metadata": {str(i): "x" * 1024 for i in range(16)}}, "metadata"),
    ({"resources": 2}, "resources"),
    ({"resources": {"vcpu": 0}}, "resources.vcpu"),
    ({"resources": {"vcpu": "2"}}, "resources.vcpu"),
    ({"resources": {"memory_mib": -512}}, "resources.memory_mib"),
    ({"resources": {"disk_mib": 131073}}, "resources.disk_mib"),
    ({"node_labels": {str(i): "" for i in range(33)}}, "node_labels"),
    ({"idle_timeout": 30}, "idle_timeout"),
    ({"idle_timeout": "0s"}, "idle_timeout"),
    ({"idle_timeout": "1.5s"}, "idle_timeout"),
    ({"idle_timeout": "999999999d"}, "idle_timeout"),
    ({"idle_action": "delete"}, "idle_action"),
    ({"idle_timeout": "1m", "idle_action": "fork"}, "idle_action"),
    ({"idle_timeout": "1m", "auto_lifecycle": {}}, "idle_timeout"),
    ({"auto_lifecycle": lifecycle("wake")}, "auto_lifecycle"),
    ({"auto_lifecycle": lifecycle("pause", "delete")}, "auto_lifecycle"),
    ({"auto_lifecycle": lifecycle("pause", wake={"on": ["noon"]})}, "auto_lifecycle"),
    ({"volume_mounts": [{}]}, "volume_mounts"),
    ({"network_policy": {"egres": {}}}, "network_policy"),
]

BAD_BODIES = [b"{", b"[]", b'"x"', b'{"a":1,"a":2}', b'{"template":"\xff"}', b"[" * 100000]


def redis_keys(cluster):
    return set(cluster.redis("KEYS", "*").split())


def test_bad_creates_name_their_cause_and_store_nothing(cluster, api):
    before = redis_keys(cluster)
    for fields, field in BAD_CREATES:
        answer = api.post("/v1/sandboxes", {"template": "base", **fields}, headers=new_key())
        assert refusal(answer, 400, "invalid_request") == {"field": field}, answer.json
        assert field.split(".")[-1] in answer.json["message"]
    for body in BAD_BODIES:
        answer = api.post("/v1/sandboxes", data=body, headers=new_key())
        refusal(answer, 400, "invalid_request")
        assert "JSON" in answer.json["message"]
    huge = b" " * (2 * 1024 * 1024 + 1)
    refusal(api.post("/v1/sandboxes", data=huge), 413, "invalid_request")
    refusal(api.post("/v1/sandboxes", data=iter([huge])), 413, "invalid_request")
    for key in ["", "k" * 1025, "é"]:
        answer = api.post("/v1/sandboxes", {"template": "base"}, headers={"Idempotency-Key": key})
        refusal(answer, 400, "invalid_request")

    answer = api.post("/v1/sandboxes", {"template": "absent"})
    refusal(answer, 404, "not_found")
    assert "absent" in answer.json["message"]
    missing = f"/v1/sandboxes/sbx_{UNKNOWN_UUID}"
    refusal(api.post(f"{missing}:pause", headers=new_key()), 404, "not_found")
    refusal(api.post(f"{missing}/exec", {"command": ["true"]}, headers=new_key()), 404, "not_found")
    wait_until(lambda: redis_keys(cluster) <= before, "the refused keys to be released")


def test_routing(api, shared_sandbox):
    refusal(api.get("/v1/nothing"), 404, "not_found")
    refusal(api.get("/v1/sandboxes/sbx_%ff"), 400, "invalid_request")
    refusal(api.get("/v1/sandboxes/%zz"), 400, "invalid_request")
    refusal(api.get("/v1/operations/7"), 400, "invalid_request")
    refusal(api.get(f"/v1/operations/op_{UNKNOWN_UUID}"), 404, "not_found")
    for action in ["delete", "melt"]:
        answer = api.post(f"{shared_sandbox.path}:{action}")
        refusal(answer, 400, "invalid_request")
        assert action in answer.json["message"]
    answer = api.request("PUT", "/v1/sandboxes")
    refusal(answer, 405, "invalid_request")
    assert sorted(answer.headers["Allow"].split(", ")) == ["GET", "HEAD", "POST"]
    head = api.request("HEAD", shared_sandbox.path)
    assert (head.status, head.body) == (200, b"")


def test_request_ids(api):
    def answered(headers):
        return api.get("/health", headers=headers).headers["x-request-id"]

    assert answered({"x-request-id": "a.b:c", "x-correlation-id": "d"}) == "a.b:c"
    assert answered({"x-request-id": "", "x-correlation-id": "d"}) == "d"
    assert answered({"x-request-id": "a b"}).startswith("req_")
    assert answered({"x-request-id": "a" * 129}).startswith("req_")


def test_the_served_document_is_valid(api):
    served = api.get("/openapi.json", headers={"Authorization": None}).expect(200)
    assert served == document()
    validate(served)


def test_only_the_service_routes_answer_without_a_key(api):
    for path, item in document()["paths"].items():
        for method, operation in item.items():
            if method == "parameters" or operation.get("security"):
                continue
            for authorization in [None, "Bearer e2b_0123", f"Basic {api.key}"]:
                answer = api.request(method.upper(), path, headers={"Authorization": authorization})
                assert answer.status == (200 if "security" in operation else 401), (method, path)


def member_of(cluster, tenant):
    key = f"e2b_{uuid.uuid4().hex}"
    name = f"warren:key:{hashlib.sha256(key.encode()).hexdigest()}"
    member = "cmsgpack.pack({[2] = ARGV[1], [3] = 3})"  # an api_key's tenant and role
    cluster.redis("EVAL", f"redis.call('SET', KEYS[1], {member}, 'EX', 600)", "1", name, tenant)
    return Api(cluster.api.url, key)


def test_another_tenant_sees_and_touches_nothing(cluster, api, shared_sandbox):
    other = member_of(cluster, "other")
    path = shared_sandbox.path
    operation_id = api.post(f"{path}:wake").expect(202)["operation_id"]
    session_id = make_command(shared_sandbox, "true")["session_id"]

    assert other.get("/v1/sandboxes").expect(200)["data"] == []
    refusal(other.get("/v1/nodes"), 403, "forbidden")
    body = {"command": ["true"], "timeout": "60s", "signal": 9}
    for method, target in [
        ("GET", path),
        ("DELETE", path),
        ("POST", f"{path}:pause"),
        ("POST", f"{path}:set_timeout"),
        ("POST", f"{path}/exec"),
        ("POST", f"{path}/commands"),
        ("GET", f"{path}/stats"),
        ("GET", f"{path}/processes"),
        ("GET", f"{path}/processes/{session_id}/events"),
        ("GET", f"{path}/sessions"),
        ("DELETE", f"{path}/sessions/{session_id}"),
        ("GET", f"/v1/operations/{operation_id}"),
        ("GET", f"/v1/operations/{operation_id}/events"),
    ]:
        refusal(other.request(method, target, body if method == "POST" else None), 404, "not_found")


def test_a_sandbox_shows_what_was_asked_for(make_sandbox):
    metadata = {"text": 'é 日本 "\\', "number": 2**53 + 1, "flag": True}
    sandbox = make_sandbox(
        name="héllo\n",
        metadata=metadata,
        env={"SECRET": "hunter2"},
        auto_lifecycle=lifecycle("pause"),
        network_policy={"version": "v1", "egress": {"default_action": "deny", "allow": []}},
        unknown_field=1,
    )
    info = conforms(sandbox.info(), "Sandbox")
    assert (info["name"], info["metadata"]) == ("héllo\n", metadata)
    assert info["resources"] == {"vcpu": 1, "memory_mib": 512, "disk_mib": 10240}
    assert (info["idle_timeout"], info["idle_action"]) == ("900s", "pause")
    assert info["runtime"]["security_boundary"] == (info["runtime"]["accelerator"] == "kvm")
    assert [condition["status"] for condition in info["conditions"]] == ["true", "true"]
    assert "hunter2" not in json.dumps(info)
    assert sandbox.sh("echo $SECRET") == "hunter2\n"


def test_lists_have_pages_and_filters(api, make_sandbox):
    group = uuid.uuid4().hex
    made = [make_sandbox(name=f"{group}-{i}", metadata={"group": group, "i": i}) for i in range(3)]
    ids = [sandbox.id for sandbox in made]
    made[1].act("pause")

    def listed(**query):
        found = pages(api, "/v1/sandboxes", **{"metadata.group": group}, **query)
        return [[item["id"] for item in page] for page in found]

    assert listed() == listed(limit=3) == listed(limit=0) == [ids[::-1]]
    assert listed(limit=2) == [[ids[2], ids[1]], [ids[0]]]
    assert listed(state="paused") == listed(**{"metadata.i": 1}) == [[ids[1]]]
    assert listed(state="running,failed", limit=1) == [[ids[2]], [ids[0]]]
    assert listed(name=f"{group}-0", template="base") == [[ids[0]]]
    assert listed(template="absent") == [[]]

    cursor = api.get("/v1/sandboxes?limit=1").json["next_cursor"]
    made[2].delete()
    assert api.get(f"/v1/sandboxes?limit=1&cursor={cursor}").json["data"][0]["id"] == ids[1]
    for query in ["limit=65536", "limit=-1", "state=asleep", "cursor=x", f"cursor={cursor}0"]:
        details = refusal(api.get(f"/v1/sandboxes?{query}"), 400, "invalid_request")
        assert details == {"field": query.split("=")[0]}
    refusal(api.get(f"{made[0].path}/processes?cursor={cursor}"), 400, "invalid_request")


# Records as the broker writes them (id, tenant, state), since a host cannot run this many.
STORE_SANDBOXES = """
for i = 1, 1200 do
    local id = string.format('sbx_%08x-0000-7000-8000-000000000001', i)
    local state = i % 500 == 0 and 4 or 2
    local record = cmsgpack.pack({[1] = id, [2] = 'crowd', [6] = state})
    redis.call('SET', 'warren:sandbox:' .. id, record, 'EX', 600)
    redis.call('ZADD', 'warren:sandboxes:crowd', 0, id)
end
redis.call('EXPIRE', 'warren:sandboxes:crowd', 600)
"""


def test_a_long_list_is_complete(cluster):
    cluster.redis("EVAL", STORE_SANDBOXES, "0")
    crowd = member_of(cluster, "crowd")

    def listed(**query):
        found = pages(crowd, "/v1/sandboxes", **query)
        return [[int(item["id"][4:12], 16) for item in page] for page in found]

    newest_first = list(range(1200, 0, -1))
    assert listed(limit=5000) == [newest_first[:1000], newest_first[1000:]]
    assert listed(limit=128) == [newest_first[i : i + 128] for i in range(0, 1200, 128)]
    assert listed(state="paused", limit=1) == [[1000], [500]]


def test_duplicates_make_one_sandbox(api):
    key, name = new_key(), uuid.uuid4().hex
    spellings = [
        f'{{"template":"base","name":"{name}"}}',
        f'{{ "name": "{name}", "template": "base" }}',
    ]

    def create(i):
        return api.post("/v1/sandboxes", data=spellings[i % 2].encode(), headers=key).expect(202)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(create, range(8)))
    with Sandbox(api, answers[0]["sandbox_id"]) as sandbox:
        assert len({(answer["sandbox_id"], answer["operation_id"]) for answer in answers}) == 1
        assert len(api.get(f"/v1/sandboxes?name={name}").json["data"]) == 1
        other = api.post("/v1/sandboxes", {"template": "base"}, headers=key)
        refusal(other, 409, "idempotency_conflict")

        # A key belongs to one route, and outlives the sandbox.
        deletion = api.finish(api.delete(sandbox.path, headers=key))
        assert api.delete(sandbox.path, headers=key).expect(202)["operation_id"] == deletion["id"]
        assert create(0)["sandbox_id"] == sandbox.id
        refusal(api.get(sandbox.path), 404, "not_found")


def test_a_paused_sandbox_says_how_to_wake_it(api, sandbox):
    paused = api.post(f"{sandbox.path}:pause", headers={"Prefer": "respond-async, wait=100"})
    assert paused.expect(202)["operation"]["state"] == "succeeded"
    assert sandbox.act("pause")["result"]["controller_response"] == {"already_completed": True}
    for route in ["exec", "commands"]:
        answer = api.post(f"{sandbox.path}/{route}", {"command": ["true"]})
        assert list(refusal(answer, 409, "conflict").items()) == [
            ("reason", "sandbox_not_running"),
            ("state", "paused"),
            ("wake", f"POST {sandbox.path}:wake"),
        ]
    assert sandbox.act("resume")["state"] == "succeeded"
    assert sandbox.sh("echo ok") == "ok\n"


def test_set_timeout_moves_the_deadline(api, make_sandbox):
    sandbox = make_sandbox(idle_timeout="1h")
    path = f"{sandbox.path}:set_timeout"
    refusal(api.post(path, {}), 400, "invalid_request")
    answer = api.post(path, {"timeout": "2d"}).expect(200)
    info = sandbox.info()
    assert answer["idle_timeout"] == info["idle_timeout"] == "172800s"
    lifetime = datetime.fromisoformat(answer["expires_at"]) - datetime.fromisoformat(
        info["created_at"]
    )
    assert lifetime.days == 2
    api.post(path, {"timeout": "1s"}).expect(200)
    wait_until(lambda: api.get(sandbox.path).status == 404, "the sandbox to expire")


def test_an_operation_has_events(api):
    accepted = api.post("/v1/sandboxes", {"template": "base"}, headers={"Prefer": "wait=0"})
    with Sandbox(api, accepted.expect(202)["sandbox_id"]):
        path = f"/v1/operations/{accepted.json['operation_id']}/events"
        events = list(api.events(path))
    assert [(event.id, event.type) for event in events] == [
        ("1", "operation.created"),
        ("2", "operation.claimed"),
        ("3", "operation.completed"),
    ]
    assert list(api.events(path, headers={"Last-Event-ID": "2"})) == events[2:]
    items = [conforms(event.data, "OperationEvent") for event in events]
    assert list(pages(api, path, limit=2)) == [items[:2], items[2:]]


def test_nodes_templates_and_stats(api, shared_sandbox):
    info = shared_sandbox.info()
    assert [conforms(node, "Node")["name"] for node in api.nodes()] == [info["node"]]
    base = conforms(api.get("/v1/templates/base").expect(200), "Template")
    assert base in api.get("/v1/templates").json["data"]
    assert [variant["content_hash"] for variant in base["variants"]] == [info["template_digest"]]
    refusal(api.get("/v1/templates/absent"), 404, "not_found")
    stats = conforms(api.get(f"{shared_sandbox.path}/stats").expect(200), "Stats")
    assert 0 < stats["memory_current"] < stats["memory_max"] <= 512 * 1024 * 1024


@pytest.mark.timeout(600)
def test_twenty_clients_get_their_own_output_and_leave_the_host_clean(make_cluster):
    cluster = make_cluster("--memory-mib", "16384", pool=0)
    api = cluster.api
    # The first sandbox also makes what a node keeps for good. Its own files go a little later.
    with api.create() as first:
        pass
    wait_until(lambda: not any(first.id in path for path in cluster.host_state().files))
    before = cluster.host_state()

    def client(number):
        # It does not wait for the create: the command does.
        body = {"template": "base", "env": {"WHO": f"client-{number}"}}
        with Sandbox(api, api.post("/v1/sandboxes", body).expect(202)["sandbox_id"]) as sandbox:
            script = "echo $WHO >> /tmp/who; yes $WHO | head -n 20000; cat /tmp/who"
            return output_of(sandbox.command(["sh", "-c", script]))

    with ThreadPoolExecutor(20) as pool:
        for number, output in enumerate(pool.map(client, range(20))):
            assert output == f"client-{number}\n".encode() * 20001
    assert api.get("/v1/sandboxes").json["data"] == []
    with suppress(TimeoutError):
        wait_until(lambda: cluster.host_state() == before, timeout=30)
    assert cluster.host_state() == before
