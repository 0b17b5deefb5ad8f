"""Jobs. A killed VMM costs one an attempt, and never its result."""

import base64
import json

from harness import output_of, wait_until

from ..client import PATIENCE_SECONDS
from ..turn import Turn, encoded
from ..world import WEBHOOK_HOST


def run_job(turn: Turn) -> None:
    data = turn.some_bytes(100_000)
    code = turn.chance.choice([0, 0, 3])
    body = {
        "name": turn.name,
        "command": ["sh", "-c", f"cat in; cp in out; sleep 0.5; exit {code}"],
        "files": [{"path": "in", "data_base64": encoded(data)}],
        "artifacts": ["out"],
        "max_attempts": 20,
        "webhook": f"http://{turn.world.sites[WEBHOOK_HOST].address}/{turn.name}",
    }
    job_id = turn.client.once("POST", "/v1/jobs", body).expect(202)["job_id"]
    path = f"/v1/jobs/{job_id}"
    events = turn.client.follow(f"{path}/events", "job")
    last_attempt = max(place for place, event in enumerate(events) if event.type == "attempt")
    assert output_of(events[last_attempt:]) == data

    job = turn.client.get(path)
    state = "succeeded" if code == 0 else "failed"
    assert (job["state"], job["result"]["exit_code"]) == (state, code), job
    assert base64.b64decode(job["result"]["stdout_base64"]) == data
    assert turn.client.request("GET", f"{path}/artifacts/out").body == data
    assert [each["id"] for each in turn.client.get(f"/v1/jobs?name={turn.name}")["data"]] == [
        job_id
    ]

    hooks = turn.world.sites[WEBHOOK_HOST].requests
    delivered = wait_until(
        lambda: [json.loads(hook.body) for hook in hooks if hook.path == f"/{turn.name}"],
        f"the webhook of {job_id}",
        PATIENCE_SECONDS,
    )
    assert {(hook["job_id"], hook["state"]) for hook in delivered} == {(job_id, state)}


def cancel_batch(turn: Turn) -> None:
    body = {"jobs": 2 * [{"command": ["sleep", "1000"], "max_attempts": 20}]}
    batch = turn.client.once("POST", "/v1/jobs:batch", body).expect(202)
    if turn.chance.random() < 0.5:
        turn.client.wait_for(f"/v1/jobs/{batch['job_ids'][0]}", lambda job: job["attempts"])
    for job_id in batch["job_ids"]:
        job = turn.client.request("POST", f"/v1/jobs/{job_id}:cancel").expect(200)
        assert job["state"] == "canceled", job
    counts = turn.client.get(f"/v1/job-batches/{batch['batch_id']}")
    assert (counts["total"], counts["canceled"]) == (2, 2), counts
