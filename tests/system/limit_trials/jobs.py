"""Jobs and their queue."""

import base64

from harness import wait_until
from harness.api import WAIT

from .rig import padded
from .table import KIB, MIB, SECOND, SETTING, assert_refusal, edge, elsewhere, split, tried, untried

SPEC = "api-gateway/jobs/spec.c"
SUBMIT = "api-gateway/jobs/submit.c"
TRUE = {"command": ["true"]}


def checked(rig, jobs, size=0):
    body = {"jobs": jobs, "validate_only": True}
    return rig.tenant.post("/v1/jobs:batch", data=padded(body, size))


def queue_of(rig):
    """The client of a private cluster whose one host is full, so that jobs only wait."""
    api = rig.start("--max-sandboxes=1").api
    api.create()
    return api


def run(rig, **job):
    """The answer to a job that must succeed if it is accepted, and the job."""
    answer = rig.tenant.post("/v1/jobs", job, headers=WAIT)
    if answer.status != 202:
        assert rig.tenant.get("/v1/jobs").expect(200)["data"] == []
        return answer, None
    assert answer.json["job"]["state"] == "succeeded", answer.json
    return answer, answer.json["job"]


def counts(rig, script, expected, **job):
    answer, ended = run(rig, command=["sh", "-c", script], **job)
    assert ended is None or int(base64.b64decode(ended["result"]["stdout_base64"])) == expected
    return answer


@tried("Jobs in a batch", "JOBS_PER_BATCH_MAX", slow=True)
def batch_count(rig, limit):
    api = queue_of(rig)
    for count in (limit + 1, 10 * limit):
        assert_refusal(api.post("/v1/jobs:batch", {"jobs": [TRUE] * count}), 400, limit)
    assert len(set(api.post("/v1/jobs:batch", {"jobs": [TRUE] * limit}).json["job_ids"])) == limit
    assert api.get("/v1/job-queue").expect(200)["queued"] == limit


@edge("The body of a job or a batch", f"{SUBMIT}:BODY_MAX", 413, slow=True, far=4)
def body_size(rig, size):
    return checked(rig, [TRUE], size)


@tried("A batch without its files", f"{SUBMIT}:SPECS_MAX", slow=True)
def specs_size(rig, limit):
    api = queue_of(rig)
    job = {"command": ["echo", "x" * (100 * KIB)]}
    count = limit // (101 * KIB)
    assert_refusal(api.post("/v1/jobs:batch", {"jobs": [job] * 2 * count}), 413, limit)
    last = api.post("/v1/jobs:batch", {"jobs": [job] * count}).expect(202)["job_ids"][-1]
    assert api.get(f"/v1/jobs/{last}").expect(200)["command"] == job["command"]
    assert api.get("/v1/job-queue").expect(200)["queued"] == count


@edge("A job's files", "JOB_FILES_MAX", 400, slow=True)
def file_count(rig, count):
    return counts(rig, "cat in/* | wc -c", count, files={f"in/{n}": "x" for n in range(count)})


@tried("A job's files in all", "JOB_INPUT_MAX", slow=True)
def files_size(rig, limit):
    def send(size):
        files = {f"in/{n}": "x" * each for n, each in enumerate(split(size, MIB))}
        return counts(rig, "cat in/* | wc -c", size, files=files)

    for size in (limit + 1, limit * 3 // 2):
        assert_refusal(send(size), 413, limit)
    send(limit).expect(202)


@edge("A job's `timeout`", f"{SPEC}:TIMEOUT_MAX_DAYS", 400, step=SECOND)
def timeout(rig, time):
    return checked(rig, [{**TRUE, "timeout": f"{time // SECOND}s"}])


@edge("A job's `priority`, either way from 0", f"{SPEC}:PRIORITY_MAX", 400)
def priority(rig, value):
    answer = checked(rig, [{**TRUE, "priority": value}])
    assert checked(rig, [{**TRUE, "priority": -value}]).status == answer.status
    return answer


@edge("A job's `max_attempts`", f"{SPEC}:ATTEMPTS_MAX", 400)
def attempts(rig, count):
    return checked(rig, [{**TRUE, "max_attempts": count}])


@edge("A webhook's URL", "WEBHOOK_URL_MAX", 400)
def webhook_url(rig, size):
    return checked(rig, [{**TRUE, "webhook": "https://hook.test/".ljust(size, "x")}])


untried(
    "Tries of a webhook, of 10 s each, over half a day",
    "broker/jobs/webhooks.c:TRIES_MAX",
    "it would take half a day",
)


@tried("A job's artifacts", "JOB_ARTIFACTS_MAX", slow=True)
def artifact_count(rig, limit):
    script = f"seq {limit + 100} | xargs touch"
    job = {"command": ["sh", "-c", script], "cwd": "/dev/shm", "artifacts": ["*"]}
    path = f"/v1/jobs/{rig.tenant.post('/v1/jobs', job).expect(202)['job_id']}"
    result = wait_until(lambda: rig.tenant.get(path).json.get("result"), timeout=800, interval=1)
    assert "too many artifacts" in result["artifact_problem"]
    assert len(rig.tenant.get(f"{path}/artifacts").expect(200)["data"]) == limit


for row in ("A job's artifacts in all", "A job's output"):
    elsewhere(row, SETTING, "system/test_jobs.py::test_large_results_go_to_s3_within_limits")
elsewhere("A tenant's queued jobs", SETTING, "system/test_jobs.py::test_order_bound_and_webhooks")


@tried(
    "Kinds of those, by priority, template, size and labels",
    "broker/jobs/requests.c:LANES_PER_TENANT_MAX",
    slow=True,
)
def lanes(rig, limit):
    api = queue_of(rig)

    def submit(numbers):
        jobs = [
            {**TRUE, "priority": n % 1000, "resources": {"memory_mib": 256 + n // 1000}}
            for n in numbers
        ]
        return api.post("/v1/jobs:batch", {"jobs": jobs})

    assert_refusal(submit(range(2 * limit)), 429, limit)
    submit(range(limit)).expect(202)
    assert_refusal(submit([limit]), 429, limit)
    submit([0]).expect(202)


elsewhere(
    "How long a finished job is kept",
    SETTING,
    "system/test_jobs.py::test_results_expire_with_their_blobs",
)
elsewhere(
    "Jobs that may overtake one that waits for room",
    "broker/rules/queue.h:QUEUE_OVERTAKES_MAX",
    "system/test_jobs_waiting.py::test_small_jobs_overtake_a_large_one_only_so_often",
)
elsewhere(
    "A tenant's webhooks under way, of 256 in all",
    "broker/jobs/webhooks.c:TENANT_DELIVERIES_AT_ONCE",
    "system/test_webhook_fairness.py::test_a_backlog_of_slow_webhooks_is_its_tenants_alone",
)
