"""An exec with input, repeated under its Idempotency-Key after its gateway died."""

import base64
import hashlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Cluster, wait_until
from native import new_key, refusal

INPUT = os.urandom(1 << 20)  # far more than a pipe holds
DIGEST = f"{hashlib.sha256(INPUT).hexdigest()}  -\n".encode()


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("repeats"), pool=0) as cluster:
        yield cluster, cluster.api.create()


def body_of(script):
    return {"command": ["sh", "-c", script], "stdin_base64": base64.b64encode(INPUT).decode()}


def stdout_of(answer):
    return base64.b64decode(answer.expect(200)["stdout_base64"])


def bound_keys(cluster):
    return set(cluster.redis("KEYS", "warren:idempotency:*").decode().split())


def send_first(cluster, sandbox, body, key):
    """Returns the unanswered connection, and the key in Redis that it has bound."""
    before = bound_keys(cluster)
    connection = cluster.api.send("POST", f"{sandbox.path}/exec", body, headers=key)
    return connection, wait_until(lambda: bound_keys(cluster) - before).pop()


def test_a_repeat_sends_the_input_that_the_first_request_never_did(own):
    cluster, sandbox = own
    key, body = new_key(), body_of("echo x >> never; sha256sum")
    worker = cluster.pid("worker-1")
    os.kill(worker, signal.SIGSTOP)
    try:
        first, _ = send_first(cluster, sandbox, body, key)
        cluster.kill("gateway", wait=False)
    finally:
        os.kill(worker, signal.SIGCONT)
    first.close()
    cluster.wait_until_serving()
    assert stdout_of(cluster.api.post(f"{sandbox.path}/exec", body, headers=key)) == DIGEST
    assert sandbox.sh("cat never") == "x\n"


def test_requests_that_race_send_the_input_once(own):
    cluster, sandbox = own
    key, body = new_key(), body_of("sha256sum")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(
            lambda _: cluster.api.post(f"{sandbox.path}/exec", body, headers=key), range(4)
        )
        assert [stdout_of(answer) for answer in answers] == [DIGEST] * 4


def test_a_repeat_follows_a_process_that_has_all_its_input(own):
    cluster, sandbox = own
    key, body = new_key(), body_of("sha256sum; until [ -e go ]; do sleep 0.1; done")
    first, bound = send_first(cluster, sandbox, body, key)
    wait_until(lambda: cluster.redis("HGET", bound, "sender") == b"done\n")
    cluster.kill("gateway")
    first.close()
    cluster.redis("HSET", bound, "lease_end", "0")
    repeat = cluster.api.send("POST", f"{sandbox.path}/exec", body, headers=key)
    sandbox.sh("touch go")
    assert base64.b64encode(DIGEST) in repeat.getresponse().read()
    repeat.close()


def test_a_process_whose_input_broke_off_is_killed(own):
    cluster, sandbox = own
    key, body = new_key(), body_of("head -c 1 > began; exec sleep 600")
    first, bound = send_first(cluster, sandbox, body, key)
    wait_until(lambda: sandbox.exec(["test", "-s", "began"]).exit_code == 0)
    cluster.kill("gateway")
    first.close()
    cluster.redis("HSET", bound, "lease_end", "0")
    repeat = cluster.api.post(f"{sandbox.path}/exec", body, headers=key)
    refusal(repeat, 409, "conflict")
    assert "input broke off" in repeat.json["message"]
    wait_until(lambda: cluster.api.get(f"{sandbox.path}/processes").expect(200)["data"] == [])
