"""The job queue, through the API, on real VMs."""

import base64
import hashlib
import hmac
import json
import os
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Api, output_of, wait_until

UNFINISHED = ("queued", "running")
AWAIT_GO = "while [ ! -e /tmp/go ]; do sleep 0.1; done"


def sh(script, **fields):
    return {"command": ["sh", "-c", script], **fields}


def submit(api, job):
    return api.post("/v1/jobs", job).expect(202)["job_id"]


def read(api, job_id):
    return api.get(f"/v1/jobs/{job_id}").expect(200)


def finished(api, job_id):
    def ended():
        job = api.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=10"}).expect(200)
        return job["state"] not in UNFINISHED and job

    return wait_until(ended, f"{job_id} to finish")


def run(api, job):
    return finished(api, submit(api, job))


def stdout(job):
    return base64.b64decode(job["result"]["stdout_base64"])


def let_go(api, job_id):
    path = f"/v1/sandboxes/{read(api, job_id)['sandbox_id']}/files/content?path=/tmp/go"
    wait_until(lambda: api.request("PUT", path, data=b"").status < 300, "the guest to answer")


def first_output(api, job_id):
    with api.events(f"/v1/jobs/{job_id}/events") as events:
        return events.until("stdout")[-1]


def job_sandboxes(api):
    listed = api.get("/v1/sandboxes?include_jobs=true").expect(200)["data"]
    return [sandbox for sandbox in listed if sandbox["job_id"]]


@contextmanager
def receiver(statuses):
    """A webhook receiver on this namespace's loopback, which answers with each status in turn."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(statuses[min(len(received), len(statuses)) - 1])
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, received
        server.shutdown()


def delivery(api, job_id):
    def settled():
        webhook = read(api, job_id)["webhook"]
        return webhook["state"] != "pending" and webhook

    return wait_until(settled, "the webhook to be settled")


def test_a_job_gets_its_files_and_leaves_its_results(api):
    files = [
        {"path": "bin/run", "text": "#!/bin/sh\necho $WHO; echo oops >&2", "mode": "755"},
        {"path": "in.bin", "data_base64": base64.b64encode(bytes(range(256))).decode()},
    ]
    script = "bin/run; mkdir -p out/deep; cp in.bin 'out/deep/a b.bin'; : > out/empty; touch no"
    job = run(api, sh(script, files=files, env={"WHO": "me"}, cwd="work/", artifacts=["out/**"]))
    assert (job["state"], job["attempts"], job["error"]) == ("succeeded", 1, None)
    assert stdout(job) == b"me\n"
    assert base64.b64decode(job["result"]["stderr_base64"]) == b"oops\n"

    path = f"/v1/jobs/{job['id']}/artifacts"
    assert api.get(path).expect(200)["data"] == [
        {"path": "out/deep/a b.bin", "size": 256},
        {"path": "out/empty", "size": 0},
    ]
    assert api.get(f"{path}/out/deep/a%20b.bin").body == bytes(range(256))
    assert api.get(f"{path}/out/deep/a%20b.bin", headers={"Range": "bytes=2-3"}).body == b"\2\3"
    assert api.get(f"{path}/out/empty").expect(200) is None
    api.get(f"{path}/no").expect(404)
    wait_until(lambda: not job_sandboxes(api), "the sandbox to be deleted")

    again = finished(api, api.post(f"/v1/jobs/{job['id']}:retry").expect(202)["job_id"])
    assert (again["retry_of"], stdout(again)) == (job["id"], b"me\n")


def test_failures_are_retried_only_if_asked(api):
    jobs = [
        sh("exit 3"),
        sh("exit 3", retry_on_failure=True, max_attempts=2),
        sh("sleep 100", timeout="1s"),
        {"command": ["no-such-program"]},
    ]
    batch = api.post("/v1/jobs:batch", {"jobs": jobs}).expect(202)
    once, twice, slow, missing = (finished(api, job_id) for job_id in batch["job_ids"])
    assert (once["state"], once["attempts"], once["result"]["exit_code"]) == ("failed", 1, 3)
    assert (twice["state"], twice["attempts"]) == ("failed", 2)
    assert slow["result"]["status"] == "timed_out"
    assert (missing["attempts"], missing["result"]) == (1, None)
    assert "no-such-program" in missing["error"]["message"]

    counts = api.get(f"/v1/job-batches/{batch['batch_id']}").expect(200)
    assert (counts["total"], counts["failed"], counts["finished"]) == (4, 4, True)
    query = f"/v1/jobs?batch={batch['batch_id']}&state=failed&limit=3"
    first = api.get(query).expect(200)
    second = api.get(f"{query}&cursor={first['next_cursor']}").expect(200)
    assert [job["id"] for job in first["data"] + second["data"]] == batch["job_ids"][::-1]
    assert second["next_cursor"] is None


def test_output_resumes_from_the_guest_into_the_store(api):
    job_id = submit(api, sh(f"echo one; {AWAIT_GO}; seq 20000"))
    first = first_output(api, job_id)
    assert first.output == b"one\n"
    sandbox_id = read(api, job_id)["sandbox_id"]
    assert sandbox_id not in api.get("/v1/sandboxes").body.decode()
    assert sandbox_id in [sandbox["id"] for sandbox in job_sandboxes(api)]
    path = f"/v1/jobs/{job_id}/events"
    assert output_of(api.events(f"{path}?follow=false")) == b"one\n"

    live = api.events(path, headers={"Last-Event-ID": first.id})
    let_go(api, job_id)
    rest = "".join(f"{n}\n" for n in range(1, 20001)).encode()
    events = list(live)
    assert output_of(events) == rest
    assert events[-1].data["job"]["state"] == "succeeded"
    stored = api.events(path, headers={"Last-Event-ID": str(int(first.id) + 5)})
    assert output_of(stored) == rest[5:]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"comand": []}, "did you mean 'command'"),
        ({"template": "absent"}, "no template"),
        ({"node_labels": {"gpu": "yes"}}, "labels"),
        ({"priority": 1.5}, "priority"),
        ({"artifacts": ["/etc/*"]}, "below the job's cwd"),
        ({"webhook": "file:///etc/passwd"}, "http"),
        ({"files": [{"path": "a"}]}, "text or data_base64"),
        ({"network_policy": {"egres": {}}}, "egres"),
    ],
)
def test_one_bad_job_refuses_its_batch(api, fields, cause):
    jobs = [sh("true", metadata={"test": "refused"}), sh("true", **fields)]
    answer = api.post("/v1/jobs:batch", {"jobs": jobs})
    assert answer.status in (400, 404)
    assert answer.json["message"].startswith("jobs[1]: ")
    assert cause in answer.json["message"]
    assert api.get("/v1/jobs?metadata.test=refused").expect(200)["data"] == []


def test_a_webhook_does_not_reach_loopback(api):
    with receiver([200]) as (port, received):
        job_id = submit(api, sh("true", webhook=f"http://localhost:{port}/"))
        api.post(f"/v1/jobs/{job_id}:cancel").expect(200)
        webhook = delivery(api, job_id)
    assert (webhook["state"], webhook["tries"], received) == ("failed", 1, [])
    assert "loopback" in webhook["problem"]


def test_another_tenant_sees_nothing(api):
    batch = api.post("/v1/jobs:batch", {"jobs": [sh("true")]}).expect(202)
    api.request("PUT", "/v1/tenants/job-stranger", {})
    key = api.post("/v1/keys", {"tenant": "job-stranger", "role": "member"}).json["secret"]
    stranger = Api(api.url, key)
    path = f"/v1/jobs/{batch['job_ids'][0]}"
    for suffix in ("", "/events", "/artifacts", "/artifacts/a"):
        stranger.get(path + suffix).expect(404)
    for verb in (":cancel", ":retry"):
        stranger.post(path + verb).expect(404)
    stranger.get(f"/v1/job-batches/{batch['batch_id']}").expect(404)
    stranger.get("/v1/job-queue").expect(403)
    assert stranger.get(f"/v1/jobs?batch={batch['batch_id']}").expect(200)["data"] == []
    assert finished(api, batch["job_ids"][0])["state"] == "succeeded"


def test_order_bound_and_webhooks(make_cluster):
    flags = ["--job-share=1", "--job-queue-max=3", "--webhook-allow=127.0.0.1"]
    cluster = make_cluster(*flags, "--max-sandboxes=8")
    api = cluster.api
    blocker = submit(api, sh("echo up; sleep 1000"))
    first_output(api, blocker)
    with receiver([500, 307, 204]) as (port, received):
        hooked = sh("true", priority=5, webhook=f"http://127.0.0.1:{port}/", metadata={"n": 1})
        body = {"jobs": [sh("true"), hooked, sh("true", priority=-1)]}
        key = {"Idempotency-Key": "once"}
        batch = api.post("/v1/jobs:batch", body, headers=key).expect(202)
        assert api.post("/v1/jobs:batch", body, headers=key).expect(202) == batch
        full = api.post("/v1/jobs", sh("true"))
        assert (full.status, full.headers["Retry-After"]) == (429, "1")
        cluster.kill("broker")
        depth = api.get("/v1/job-queue").expect(200)
        assert (depth["queued"], depth["running"]) == (3, 1)

        plain, urgent, dropped = batch["job_ids"]
        for job_id in (dropped, blocker):
            assert api.post(f"/v1/jobs/{job_id}:cancel").expect(200)["state"] == "canceled"
        assert finished(api, urgent)["finished_at"] <= finished(api, plain)["started_at"]
        assert read(api, dropped)["attempts"] == 0
        assert delivery(api, urgent)["tries"] == len(received) == 3

    headers, payload = received[-1]
    signature = dict(part.split("=") for part in headers["Warren-Signature"].split(","))
    secret = api.get("/v1/webhook-secret").expect(200)["secret"].encode()
    signed = signature["t"].encode() + b"." + payload
    assert signature["v1"] == hmac.new(secret, signed, hashlib.sha256).hexdigest()
    event = json.loads(payload)
    assert (event["job_id"], event["state"], event["metadata"]) == (urgent, "succeeded", {"n": 1})


def test_an_attempt_outlives_daemons_but_not_its_vm(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    script = f"cat note; echo changed > note; {AWAIT_GO}; cat note"
    job_id = submit(api, sh(script, files={"note": "first\n"}))
    first_output(api, job_id)
    (vmm,) = cluster.vmms()
    os.kill(vmm, signal.SIGKILL)
    wait_until(lambda: read(api, job_id)["attempts"] == 2, "a second attempt")
    first_output(api, job_id)
    cluster.kill("worker-1")
    cluster.kill("broker")
    let_go(api, job_id)
    job = finished(api, job_id)
    assert (job["state"], job["attempts"], stdout(job)) == ("succeeded", 2, b"first\nchanged\n")
    spools = cluster.data_dir / "workers/worker-1/jobs"
    wait_until(lambda: not cluster.vmms() and not any(spools.iterdir()), "all to be cleaned up")
    assert not job_sandboxes(api)


def test_results_expire_with_their_blobs(make_cluster):
    cluster = make_cluster("--job-retention=1s")
    job = sh("cat a", files={"a": "text"})
    job_id = cluster.api.post("/v1/jobs:batch", {"jobs": [job]}).expect(202)["job_ids"][0]
    blobs = cluster.data_dir / "blobs/jobs" / job_id
    assert blobs.exists()
    wait_until(lambda: cluster.api.get(f"/v1/jobs/{job_id}").status == 404, "the job to expire")
    wait_until(lambda: not blobs.exists(), "its blobs to go")
    wait_until(lambda: not cluster.redis("KEYS", "warren:*job*").strip(), "its keys to go")


def test_large_results_go_to_s3_within_limits(make_cluster, s3):
    limits = ["--job-output-mib=1", "--job-artifacts-mib=20"]
    api = make_cluster(*limits, env=s3.settings("jobs")).api
    script = "cat a; yes | head -c 2000000; truncate -s 17M big; cat a >> big; truncate -s 9M extra"
    job = run(api, sh(script, files={"a": "end"}, artifacts=["big", "extra"]))
    assert job["state"] == "succeeded", job
    assert job["result"]["output_truncated"]
    assert stdout(job) == (b"end" + b"y\n" * 2**19)[: 2**20]
    assert "extra: the job's artifacts would be too large" in job["result"]["artifact_problem"]
    assert api.get(f"/v1/jobs/{job['id']}/artifacts/big").body == bytes(17 * 2**20) + b"end"
