"""One tenant can neither see nor touch another's things.

The routes come from schemas/openapi.yaml, so a new one is tried by itself. If it has a new kind of
id or a new required field, a test fails until `belongings` or VALUES has one.
"""

import json
import re
import secrets
import uuid
from dataclasses import dataclass

import pytest

from harness import Api, Sandbox, wait_until
from native import Socket, document, make_command, pages, token_header

METHODS = ("get", "put", "post", "patch", "delete")
PLACEHOLDER = re.compile(r"\{(\w+)\}")
UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
SECRET = "the owner's secret"
PORT = 8000

# These are the cluster's, and test_tenants.py tries the roles on them.
SHARED_ROUTES = ("/v1/nodes", "/v1/templates", "/v1/tenants", "/v1/egress-profiles")
# These go by names that each tenant has for itself, which test_templates.py tries.
SHARED_ROUTES += ("/v1/uploads",)

# For required fields, and for the parts of a path that are no ids.
VALUES = {
    "code": "1",
    "command": ["rm", "/tmp/secret"],
    "context_id": "any",
    "data_base64": "",
    "entries": [{"path": "/tmp/secret", "data_base64": ""}],
    "length": 100,
    "new_path": "/tmp/moved",
    "old_path": "/tmp/secret",
    "path": "/tmp/secret",
    "port": PORT,
    "rest": "index.html",
    "signal": 9,
    "timeout": "1s",
    "value": "a stranger's value",
}

E2B_ROUTES = [
    ("GET", "/sandboxes/{}"),
    ("GET", "/sandboxes/{}/logs"),
    ("GET", "/v2/sandboxes/{}/logs"),
    ("GET", "/sandboxes/{}/metrics"),
    ("POST", "/sandboxes/{}/connect"),
    ("POST", "/v2/sandboxes/{}/connect"),
    ("POST", "/sandboxes/{}/pause"),
    ("POST", "/sandboxes/{}/resume"),
    ("POST", "/sandboxes/{}/fork"),
    ("POST", "/sandboxes/{}/snapshots"),
    ("POST", "/sandboxes/{}/refreshes"),
    ("POST", "/sandboxes/{}/timeout"),
    ("PUT", "/sandboxes/{}/network"),
    ("DELETE", "/sandboxes/{}"),
]


def resolve(node):
    if "$ref" not in node:
        return node
    _, section, kind, name = node["$ref"].split("/")
    return document()[section][kind][name]


def fields_to_send(schema):
    """Those that it requires, and any other that VALUES has."""
    bases = [*schema.get("allOf", []), *([resolve(schema)] if "$ref" in schema else [])]
    known = VALUES.keys() & schema.get("properties", {}).keys()
    return known.union(schema.get("required", []), *map(fields_to_send, bases))


@dataclass(frozen=True)
class Route:
    method: str
    path: str

    def __str__(self):
        return f"{self.method.upper()} {self.path}"

    @property
    def operation(self):
        return document()["paths"][self.path][self.method]

    @property
    def id_names(self):
        return [name for name in PLACEHOLDER.findall(self.path) if name not in VALUES]

    @property
    def takes_token(self):
        return {"attachToken": []} in self.operation.get("security", [])

    def call(self, api, ids, headers=None):
        """With a valid body, so that only the ids can be at fault."""
        values = {**VALUES, **ids}
        listed = [self.operation, document()["paths"][self.path]]
        parameters = [resolve(one) for part in listed for one in part.get("parameters", [])]
        names = [one["name"] for one in parameters if one["in"] == "query" and one.get("required")]
        query = "&".join(f"{name}={values[name]}" for name in names)
        path = self.path.format(**values) + (f"?{query}" if query else "")
        content = resolve(self.operation.get("requestBody", {})).get("content", {})
        body = None
        if "application/json" in content:
            fields = fields_to_send(content["application/json"]["schema"])
            body = {name: values[name] for name in fields}
        return api.request(self.method.upper(), path, body, headers=headers)


ROUTES = [
    Route(method, path)
    for path, item in document()["paths"].items()
    for method in METHODS
    if method in item and path.startswith("/v1/") and not path.startswith(SHARED_ROUTES)
]
KEY_ROUTES = [route for route in ROUTES if route.id_names and not route.takes_token]
# Only operators change a ceiling, whoever's it is: test_policy_api.py tries the roles.
KEY_ROUTES = [one for one in KEY_ROUTES if one.method == "get" or "-ceiling" not in one.path]
TOKEN_ROUTES = [route for route in ROUTES if route.takes_token and "/attach" not in route.path]
LISTS = [route for route in ROUTES if route.method == "get" and "{" not in route.path]


@dataclass(frozen=True)
class Tenant:
    name: str
    api: Api
    sandbox: Sandbox
    session: dict
    ids: dict

    @property
    def label(self):
        """Its sandbox's id, as E2B writes it."""
        return uuid.UUID(self.sandbox.id.removeprefix("sbx_")).hex

    def state(self):
        """All that a stranger might change."""
        parts = ["ports", "processes/{process_id}", "sessions/{session_id}"]
        parts += ["files/content?path=/tmp/secret"]
        paths = [f"{self.sandbox.path}/{part.format(**self.ids)}" for part in parts]
        answers = [
            self.api.get(path)
            for path in [*paths, "/v1/events", "/v1/keys", "/v1/jobs", "/v1/builds", "/v1/secrets"]
        ]
        assert {answer.status for answer in answers} == {200}
        self.api.get(f"/v1/snapshots/{self.ids['snapshot_id']}").expect(200)
        return [self.sandbox.info()["state"], *(answer.body for answer in answers)]


def is_quiet(api):
    """Its jobs have finished, and their sandboxes are gone."""
    unfinished = api.get("/v1/jobs?state=queued,running").expect(200)["data"]
    sandboxes = api.get("/v1/sandboxes?include_jobs=true").expect(200)["data"]
    return not unfinished and not any(sandbox["job_id"] for sandbox in sandboxes)


def belongings(operator):
    """A new tenant, with one thing of each kind."""
    name = f"t-{secrets.token_hex(4)}"
    operator.request("PUT", f"/v1/tenants/{name}", {}).expect(200)
    key = operator.post("/v1/keys", {"tenant": name, "role": "admin"}).expect(201)
    api = Api(operator.url, key["secret"])
    sandbox = api.create(metadata={"team": "same"}, name="same")
    sandbox.sh(f'echo "{SECRET}" > /tmp/secret')
    api.post(f"{sandbox.path}/ports/{PORT}/open", {}).expect(200)
    with sandbox.command(["sh", "-c", "echo started; exec sleep 3600"]) as events:
        events.until("stdout")
    processes = api.get(f"{sandbox.path}/processes").expect(200)["data"]
    session = make_command(sandbox, "true")
    ids = {
        "key_id": key["id"],
        "sandbox_id": sandbox.id,
        "operation_id": sandbox.act("wake")["id"],
        "session_id": session["session_id"],
        "process_id": next(one["process_id"] for one in processes if one["state"] == "running"),
    }
    asked = api.post("/v3/templates", {"name": "same"}).expect(202)
    ids["build_id"] = f"bld_{asked['buildID']}"
    ids["secret"] = api.post("/v1/secrets", {"name": "same", "value": SECRET}).expect(201)["id"]
    reference = api.post("/v1/credential-references", {"secret_name": "same"}).expect(201)
    ids["reference_id"] = reference["credential_reference_id"]
    taken = api.finish(api.post(f"{sandbox.path}/snapshots", {}))
    ids["snapshot_id"] = taken["result"]["snapshot_id"]
    job = {"command": ["touch", "secret"], "artifacts": ["secret"], "metadata": {"team": "same"}}
    batch = api.post("/v1/jobs:batch", {"jobs": [job, job]}).expect(202)
    ids |= {"batch_id": batch["batch_id"], "job_id": batch["job_ids"][0]}
    wait_until(lambda: is_quiet(api), "the jobs")
    return Tenant(name, api, sandbox, session, ids)


@pytest.fixture(scope="module")
def owner(api):
    tenant = belongings(api)
    with tenant.sandbox:
        yield tenant


@pytest.fixture(scope="module")
def stranger(api):
    tenant = belongings(api)
    with tenant.sandbox:
        yield tenant


@pytest.fixture(autouse=True)
def _owner_is_untouched(owner):
    before = owner.state()
    yield
    assert owner.state() == before


def made_up(real_id):
    """An id of the same form, of a thing that does not exist."""
    return real_id[:-8] + secrets.token_hex(4)


def expect_as_if_absent(real, absent, status=404):
    """The two answers may differ in nothing but the ids that they quote."""
    assert real.status == status, real
    assert (absent.status, sorted(absent.headers)) == (real.status, sorted(real.headers))
    assert UUID.sub("ID", absent.body.decode()) == UUID.sub("ID", real.body.decode())


def test_the_routes_were_found():
    assert len(KEY_ROUTES) > 40
    assert len(TOKEN_ROUTES) > 2
    assert {"GET /v1/sandboxes", "GET /v1/jobs"} <= set(map(str, LISTS))


@pytest.mark.parametrize("route", KEY_ROUTES, ids=str)
def test_another_tenants_id_is_as_good_as_none(api, owner, stranger, route):
    absent = {name: made_up(owner.ids[name]) for name in route.id_names}
    # An operator manages every key, but is a stranger to all else.
    for caller in [stranger.api] if route.id_names == ["key_id"] else [stranger.api, api]:
        answer = route.call(caller, owner.ids)
        status = 400 if b"not supported" in answer.body else 404
        expect_as_if_absent(answer, route.call(caller, absent), status)

    # Nor does a sandbox of one's own lead to another's session or process.
    for inner in route.id_names[1:]:
        answers = [
            route.call(stranger.api, {**stranger.ids, inner: ids[inner]})
            for ids in (owner.ids, absent)
        ]
        expect_as_if_absent(*answers)


@pytest.mark.parametrize("route", TOKEN_ROUTES, ids=str)
def test_a_session_opens_to_no_other_key_or_token(owner, stranger, route):
    absent = {name: made_up(owner.ids[name]) for name in route.id_names}
    expect_as_if_absent(*(route.call(stranger.api, ids) for ids in (owner.ids, absent)), 400)
    # SPACE's contract has 403 here, which tells one who already has the id that the session exists.
    refused = route.call(stranger.api, owner.ids, token_header(stranger.session))
    assert refused.status == 403
    assert not UUID.search(refused.body.decode())


def test_a_socket_opens_to_no_other_token(owner, stranger):
    forged = {"attach": {**stranger.session["attach"], "url": owner.session["attach"]["url"]}}
    with Socket(stranger.api, forged) as socket:
        assert "another session" in socket.receive()["message"]
        assert socket.receive() == {"type": "closed", "reason": "error"}


@pytest.mark.parametrize(("method", "path"), E2B_ROUTES)
def test_e2b_knows_no_sandbox_of_another_tenant(owner, stranger, method, path):
    def call(label):
        body = {"timeout": 1} if method == "POST" else None
        headers = {"Authorization": None, "X-API-Key": stranger.api.key}
        return stranger.api.request(method, path.format(label), body, headers=headers)

    expect_as_if_absent(call(owner.label), call(made_up(owner.label)))


def test_envd_takes_only_the_sandboxs_own_token(owner, stranger):
    def read_secret(tenant):
        key = {"Authorization": None, "X-API-Key": tenant.api.key}
        info = tenant.api.get(f"/sandboxes/{tenant.label}", headers=key).expect(200)
        headers = {
            "X-API-Key": tenant.api.key,
            "X-Access-Token": info["envdAccessToken"],
            "E2b-Sandbox-Id": owner.label,
            "E2b-Sandbox-Port": "49983",
        }
        return tenant.api.get("/files?path=/tmp/secret", headers=headers)

    assert read_secret(owner).body.decode() == f"{SECRET}\n"
    assert read_secret(stranger).status == 401


def test_no_list_names_another_tenants_things(owner, stranger):
    paths = [route.path for route in LISTS]
    paths += [f"{path}?{name}={value}" for path in paths for name, value in owner.ids.items()]
    paths += [f"{route.path}?tenant={owner.name}" for route in LISTS]
    paths += [f"/v1/jobs?batch={owner.ids['batch_id']}", "/v1/sandboxes?include_jobs=true"]
    paths += ["/v1/tenants", "/v1/sandboxes?metadata.team=same", "/v1/sandboxes?name=same"]
    paths += ["/sandboxes", "/v2/sandboxes", "/v2/sandboxes?metadata=team%3Dsame"]
    paths += [f"/sandboxes/metrics?sandbox_ids={owner.label},{stranger.label}"]

    def seen_by(tenant):
        answers = [tenant.api.get(path, headers={"X-API-Key": tenant.api.key}) for path in paths]
        text = "".join(answer.body.decode() for answer in answers if answer.status == 200)
        return {mark for mark in (owner.name, owner.label, *owner.ids.values()) if mark in text}

    assert seen_by(owner) >= {owner.name, owner.label, owner.sandbox.id, owner.ids["job_id"]}
    assert seen_by(stranger) == set()


def test_another_tenants_cursor_shows_nothing_of_theirs(owner, stranger):
    cursor = owner.api.get("/v1/jobs?limit=1").expect(200)["next_cursor"]
    answer = stranger.api.get(f"/v1/jobs?limit=1&cursor={cursor}")
    listed = [job["id"] for page in pages(owner.api, "/v1/jobs") for job in page]
    assert cursor is not None
    assert answer.status in (200, 400)
    assert not any(job_id in json.dumps(answer.json) for job_id in listed)


@pytest.mark.parametrize(
    ("path", "body", "made"),
    [
        ("/v1/sandboxes", {"template": "base"}, "sandbox_id"),
        ("/v1/jobs", {"template": "base", "command": ["true"]}, "job_id"),
        ("/v1/keys", {}, "id"),
    ],
)
def test_an_idempotency_key_belongs_to_one_tenant(api, stranger, path, body, made):
    once = {"Idempotency-Key": secrets.token_hex(8), "Prefer": "wait"}
    first, second, repeat = (
        caller.post(path, body, headers=once).json[made] for caller in (api, stranger.api, api)
    )
    assert first == repeat != second
    if made != "job_id":
        assert api.delete(f"{path}/{first}").status in (200, 202)
        assert stranger.api.delete(f"{path}/{second}").status in (200, 202)


def test_the_owners_idempotency_key_replays_nothing_to_a_stranger(owner, stranger):
    once = {"Idempotency-Key": secrets.token_hex(8)}
    path = f"{owner.sandbox.path}:wake"
    owner.api.finish(owner.api.post(path, headers=once))
    assert stranger.api.post(path, headers=once).status == 404


def test_each_tenant_has_its_own_webhook_secret(owner, stranger):
    secrets_seen = [one.api.get("/v1/webhook-secret").expect(200) for one in (owner, stranger)]
    assert secrets_seen[0] != secrets_seen[1]
