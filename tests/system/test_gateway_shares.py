"""What jobs, logs and builds take of a gateway, and what they leave in Redis."""

import hashlib
import json
import shutil
import uuid

from harness import wait_until
from native import new_key, refusal

WAIT = {"Prefer": "wait"}


def test_all_that_follows_or_downloads_takes_one_of_the_tenants_streams(make_cluster):
    api = make_cluster("--streams-per-tenant", "1", pool=0).api
    job = {"command": ["sh", "-c", "echo out > made"], "artifacts": ["made"]}
    accepted = api.post("/v1/jobs", job, headers=WAIT | new_key()).expect(202)
    path = f"/v1/jobs/{accepted['job_id']}"
    with api.events("/v1/events"):
        assert api.get(f"{path}?output=false").expect(200)["state"] == "succeeded"
        for wanted in [
            path,
            f"{path}/events",
            f"{path}/artifacts/made",
            f"/v1/operations/op_{uuid.uuid4()}/events",
        ]:
            refusal(api.get(wanted, headers={"Accept": "text/event-stream"}), 429, "rate_limited")
        api.get(f"/sandboxes/metrics?sandbox_ids={uuid.uuid4().hex}").expect(429)
    wait_until(lambda: api.get(f"{path}/artifacts/made").body == b"out\n")
    artifact = api.request("HEAD", f"{path}/artifacts/made")
    assert (artifact.headers["content-length"], artifact.headers["cache-control"]) == (
        "4",
        "no-store",
    )
    audit = api.get("/v1/audit").expect(200)["data"]
    assert {entry["made_id"] for entry in audit if entry["path"] == "/v1/jobs"} == {
        accepted["job_id"]
    }


def test_a_job_whose_output_cannot_be_read_is_accepted_all_the_same(cluster, api):
    job, headers = {"command": ["echo", "out"]}, WAIT | new_key()
    job_id = api.post("/v1/jobs", job, headers=headers).expect(202)["job_id"]
    shutil.rmtree(cluster.data_dir / "blobs/jobs" / job_id)
    # An error would free the key, and the second of these would run the job again.
    for _ in range(2):
        assert api.post("/v1/jobs", job, headers=headers).expect(202) == {"job_id": job_id}


def test_redis_cannot_confirm_a_guess_at_a_registrys_password(cluster, api):
    def fingerprints():
        keys = cluster.redis("KEYS", "warren:idempotency:*").decode().split()
        return {cluster.redis("HGET", key, "fingerprint").strip().decode() for key in keys}

    def submit(**fields):
        """The digest that anyone can make of this request."""
        body = {"name": f"guessed-{uuid.uuid4().hex}", "template": "base", **fields}
        build = api.post("/v1/builds", body, headers=new_key()).expect(202)
        api.post(f"/v1/builds/{build['id']}:cancel")
        guess = "/v1/builds " + json.dumps(body, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(guess.encode()).hexdigest()

    plain, secret = submit(), submit(registries=[{"username": "u", "password": "hunter2"}])
    assert fingerprints() & {plain, secret} == {plain}
