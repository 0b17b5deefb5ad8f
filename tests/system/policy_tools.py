"""What the tests of policies and secrets share."""

import secrets

from harness import Api


def new_tenant(operator, role="member"):
    """Its name, a client with a key of it, and that key's id."""
    name = f"t-{secrets.token_hex(4)}"
    operator.request("PUT", f"/v1/tenants/{name}", {}).expect(200)
    return (name, *new_key(operator, name, role))


def new_key(operator, tenant, role="member"):
    key = operator.post("/v1/keys", {"tenant": tenant, "role": role}).expect(201)
    return Api(operator.url, key["secret"]), key["id"]


def allowing(*rules, **fields):
    return {"egress": {"allow": list(rules)}, **fields}


def sending(host, header="authorization", **binding):
    """A credential rule."""
    return {"destination": host, "credential_header_bindings": [{"header_name": header, **binding}]}


def set_policy(sandbox, policy, api=None):
    """Asserts that the first answer already says that it is in force."""
    change = {"mode": "inherit_template_default"}
    if policy is not None:
        change = {"mode": "set", "policy": policy}
    answer = (api or sandbox.api).request("PATCH", sandbox.path, {"network_policy": change})
    assert answer.expect(202)["operation"]["state"] == "succeeded", answer


def put_secret(api, name, value, **fields):
    return api.request("PUT", f"/v1/secrets/{name}", {"value": value, **fields}).expect(200)


def files_that_hold(cluster, text):
    """Redis's append-only file has all that was ever written to it, and the logs are here too."""
    folders = [cluster.data_dir / name for name in ("redis", "logs")]
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert any("appendonly" in path.name for path in paths)
    return [path for path in paths if text.encode() in path.read_bytes()]
