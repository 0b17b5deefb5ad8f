"""The gateway against openapi.yaml, from which schemathesis makes requests, valid and not."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from native import conforms, make_command
from policy_tools import allowing, new_key, new_tenant, put_secret
from sleepers import succeed
from template_tools import build, tiny_archive, upload

SEED = "20240"
EXAMPLES = os.environ.get("TEST_OPENAPI_EXAMPLES", "10")
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
    "valid_input_is_not_refused",
]
# The coverage phase tries each bound of each field, and takes minutes to make up long lists of
# a policy's rules. These routes have only the other two phases.
CONFIG = """
[[operations]]
include-operation-id = [
    "createSandbox", "updateSandbox", "submitJob", "submitJobs", "createBuild",
    "putEgressProfile", "putTenantCeiling", "putKeyCeiling",
]
phases.coverage.enabled = false
"""


def asleep(api):
    sandbox = api.create()
    succeed(sandbox, ":suspend")
    return sandbox


def make_subjects(api, webhook):
    """One of each kind of thing, by the name of its parameter or its collection."""
    digest = upload(api, tiny_archive())
    build(api, "tiny", archive=digest, resources={"memory_mib": 256})
    job = {"command": ["sh", "-c", "echo out | tee kept"], "artifacts": ["kept"]}
    batch = api.post("/v1/jobs:batch", {"jobs": [job]}).expect(202)
    api.get(f"/v1/job-batches/{batch['batch_id']}", headers={"Prefer": "wait"}).expect(200)
    sleeper, doomed = asleep(api), asleep(api)
    running = api.create(network_policy=allowing())
    with running.command(["echo", "out"]) as events:
        process = events.until("closed")[0].data["command"]["process_id"]
    api.request("PUT", "/v1/tenants/other", {}).expect(200)
    reference = {"secret_name": put_secret(api, "known", "a value")["name"]}
    return {
        "sandbox_id": running.id,
        "asleep": sleeper.id,
        "doomed": doomed.id,
        "snapshot_id": succeed(sleeper, "/snapshots")["snapshot_id"],
        "operation_id": running.act("wake")["id"],
        "process_id": process,
        "session_id": make_command(running, "true")["session_id"],
        "templates": "tiny",
        "tag": "latest",
        "upload_digest": digest,
        "build_id": api.get("/v1/builds").expect(200)["data"][0]["id"],
        "job_id": batch["job_ids"][0],
        "batch_id": batch["batch_id"],
        "path": "kept",
        "nodes": api.nodes()[0]["name"],
        "tenants": "other",
        "key_id": new_key(api, "other")[1],
        "secret": "known",
        "reference_id": api.post("/v1/credential-references", reference).expect(201)[
            "credential_reference_id"
        ],
        "webhook": webhook,
    }


def test_a_whole_number_may_be_written_as_a_real(api):
    def validated(**fields):
        body = {"jobs": [{"command": ["true"], **fields}], "validate_only": True}
        return api.post("/v1/jobs:batch", body).status

    rule = {"domain": "a.test", "ports": [443.0]}
    assert validated(priority=-7.0, resources={"vcpu": 1.0}, network_policy=allowing(rule)) == 200
    assert validated(priority=7.5) == validated(max_attempts=1e300) == 400


def test_a_null_field_of_a_policy_is_not_shown(api):
    tenant = new_tenant(api)[0]
    rule = {"domain": "a.test", "port": None}
    ceiling = {"egress": {"allow": [rule], "deny": None}, "tls_interception": None, "limits": None}
    shown = api.request("PUT", f"/v1/tenants/{tenant}/network-ceiling", ceiling).expect(200)
    assert conforms(shown, "NetworkCeiling") == {
        "version": "v1",
        "egress": {"default_action": "deny", "allow": [{"domain": "a.test"}], "deny": []},
        "tls_interception": "auto",
    }
    profile = f"/v1/egress-profiles/{tenant}"
    assert api.request("PUT", profile, {"allow": None}).expect(200)["allow"] == []
    api.delete(profile).expect(200)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_the_gateway_keeps_to_its_description(make_cluster, tmp_path):
    cluster = make_cluster("--webhook-allow", "127.0.0.1", pool=0)
    api = cluster.api
    subjects = make_subjects(api, webhook=f"{api.url}/health")
    # With the quota full, creates, jobs and builds are checked and taken, but start no VM.
    tenant = api.get("/v1/keys/current").expect(200)["tenant"]
    api.request("PUT", f"/v1/tenants/{tenant}", {"limits": {"sandboxes": 1}}).expect(200)

    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {api.key}", "--checks", ",".join(CHECKS)]
    command += ["--seed", SEED, "--max-examples", EXAMPLES, "--generation-database", "none"]
    command += ["--phases", "examples,coverage,fuzzing", "--continue-on-failure", "--no-shrink"]
    command += ["--request-timeout", "120", "--suppress-health-check", "all", "--warnings", "off"]
    env = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parent),
        "SCHEMATHESIS_HOOKS": "openapi_hooks",
        "TEST_SUBJECTS": json.dumps(subjects),
    }
    assert subprocess.run(command, env=env, cwd=tmp_path).returncode == 0
