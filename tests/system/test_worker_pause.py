"""Pausing and resuming, as fast and as often as clients care to."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import wait_until

# The counts with which other sandboxes were seen to fail are the slow ones.
ROUNDS = [8, pytest.param(50, marks=pytest.mark.slow)]


def act(sandbox, action):
    operation = sandbox.act(action)
    assert operation["state"] == "succeeded", operation


def test_repeated_pauses_lose_nothing(sandbox):
    for number in range(1, 6):
        sandbox.sh(f"echo {number} >> rounds")
        act(sandbox, "pause")
        act(sandbox, "resume")
        assert sandbox.sh("cat rounds").split() == [str(n) for n in range(1, number + 1)]


def test_a_pause_stops_the_guest_and_a_resume_sets_its_clock(sandbox):
    def uptime():
        return float(sandbox.sh("cut -d' ' -f1 /proc/uptime"))

    began = time.monotonic()
    uptime_before = uptime()
    act(sandbox, "pause")
    paused_at = time.monotonic()
    refusal = sandbox.api.post(f"{sandbox.path}/exec", {"command": ["true"]})
    assert refusal.status == 409
    assert b"paused" in refusal.body
    wait_until(lambda: time.monotonic() > paused_at + 3, "the guest's clock to be 3 s behind")
    act(sandbox, "resume")

    earliest = time.time()
    assert earliest - 1 < float(sandbox.sh("date +%s.%N")) < time.time() + 1
    if sandbox.info()["runtime"]["vmm"] == "qemu":
        assert uptime() - uptime_before < time.monotonic() - began - 2


@pytest.mark.slow
def test_a_timeout_does_not_count_a_pause(sandbox):
    sandbox.sh("mkfifo go")
    with sandbox.command(["sh", "-c", "echo waiting; cat go"], timeout="5s") as events:
        events.until("stdout")
        act(sandbox, "pause")
        paused_at = time.monotonic()
        wait_until(lambda: time.monotonic() > paused_at + 6, "the timeout to be long past")
        act(sandbox, "resume")
        assert sandbox.sh("pgrep -cx cat") == "1\n"
        wait_until(lambda: sandbox.exec(["pgrep", "-x", "cat"]).exit_code, "the timeout to come")


@pytest.mark.parametrize("rounds", ROUNDS)
def test_immediate_resume(api, rounds):
    def cycle(_):
        with api.create() as sandbox:
            for _ in range(rounds):
                act(sandbox, "pause")
                act(sandbox, "resume")
                assert sandbox.sh("echo ok") == "ok\n"
            act(sandbox, "pause")
        return api.get(sandbox.path).status

    with ThreadPoolExecutor(5) as threads:
        assert list(threads.map(cycle, range(5))) == [404] * 5


def test_concurrent_resumes_get_the_same_sandbox(sandbox):
    def wake_and_read(_):
        act(sandbox, "wake")
        return sandbox.sh("cat /tmp/mark")

    sandbox.sh("echo same > /tmp/mark")
    act(sandbox, "pause")
    with ThreadPoolExecutor(10) as threads:
        assert list(threads.map(wake_and_read, range(10))) == ["same\n"] * 10


def test_resumes_mixed_with_pauses_never_lose_the_sandbox(sandbox):
    def act_and_run(action):
        act(sandbox, action)
        return sandbox.api.post(f"{sandbox.path}/exec", {"command": ["true"]}).status

    with ThreadPoolExecutor(10) as threads:
        answers = [threads.submit(act_and_run, action) for action in ["wake", "pause"] * 5]

        def all_answered():
            act(sandbox, "wake")  # a command that a pause has caught waits for this
            return all(answer.done() for answer in answers)

        wait_until(all_answered, "every caller to be answered")
    assert {answer.result() for answer in answers} <= {200, 409}
    act(sandbox, "wake")
    assert sandbox.sh("echo ok") == "ok\n"


@pytest.mark.parametrize("rounds", ROUNDS)
def test_pause_while_streaming(sandbox, rounds):
    def read_to_the_end(events):
        return sum(event.type == "stdout" for event in events)

    with ThreadPoolExecutor(1) as threads, ExitStack() as stack:
        stack.callback(sandbox.delete)  # which ends any stream that is left
        for _ in range(rounds):
            events = sandbox.command(["yes"], timeout="5s")
            events.until("stdout")
            reader = threads.submit(read_to_the_end, events)
            act(sandbox, "pause")
            act(sandbox, "resume")
            assert sandbox.sh("pkill -x yes; echo ok") == "ok\n"
            reader.result(timeout=60)
