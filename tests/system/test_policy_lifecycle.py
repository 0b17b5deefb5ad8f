"""Policies and secrets at work: real guests, and origins that say what reached them."""

import base64
import json

import pytest

from cli_tools import started, succeed
from harness import Cluster, Sandbox, wait_until
from policy_tools import (
    allowing,
    files_that_hold,
    new_key,
    new_tenant,
    put_secret,
    sending,
    set_policy,
)

CURL = "curl -s -o /dev/null -m 60 -w '%{http_code}\\n'"
KEYED = allowing(
    "api.test", network_credential_rules=[sending("api.test/v1", secret="key", prefix="Bearer ")]
)


@pytest.fixture(scope="module")
def sites(internet):
    return {name: internet.site(name) for name in ("api.test", "a.pkg.test", "b.pkg.test")}


@pytest.fixture(scope="module")
def cluster(internet, sites, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("policies"), env=internet.env) as private:
        yield private


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.api


@pytest.fixture
def member(api):
    return new_tenant(api)[1]


def reached(sandbox, *urls):
    """Those of the URLs that answer it. Each may begin with flags of curl."""
    statuses = sandbox.sh("".join(f"{CURL} {url}; " for url in urls) + "true").split()
    return [url for url, status in zip(urls, statuses, strict=True) if status == "200"]


@pytest.fixture
def sent(sites):
    """sent(sandbox): the authorization with which its request arrives, or else its status."""

    def ask(sandbox, path="/v1/x"):
        status = sandbox.sh(f"{CURL} https://api.test{path}; true").strip()
        return (
            sites["api.test"].requests[-1].headers["authorization"] if status == "200" else status
        )

    return ask


def succeeds(sandbox, action, body=None):
    operation = sandbox.api.finish(sandbox.api.post(f"{sandbox.path}{action}", body or {}))
    assert operation["state"] == "succeeded", operation
    return operation["result"]


API, A, B = "http://api.test", "http://a.pkg.test", "http://b.pkg.test"


def test_spaces_order_and_each_form_of_rule(member, sites):
    address = sites["a.pkg.test"].address
    bare, post, deep = f"http://{address}", f"-d x {API}/v1/x", f"{API}/v1/x"
    urls = [API, A, B, bare, post, deep]
    cases = [
        (allowing({"domain": "API.test."}), [API, post, deep]),
        ({"egress": {"allow": ["*.pkg.test"], "deny": ["b.pkg.test"]}}, [A]),
        ({"egress": {"allow": ["*.pkg.test"], "deny": [{"ip": address}]}}, [B]),
        ({"egress": {"allow": [f"{address}/32:80"], "deny": ["a.pkg.test"]}}, [bare]),
        (allowing(address, "1.1.1.1"), [A, bare]),
        ({"egress": {"allow": ["*"], "deny": ["api.test"]}}, [A, B, bare]),
        ({"egress": {"default_action": "allow", "deny": ["POST *"]}}, [API, A, B, bare, deep]),
        (allowing("GET http://api.test/v1", "https://a.pkg.test", "b.pkg.test:79-81"), [B, deep]),
        (None, []),
    ]
    with member.create() as sandbox:
        assert reached(sandbox, API, bare) == []
        for policy, expected in cases:
            set_policy(sandbox, policy)
            assert reached(sandbox, *urls) == expected, policy


def test_rotation_and_deletion_are_in_force_when_answered(cluster, member, sent):
    put_secret(member, "key", "the-first-value")
    with member.create(network_policy=KEYED) as sandbox:
        assert sent(sandbox) == "Bearer the-first-value"
        assert sent(sandbox, "/v10") is None
        put_secret(member, "key", "the-second-value")
        assert sent(sandbox) == "Bearer the-second-value"
        put_secret(member, "key", "the-third-value", hosts=["elsewhere.test"])
        assert sent(sandbox) == "403"
        succeeds(sandbox, ":pause")
        put_secret(member, "key", "the-fourth-value", hosts=["api.test"])
        assert member.get(f"{sandbox.path}/egress-log").expect(200)["data"] != []
        succeeds(sandbox, ":resume")
        assert sent(sandbox) == "Bearer the-fourth-value"
        member.delete("/v1/secrets/key").expect(200)
        assert sent(sandbox) == "403"
    assert files_that_hold(cluster, "-value") == []


@pytest.mark.slow
def test_a_reference_and_a_name_are_the_tenants_own(api, member, sent):
    put_secret(member, "key", "the-members-value")
    put_secret(new_tenant(api)[1], "key", "a-strangers-value")
    reference = member.post("/v1/credential-references", {"secret_name": "key"}).expect(201)
    rule = sending({"exact_host": "api.test", "port": 443, "path_prefix": "/v1"}, **reference)
    rule |= {"rule_id": "r", "supported_http_methods": ["GET"]}
    policy = allowing(
        {"domain": "api.test"}, tls_interception="on", network_credential_rules=[rule]
    )
    with member.create(network_policy=policy) as sandbox:
        assert sent(sandbox) == "the-members-value"
        put_secret(member, "key", "the-rotated-value")
        assert sent(sandbox) == "the-rotated-value"


def test_they_follow_suspend_fork_rollback_and_snapshots(member, sent):
    put_secret(member, "key", "the-first-value")
    with member.create(network_policy=allowing("a.pkg.test")) as sandbox:
        succeeds(sandbox, ":checkpoint")
        succeeds(sandbox, ":suspend")
        set_policy(sandbox, KEYED)
        put_secret(member, "key", "the-second-value")
        snapshot = succeeds(sandbox, "/snapshots")["snapshot_id"]
        succeeds(sandbox, ":wake")
        assert (sent(sandbox), reached(sandbox, A)) == ("Bearer the-second-value", [])

        [child] = succeeds(sandbox, ":fork")["results"]
        with Sandbox(member, child["sandbox_id"]) as fork:
            put_secret(member, "key", "the-third-value")
            assert sent(fork) == "Bearer the-third-value"

        succeeds(sandbox, ":rollback")
        assert (sent(sandbox), reached(sandbox, A)) == ("Bearer the-third-value", [])
    with member.create(template=snapshot) as heir:
        assert sent(heir) == "Bearer the-third-value"
    with member.create(template=snapshot, network_policy=allowing("b.pkg.test")) as other:
        assert reached(other, API, B) == [B]


@pytest.mark.parametrize("allowed", [[], ["api.test"]], ids=["nothing", "one name"])
def test_no_other_lookup_leaves_the_host_before_or_after_a_wake(member, internet, allowed):
    def assert_resolves_only_what_is_allowed(sandbox):
        for options in ("", "use-vc"):  # UDP, and TCP
            found = sandbox.sh(
                f"for name in other.test api.test; do RES_OPTIONS={options} "
                "getent ahostsv4 $name > /dev/null && echo $name; done; true"
            )
            assert found.split() == allowed

    internet.host("other.test")
    with member.create(network_policy=allowing(*allowed)) as sandbox:
        assert_resolves_only_what_is_allowed(sandbox)
        succeeds(sandbox, ":suspend")
        succeeds(sandbox, ":wake")
        assert_resolves_only_what_is_allowed(sandbox)
        log = member.get(f"{sandbox.path}/egress-log").expect(200)["data"]
    assert [entry["verdict"] for entry in log if entry["name"] == "other.test"] == ["denied"] * 4
    assert "other.test" not in internet.queried


def test_a_job_has_them_and_keeps_its_log(cluster, sites):
    succeed(cluster, "secret", "set", "for-jobs", "--host", "api.test", input=b"the-jobs-value\n")
    script = f'{CURL} https://api.test/job; {CURL} {A}; echo "$KEY"'
    flags = ["--json", "--secret", "for-jobs,header=x-api-key,env=KEY"]
    job_id = json.loads(succeed(cluster, "job", "submit", *flags, "sh", "-c", script))["job_id"]
    job = cluster.api.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=120"}).expect(200)
    output = base64.b64decode(job["result"]["stdout_base64"]).split()
    assert output == [b"200", b"000", b"set-outside-the-sandbox"]
    assert sites["api.test"].requests[-1].headers["x-api-key"] == "the-jobs-value"
    assert "GET /job" in succeed(cluster, "egress-log", job_id)
    refusals = succeed(cluster, "egress-log", "--denied", job_id)
    assert "a.pkg.test" in refusals
    assert "GET /job" not in refusals


def test_the_log_in_pages_and_followed(cluster, api):
    sandbox = api.create(network_policy=allowing({"domain": "api.test", "rule_id": "ours"}))
    path = f"{sandbox.path}/egress-log"
    with started(cluster, "egress-log", "-f", "--json", sandbox.id) as follower:
        with sandbox:
            assert reached(sandbox, f"{API}/page", A) == [f"{API}/page"]
            entries = api.get(path).expect(200)["data"]
            first = api.get(f"{path}?limit=1").expect(200)
            rest = api.get(f"{path}?cursor={first['next_cursor']}").expect(200)
            assert first["data"] + rest["data"] == entries
            assert [json.loads(follower.stdout.readline()) for _ in entries] == entries
        assert follower.wait(60) == 0
    [request] = [entry for entry in entries if entry["protocol"] == "http"]
    expected = {"name": "api.test", "request": "GET /page", "verdict": "allowed", "rule": "ours"}
    assert request.items() >= expected.items()
    assert ("a.pkg.test", "denied") in {(entry["name"], entry["verdict"]) for entry in entries}


def test_profiles_add_to_a_policy(cluster, member):
    succeed(cluster, "profile", "set", "usual", "--allow", "*.pkg.test", "--default")
    succeed(cluster, "profile", "set", "extra", "--allow", "api.test")
    assert "*.pkg.test" in succeed(cluster, "profile", "ls")
    headers = {"X-Space-Egress-Profiles": "+extra -usual", "Prefer": "wait"}
    made = member.post("/v1/sandboxes", {"template": "base"}, headers=headers).expect(202)
    with Sandbox(member, made["sandbox_id"]) as chosen, member.create() as plain:
        assert reached(chosen, API, A) == [API]
        assert reached(plain, API, A) == [A]
        set_policy(plain, {"egress": {"deny": ["a.pkg.test"]}, "profiles": ["extra"]})
        assert reached(plain, API, A, B) == [API, B]
        succeed(cluster, "profile", "rm", "usual")
        succeed(cluster, "profile", "set", "extra", "--allow", "a.pkg.test")
        assert reached(plain, API, A, B) == []
        assert reached(chosen, API, A) == [A]


def test_ceilings_bind_what_a_tenant_or_a_key_touches(cluster, api):
    tenant, free, _ = new_tenant(api)
    bound, key_id = new_key(api, tenant)
    succeed(cluster, "ceiling", "set", "--key", key_id, "--allow", "*", "--deny", "a.pkg.test")
    everything = {"egress": {"default_action": "allow"}}
    with free.create(network_policy=everything) as sandbox:
        succeed(cluster, "ceiling", "set", "--tenant", tenant, "--allow", "*.pkg.test")
        assert reached(sandbox, API, A, B) == [A, B]
        succeed(cluster, "ceiling", "rm", "--tenant", tenant)

        [child] = succeeds(Sandbox(bound, sandbox.id), ":fork")["results"]
        with Sandbox(free, child["sandbox_id"]) as fork:
            assert reached(fork, API, A) == [API]
        assert reached(sandbox, API, A) == [API, A]

        set_policy(sandbox, everything, bound)
        api.delete(f"/v1/keys/{key_id}").expect(200)
        set_policy(sandbox, everything, free)
        assert reached(sandbox, API, A) == [API]
        succeed(cluster, "ceiling", "rm", "--key", key_id)
        assert reached(sandbox, A) == [A]


@pytest.mark.slow
def test_secrets_come_back_after_restarts(cluster, member, sent):
    put_secret(member, "key", "the-first-value")
    with member.create(network_policy=KEYED) as sandbox:
        cluster.kill("worker-1")
        wait_until(lambda: sent(sandbox) == "Bearer the-first-value", "the broker to send it again")
        cluster.kill("broker")
        put_secret(member, "key", "the-second-value")
        assert sent(sandbox) == "Bearer the-second-value"
        cluster.kill("worker-1", wait=False)
        put_secret(member, "key", "the-third-value")
        assert sent(sandbox) == "Bearer the-third-value"


@pytest.mark.slow
def test_another_secrets_key_opens_nothing(make_cluster, internet, sites):
    cluster = make_cluster(env=internet.env)
    put_secret(cluster.api, "key", "the-first-value")
    cluster.api.create(network_policy=KEYED).delete()
    cluster.stop()
    (cluster.data_dir / "secrets-key").unlink()
    api = cluster.start().api
    refused = api.post("/v1/sandboxes", {"template": "base", "network_policy": KEYED})
    assert "another --secrets-key" in refused.expect(412)["message"]
    put_secret(api, "key", "the-second-value")
    with api.create(network_policy=KEYED) as sandbox:
        assert reached(sandbox, "https://api.test/v1") != []
    assert sites["api.test"].requests[-1].headers["authorization"] == "Bearer the-second-value"


@pytest.mark.slow
def test_without_a_secrets_key_only_secrets_are_refused(make_cluster, internet, sites):
    cluster = make_cluster("--secrets-key", "none", env=internet.env)
    refused = cluster.api.request("PUT", "/v1/secrets/key", {"value": "a value"})
    assert "--secrets-key" in refused.expect(412)["message"]
    rules = {"api.test": [{"transform": {"headers": {"A": "a value"}}}]}
    cluster.api.post("/sandboxes", {"templateID": "base", "network": {"rules": rules}}).expect(412)
    with cluster.api.create(network_policy=allowing("api.test/v1")) as sandbox:
        cluster.kill("broker")
        set_policy(sandbox, allowing("api.test/v2"))
        urls = ["https://api.test/v1", "https://api.test/v2"]
        assert reached(sandbox, *urls) == urls[1:]
