"""Every daemon is replaced in turn, while clients that retry keep using the cluster."""

import base64
import itertools
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest

from harness import wait_until


class Client:
    """It repeats, at the next gateway, only what docs/operations.md says to repeat."""

    def __init__(self, apis):
        self.apis = itertools.cycle(apis)
        self.retries = Counter()

    def call(self, status, method, path, body=None, **options):
        headers = {"Idempotency-Key": str(uuid.uuid4()), "Prefer": "wait"}

        def attempt():
            try:
                answer = next(self.apis).request(method, path, body, headers=headers, **options)
            except (OSError, HTTPException) as error:
                self.retries[type(error).__name__] += 1
                return None
            if answer.status >= 400 and "Retry-After" in answer.headers:
                self.retries[answer.status] += 1
                return None
            return answer

        answer = wait_until(attempt, f"{method} {path} to be answered")
        assert answer.status == status, (method, path, answer.status, answer.body)
        return answer

    def operate(self, method, path, body=None):
        accepted = self.call(202, method, path, body).json

        def ended():
            operation = self.call(200, "GET", f"/v1/operations/{accepted['operation_id']}").json
            return None if operation["state"] in ("queued", "running") else operation

        operation = wait_until(ended, "the operation")
        assert operation["state"] == "succeeded", operation
        return accepted

    def run(self, sandbox, script):
        path = f"/v1/sandboxes/{sandbox}/exec"
        result = self.call(200, "POST", path, {"command": ["sh", "-c", script]}).json
        assert result["exit_code"] == 0, result
        return base64.b64decode(result["stdout_base64"]).decode()


def use_a_new_sandbox(client, _resident, number):
    sandbox = client.operate("POST", "/v1/sandboxes", {"template": "base"})["sandbox_id"]
    assert client.run(sandbox, f"echo {number}") == f"{number}\n"
    client.operate("DELETE", f"/v1/sandboxes/{sandbox}")


def use_the_resident(client, resident, number):
    assert client.run(resident, f"kill -0 $(cat pid) && echo {number}") == f"{number}\n"


def run_a_job(client, _resident, number):
    body = {"template": "base", "command": ["echo", str(number)]}
    path = f"/v1/jobs/{client.call(202, 'POST', '/v1/jobs', body).json['job_id']}"

    def ended():
        job = client.call(200, "GET", path).json
        return None if job["state"] in ("queued", "running") else job

    job = wait_until(ended, "the job")
    assert job["state"] == "succeeded", job
    assert base64.b64decode(job["result"]["stdout_base64"]) == f"{number}\n".encode()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_rolling_restart_fails_no_retried_request(make_fleet):
    fleet = make_fleet(hosts=2, brokers=2, gateways=2)
    fleet.env["WARREN_BLOB_STORE"] = str(fleet.folder / "blobs")
    fleet.start_all()
    resident = fleet.api.create()
    resident.sh("setsid sleep 9999 >/dev/null 2>&1 & echo $! > pid")
    [vmm] = fleet.vmms()

    tasks = (use_a_new_sandbox, use_the_resident, run_a_job)
    clients = {task: Client(fleet.apis) for task in tasks}
    rounds = dict.fromkeys(tasks, 0)
    stop = threading.Event()

    def keep_doing(task):
        while not stop.is_set():
            task(clients[task], resident.id, rounds[task])
            rounds[task] += 1

    def await_a_round_of_each():
        before = dict(rounds)

        def have_advanced():
            for future in futures:
                if future.done():
                    future.result()
            return all(rounds[task] > before[task] for task in tasks)

        wait_until(have_advanced, "every client to finish a round", 200)

    with ThreadPoolExecutor(len(tasks)) as pool:
        futures = [pool.submit(keep_doing, task) for task in tasks]
        try:
            hosts = ["egress-1", "host-1", "egress-2", "host-2"]
            for name in [*fleet.brokers, *hosts, *fleet.gateways, "redis"]:
                await_a_round_of_each()
                fleet.processes[name].terminate()
                assert fleet.processes[name].wait() == 0
                fleet.start(name)
                fleet.wait_until_serving()
            await_a_round_of_each()
        finally:
            stop.set()
    for future in futures:
        future.result()

    retries = sum((client.retries for client in clients.values()), Counter())
    print("rounds:", list(rounds.values()), "retries:", dict(retries))
    assert retries, "no restart met a request"
    # So no repeated create made a second sandbox, and no job left its own.
    wait_until(lambda: fleet.vmms() == {vmm}, "only the resident to be left")
