"""Policies and secrets, as they are given."""

import json

from policy_tools import allowing, put_secret, sending

from .table import KIB, assert_refusal, counted, edge, tried

DOCUMENT = "api-gateway/network/document.c"


def with_policy(rig, policy):
    path = f"{rig.box.path}/network-policy"
    before = rig.api.get(path).headers["ETag"]
    change = {"network_policy": {"mode": "set", "policy": policy}}
    answer = rig.api.request("PATCH", rig.box.path, change)
    if answer.status == 202:
        assert rig.api.finish(answer)["state"] == "succeeded"
    assert (rig.api.get(path).headers["ETag"] != before) == (answer.status == 202)
    return answer


@tried("A policy", "POLICY_JSON_MAX")
def policy_size(rig, limit):
    def of_size(size):
        rule = "a.test/" + "p" * (2 * KIB - 10)
        return with_policy(rig, allowing(*[rule] * (size // (len(json.dumps(rule)) + 1))))

    for size in (limit + 4 * KIB, 10 * limit):
        assert_refusal(of_size(size), 400, limit)
    of_size(limit - 4 * KIB).expect(202)


@edge("Rules in `allow`, and in `deny`", f"{DOCUMENT}:LIST_MAX", 400)
def rule_count(rig, count):
    lists = {kind: [f"{kind}{n}.test" for n in range(count)] for kind in ("allow", "deny")}
    return with_policy(rig, {"egress": lists})


@edge("Ports or ranges in a rule", "EGRESS_PORTS_MAX", 400)
def ports(rig, count):
    return with_policy(rig, allowing({"domain": "a.test", "ports": list(range(1, count + 1))}))


@edge("Methods in a rule", "EGRESS_METHODS_MAX", 400)
def methods(rig, count):
    names = [chr(65 + n // 26) + chr(65 + n % 26) for n in range(count)]
    return with_policy(rig, allowing({"domain": "a.test", "methods": names}))


@edge("A rule's path", "EGRESS_PATH_MAX", 400)
def path(rig, size):
    return with_policy(rig, allowing({"domain": "a.test", "path_prefix": "/".ljust(size, "p")}))


def with_credentials(rig, rules, secrets=("limit",)):
    for name in secrets:
        put_secret(rig.api, name, "a value")
        rig.cleanup.callback(rig.api.delete, f"/v1/secrets/{name}")
    return with_policy(rig, allowing("*.a.test", network_credential_rules=rules))


@edge("Credential rules", "EGRESS_CREDENTIALS_MAX", 400)
def credential_rules(rig, count):
    return with_credentials(rig, [sending(f"h{n}.a.test", secret="limit") for n in range(count)])


@edge("Headers in a credential rule", "EGRESS_HEADERS_MAX", 400)
def credential_headers(rig, count):
    headers = [{"header_name": f"x-{n}", "secret": "limit"} for n in range(count)]
    rule = {"destination": "h.a.test", "credential_header_bindings": headers}
    return with_credentials(rig, [rule])


@edge("Secrets that a policy uses", "POLICY_SECRETS_MAX", 400, slow=True, far=2)
def used_secrets(rig, count):
    names = [f"limit{n}" for n in range(count)]
    rules = [sending(f"{name}.a.test", secret=name) for name in names]
    return with_credentials(rig, rules, names)


def with_secret(rig, **fields):
    answer = rig.tenant.post("/v1/secrets", {"name": "a", "value": "v", **fields})
    stored = rig.tenant.get("/v1/secrets").expect(200)["data"]
    assert len(stored) == (answer.status == 201)
    for field in {"name", "hosts"} & set(fields) if stored else ():
        assert stored[0][field] == fields[field]
    return answer


@edge("A secret's name", "ID_MAX", 400)
def secret_name(rig, size):
    return with_secret(rig, name="n" * size)


@edge("A secret's value", "EGRESS_SECRET_MAX", 400)
def secret_value(rig, size):
    return with_secret(rig, value="v" * size)


@edge("Hosts that a secret is bound to", "EGRESS_SECRET_HOSTS_MAX", 400)
def secret_hosts(rig, count):
    return with_secret(rig, hosts=[f"h{n}.test" for n in range(count)])


@counted("A cluster's profiles", "PROFILES_MAX", 429)
def profiles(rig, index):
    return rig.private.request("PUT", f"/v1/egress-profiles/p{index}", {"allow": ["a.test"]})
