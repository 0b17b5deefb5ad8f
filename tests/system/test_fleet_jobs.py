"""Jobs on several hosts, while each part of the cluster dies in turn."""

import base64
import hashlib
import json
import os
import signal
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Api, wait_until
from harness.cluster import LASTING_KEYS
from harness.fleet import HUB
from harness.host import files_under, vmms_using
from test_fleet_redis import REPLICA_PORT, start_with_sentinel

JOBS = 200
HOOK_PORT = 9000
SUBMITTERS = 3

# Each run draws a lot, which shows whether a result's parts come from one and the same attempt.
WORK = """
read lot < /proc/sys/kernel/random/uuid
sha256sum < input
echo $lot >&2
echo $NUMBER $lot > artifact
exit $((NUMBER % 7 == 6))
"""
AWAIT_CUE = "touch /tmp/waiting; until [ -e /tmp/cue ]; do sleep 0.2; done"


def input_of(number):
    return f"the input of job {number}\n" * 100


def job_number(number, held=False, **fields):
    return {
        "command": ["sh", "-c", (AWAIT_CUE if held else "") + WORK],
        "env": {"NUMBER": str(number)},
        "files": [{"path": "input", "text": input_of(number)}],
        "artifacts": ["artifact"],
        "max_attempts": 10,
        **fields,
    }


class Client:
    """Behaves as the docs ask: after a dropped connection or a 5xx, it tries another gateway."""

    def __init__(self, *apis):
        self.apis = apis
        self.numbers = {}  # of the jobs that were acknowledged, by id

    def call(self, method, path, body=None, **options):
        def answered():
            for api in self.apis:
                with suppress(OSError, HTTPException):
                    if (answer := api.request(method, path, body, **options)).status < 500:
                        return answer
            return None

        return wait_until(answered, f"an answer to {method} {path}")

    def submit(self, number, **options):
        once = {"Idempotency-Key": f"job-{number}"}
        answer = self.call("POST", "/v1/jobs", job_number(number, **options), headers=once)
        job_id = answer.expect(202)["job_id"]
        self.numbers[job_id] = number
        return job_id

    def job(self, job_id):
        return self.call("GET", f"/v1/jobs/{job_id}").expect(200)

    def finished(self, job_id):
        def ended():
            job = self.job(job_id)
            return job["finished_at"] and job

        return wait_until(ended, f"job {self.numbers[job_id]} to finish", interval=0.2)

    def waiting(self, job_id, attempt=1):
        """A held job, once that attempt waits for its cue."""

        def waits():
            job = self.job(job_id)
            assert job["finished_at"] is None, job
            if job["state"] != "running" or job["attempts"] < attempt:
                return None
            path = f"/v1/sandboxes/{job['sandbox_id']}/files/content?path=/tmp/waiting"
            return self.call("GET", path).status == 200 and job

        return wait_until(waits, f"attempt {attempt} of {job_id}", interval=0.2)

    def cue(self, job):
        path = f"/v1/sandboxes/{job['sandbox_id']}/files/content?path=/tmp/cue"
        self.call("PUT", path, data=b"")

    def expect_right_result(self, job_id):
        job, number = self.finished(job_id), self.numbers[job_id]
        result = job["result"]
        assert result is not None, job
        wanted = ("failed", 1) if number % 7 == 6 else ("succeeded", 0)
        assert (job["state"], result["exit_code"]) == wanted, job
        digest = hashlib.sha256(input_of(number).encode()).hexdigest()
        assert base64.b64decode(result["stdout_base64"]).decode() == f"{digest}  -\n"
        lot = base64.b64decode(result["stderr_base64"]).decode()
        artifact = self.call("GET", f"/v1/jobs/{job_id}/artifacts/artifact")
        assert artifact.body.decode() == f"{number} {lot}"
        return job

    def listed(self):
        ids, cursor = [], ""
        while cursor is not None:
            page = self.call("GET", f"/v1/jobs?limit=100&cursor={cursor}").expect(200)
            ids += [job["id"] for job in page["data"]]
            cursor = page["next_cursor"]
        return ids


def ending_of(job):
    return job["state"], job["attempts"], job["finished_at"]


@contextmanager
def webhook_receiver():
    """Gives every ending that was ever announced, by job. One may be announced twice."""
    endings = defaultdict(set)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            job = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            endings[job["job_id"]].add(ending_of(job))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HUB, HOOK_PORT), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield endings
        finally:
            server.shutdown()


@pytest.fixture
def make_job_fleet(make_fleet):
    def make(**counts):
        fleet = make_fleet(**counts)
        fleet.env["WARREN_BLOB_STORE"] = str(fleet.folder / "blobs")
        fleet.env["WARREN_WEBHOOK_ALLOW"] = f"{HUB}/32"
        fleet.env["WARREN_NODE_TIMEOUT"] = "8s"
        # Two jobs a host, however many cores this machine has.
        fleet.env["WARREN_MAX_SANDBOXES"] = "3"
        return fleet

    return make


# ---- Faults. Each strikes a job that is running, and says whether that attempt is lost. ----


def kill_a_gateway(fleet, client, job):
    fleet.restart("gateway-1")
    return False


def kill_the_broker(fleet, client, job):
    old = wait_until(fleet.leader, "a leader")
    fleet.kill(old)
    wait_until(lambda: fleet.leader() not in (None, old), "the standby to take over")
    fleet.start(old)
    return False


def kill_its_worker(fleet, client, job):
    fleet.restart(job["node"])
    return False


def kill_its_vmm(fleet, client, job):
    def claims_it(folder):
        with suppress(FileNotFoundError):
            return job["sandbox_id"].encode() in (folder / "claim").read_bytes()

    (folder,) = filter(claims_it, (fleet.state_dir(job["node"]) / "vms").iterdir())
    (vmm,) = vmms_using(folder)
    os.kill(vmm, signal.SIGKILL)
    return True


def kill_redis(fleet, client, job):
    fleet.restart("redis")
    return False


def cut_its_host_off(fleet, client, job):
    fleet.cut_off(job["node"])
    assert client.waiting(job["id"], attempt=2)["node"] != job["node"]
    fleet.reconnect(job["node"])
    return True


FAULTS = [
    kill_a_gateway,
    kill_the_broker,
    kill_its_worker,
    kill_its_vmm,
    kill_redis,
    cut_its_host_off,
]


def strike(fleet, client, fault, numbers):
    """The first job is held, so that the fault surely hits one. The rest are under way."""
    hook = f"http://{HUB}:{HOOK_PORT}/"
    held = client.waiting(client.submit(numbers[0], held=True, priority=1, webhook=hook))
    half = len(numbers) // 2
    early = [client.submit(number, webhook=hook) for number in numbers[1:half]]
    client.finished(early[0])
    with ThreadPoolExecutor(SUBMITTERS) as pool:
        late = [pool.submit(client.submit, number, webhook=hook) for number in numbers[half:]]
        attempts = 2 if fault(fleet, client, held) else 1
        for submission in late:
            submission.result()
    client.cue(client.waiting(held["id"], attempts))
    assert client.finished(held["id"])["attempts"] == attempts, fault.__name__
    fleet.wait_until_serving()


def lasting_keys(fleet):
    return set(fleet.redis("EVAL", LASTING_KEYS, "0").split())


def expect_eventually(look, wanted):
    with suppress(TimeoutError):
        wait_until(lambda: look() == wanted, timeout=60, interval=0.2)
    assert look() == wanted


def expect_only_results_to_remain(fleet, jobs, files_before, keys_before):
    expect_eventually(fleet.vmms, set())
    expect_eventually(lambda: files_under(fleet.folder / "workers"), files_before)
    results = {f"warren:job:{job_id}" for job_id in jobs}
    indexes = {"warren:jobs:default", "warren:job-expiries", "warren:generations"}
    secret = "warren:webhook-secret:default"
    expect_eventually(lambda: lasting_keys(fleet), keys_before | results | indexes | {secret})
    assert all(node["sandboxes"] == 0 for node in fleet.nodes().values())

    # A job's folder goes when it expires, along with whatever a lost attempt put there.
    blobs = fleet.folder / "blobs"
    assert set(fleet.redis("ZRANGE", "warren:job-expiries", "0", "-1").split()) == jobs.keys()
    assert {path.name for path in (blobs / "jobs").iterdir()} == jobs.keys()
    for job_id, job in jobs.items():
        stored = set(files_under(blobs / "jobs" / job_id))
        assert stored >= {"input", job["sandbox_id"]}
        assert len(stored) <= 1 + job["attempts"], stored
    assert len([name for name in files_under(blobs) if not name.startswith("jobs")]) <= 1


def test_every_job_gets_one_right_result_whatever_dies(make_job_fleet):
    fleet = make_job_fleet(hosts=3, brokers=2, gateways=2)
    fleet.start_all()
    files_before, keys_before = files_under(fleet.folder / "workers"), lasting_keys(fleet)
    client = Client(*fleet.apis)
    with webhook_receiver() as endings:
        for turn, fault in enumerate(FAULTS):
            strike(fleet, client, fault, range(turn, JOBS, len(FAULTS)))
        jobs = {job_id: client.expect_right_result(job_id) for job_id in client.numbers}
        wait_until(lambda: len(endings) == JOBS, "every webhook")
        expect_only_results_to_remain(fleet, jobs, files_before, keys_before)

    assert len(jobs) == JOBS
    assert sorted(client.listed()) == sorted(jobs)
    assert endings == {job_id: {ending_of(job)} for job_id, job in jobs.items()}
    assert all(ending_of(client.job(job_id)) == ending_of(job) for job_id, job in jobs.items())


def test_an_acknowledged_job_survives_a_sentinel_failover(make_job_fleet):
    fleet = make_job_fleet()
    start_with_sentinel(fleet)
    client = Client(fleet.api)
    held = client.waiting(client.submit(0, held=True))

    # The master dies amid submissions, a moment after some were acknowledged.
    with ThreadPoolExecutor(SUBMITTERS) as pool:
        submissions = [pool.submit(client.submit, number) for number in range(1, 13)]
        submissions[3].result()
        fleet.kill("redis")
        for submission in submissions:
            submission.result()
    wait_until(lambda: "master" in fleet.redis("ROLE", port=REPLICA_PORT), "the promotion")
    client.cue(client.waiting(held["id"]))
    assert [client.expect_right_result(job_id)["attempts"] for job_id in client.numbers] == [1] * 13


def test_no_job_is_acknowledged_before_a_replica_has_it(make_job_fleet):
    fleet = make_job_fleet()
    start_with_sentinel(fleet)
    client = Client(fleet.api)
    fleet.processes["replica"].send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        submission = pool.submit(client.submit, 0)
        wait_until(lambda: "no longer" in fleet.log("broker-1"), "the broker to stand down")
        assert not submission.done()
        fleet.processes["replica"].send_signal(signal.SIGCONT)
        client.expect_right_result(submission.result())
    assert client.listed() == list(client.numbers)


def test_a_tenant_at_its_quota_holds_no_other_back(make_job_fleet):
    fleet = make_job_fleet(hosts=2)
    fleet.start_all()
    fleet.api.request("PUT", "/v1/tenants/small", {"limits": {"sandboxes": 1}}).expect(200)
    key = fleet.api.post("/v1/keys", {"tenant": "small"}).expect(201)
    small_api = Api(fleet.api.url, key["secret"])
    small, other = Client(small_api), Client(fleet.api)

    # With no job running and the higher priority, it is first in line at every turn.
    with small_api.create():
        stuck = [small.submit(number, priority=100) for number in range(3)]
        for job_id in [other.submit(number) for number in range(4)]:
            other.expect_right_result(job_id)
        waiting = [small.job(job_id) for job_id in stuck]
        assert [(job["state"], job["attempts"]) for job in waiting] == [("queued", 0)] * 3
    assert [small.expect_right_result(job_id)["attempts"] for job_id in stuck] == [1] * 3
