"""Policy documents, as the API and the CLI take and show them. No packet is sent here."""

import json

import pytest

from cli_tools import fail, succeed
from policy_tools import allowing, files_that_hold, new_tenant, put_secret, sending, set_policy

UUID = "00000000-0000-4000-8000-000000000000"


def with_credential(rule, **fields):
    return {"network_credential_rules": [rule], **fields}


REFUSED = [
    ([], "must be an object"),
    ({"egres": {}}, "did you mean 'egress'"),
    ({"version": "v2"}, "v1"),
    ({"egress": {"alow": []}}, "did you mean 'allow'"),
    ({"egress": {"default_action": "block"}}, "allow or deny"),
    ({"egress": {"allow": "a.test"}}, "must be an array"),
    ({"tls_interception": False}, "must be a string"),
    ({"tls_interception": "maybe"}, "auto, on or off"),
    ({"limits": {"connections": 0}}, "limits.connections"),
    ({"limits": {"bandwidth": 1}}, "bandwidth"),
    ({"profiles": ["missing"]}, "no profile `missing`"),
    ({"upstream_proxy": {"address": "user:hunter2@proxy.test:1"}}, "HOST:PORT"),
    ({"upstream_proxy": {"address": "proxy.test:1", "password": "hunter2"}}, "needs a username"),
    (allowing("a.test", ""), "egress.allow[1]"),
    (allowing(":443"), "names no host"),
    (allowing(7), "must be an object"),
    (allowing({}), "just one of"),
    (allowing({"domain": ""}), "domain must be like"),
    (allowing({"domain": "*"}), "domain must be like"),
    (allowing({"domain": "*.a.test"}), "domain must be like"),
    (allowing({"ip": "a.test"}), "ip must be like"),
    (allowing({"domain": "a.test", "ip": "192.0.2.1"}), "just one of"),
    (allowing({"domain": "a.test", "protocol": "udp"}), "protocol"),
    (allowing({"domain": "a.test", "ports": []}), "ports is empty"),
    (allowing({"domain": "a.test", "methods": []}), "methods is empty"),
    (allowing({"domain": "a.test", "port": 65536}), "65536"),
    (allowing({"domain": "a.test", "rule_id": "a\nb"}), "rule_id holds a control"),
    (allowing("a.test:90-80"), "90-80"),
    (allowing("a.*.test"), "a.*.test"),
    (allowing("192.0.2.0/33"), "192.0.2.0/33"),
    (allowing("a.test b.test"), "not an HTTP method"),
    (allowing("a.test/x/../y"), "egress.allow[0]"),
    (allowing("a.test\0.b.test"), "NUL"),
    (allowing(*[f"h{n}.test" for n in range(1001)]), "more than 1000"),
    (allowing("GET a.test", tls_interception="off"), "interception off"),
    (allowing("a.test/v1", tls_interception_exemptions=["a.test"]), "exempt"),
    (with_credential(sending("a.test")), "either secret or"),
    (with_credential(sending("a.test", secret="missing")), "no secret `missing`"),
    (with_credential(sending("a.test", credential_reference_id=UUID)), UUID),
    (with_credential(sending("b.test", secret="bound")), "bound to other hosts"),
    (with_credential(sending("192.0.2.1", secret="bound")), "name or a wildcard"),
    (with_credential(sending("TRACE a.test", secret="bound")), "TRACE"),
    (with_credential(sending("a.test", "Host", secret="bound")), "cannot be set"),
    (with_credential(sending("a.test", secret="bound", prefix="a\r\nb: ")), "control character"),
    (with_credential(sending("a.test", value="hunter2")), "no field 'value'"),
    (with_credential(sending("a.test", secret="bound"), tls_interception="off"), "off"),
]


@pytest.fixture(scope="module")
def member(api):
    _, client, _ = new_tenant(api)
    put_secret(client, "bound", "a value", hosts=["a.test"])
    return client


@pytest.mark.parametrize(("policy", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_policy_is_refused_with_its_cause(member, policy, cause):
    body = {"template": "base", "network_policy": policy}
    for path, extra in (("/v1/sandboxes", {}), ("/v1/jobs", {"command": ["true"]})):
        message = member.post(path, {**body, **extra}).expect(400)["message"]
        assert cause in message
        assert "hunter2" not in message
    assert member.get("/v1/sandboxes?include_jobs=true").expect(200)["data"] == []


@pytest.mark.parametrize("header", ["pypi", "+", "+Upper", "+missing"])
def test_a_bad_choice_of_profiles_is_refused(member, header):
    headers = {"X-Space-Egress-Profiles": header}
    member.post("/v1/sandboxes", {"template": "base"}, headers=headers).expect(400)


def test_reading_and_replacing(cluster, sandbox):
    api, path = sandbox.api, f"{sandbox.path}/network-policy"
    api.get(path).expect(404)
    spaces = {
        "version": "v1",
        "egress": {
            "default_action": "deny",
            "allow": [{"domain": "a.test"}, {"wildcard_domain": "*.b.test"}, {"ip": "192.0.2.1"}],
            "deny": [{"cidr": "198.51.100.0/24"}],
        },
        "tls_interception": "off",
        "network_credential_rules": [],
        "tls_interception_exemptions": [],
    }
    set_policy(sandbox, spaces)
    first = api.get(path)
    assert first.expect(200) == spaces
    known = {"If-None-Match": first.headers["ETag"]}
    api.get(path, headers=known).expect(304)

    for bad in (spaces, {"mode": "set"}, {"mode": "merge", "policy": {}}):
        assert "mode" in api.request("PATCH", sandbox.path, {"network_policy": bad}).json["message"]
    api.finish(api.request("PATCH", sandbox.path, {"metadata": {"a": "b"}}))
    api.get(path, headers=known).expect(304)

    proxy = {"address": "proxy.test:1080", "username": "me"}
    set_policy(sandbox, {"upstream_proxy": {**proxy, "password": "a proxy's password"}})
    assert api.get(path, headers=known).expect(200)["upstream_proxy"] == proxy
    assert files_that_hold(cluster, "a proxy's password") == []

    set_policy(sandbox, None)
    api.get(path).expect(404)


def test_only_operators_set_profiles_and_ceilings(api):
    tenant, admin, key_id = new_tenant(api, "admin")
    _, stranger, _ = new_tenant(api, "admin")
    ceilings = [f"/v1/tenants/{tenant}/network-ceiling", f"/v1/keys/{key_id}/network-ceiling"]
    for path in [*ceilings, f"/v1/egress-profiles/{tenant}"]:
        admin.get(path).expect(404)
        admin.request("PUT", path, {}).expect(403)
        api.request("PUT", path, {"network_credential_rules": []}).expect(400)
        stored = api.request("PUT", path, {}).expect(200)
        assert admin.get(path).expect(200) == stored
        assert stranger.get(path).status == (404 if path in ceilings else 200)
        admin.delete(path).expect(403)
        assert admin.post("/v1/keys", {}).status == (403 if key_id in path else 201)
        api.delete(path).expect(200)
        api.delete(path).expect(404)
    api.request("PUT", "/v1/tenants/nobody/network-ceiling", {}).expect(404)
    api.request("PUT", "/v1/keys/key_nobody/network-ceiling", {}).expect(404)


def test_flags_add_to_a_policys_file(cluster, shared_sandbox, tmp_path):
    file = tmp_path / "policy.json"
    file.write_bytes(json.dumps(allowing("a.test"), indent=2).encode("utf-16"))
    succeed(cluster, "secret", "set", "flagged", "--host", "a.test", input=b"a value\n")
    flags = ["--allow", "b.test, 192.0.2.0/24:5432", "--allow", "GET,HEAD c.test/v1"]
    flags += ["--deny", "x.b.test", "--no-inspect", "b.test", "--secret", "flagged,header=x-key"]
    succeed(cluster, "policy", "set", shared_sandbox.id, "--policy", file, *flags)
    shown = succeed(cluster, "policy", "show", shared_sandbox.id)
    assert json.loads(shown) == {
        "version": "v1",
        "egress": {
            "default_action": "deny",
            "allow": ["a.test", "b.test", "192.0.2.0/24:5432", "GET,HEAD c.test/v1"],
            "deny": ["x.b.test"],
        },
        "tls_interception": "auto",
        "tls_interception_exemptions": ["b.test"],
        "network_credential_rules": [sending("a.test", "x-key", secret="flagged")],
    }
    succeed(cluster, "policy", "set", shared_sandbox.id, "--policy", "-", input=shown.encode())
    assert succeed(cluster, "policy", "show", shared_sandbox.id) == shown
    succeed(cluster, "secret", "rm", "flagged")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"[]", "one JSON object"),
        (b'{\n"egress": {},\n}', "line 3"),
        (b"egress:\n  allow: []", "not JSON"),
        (b'{"egress": {}, "egress": {}}', "duplicate"),
        (b'{"profiles": ["caf\xe9"]}', "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cluster, content, cause):
    assert cause in fail(cluster, "create", "--policy", "-", input=content)
