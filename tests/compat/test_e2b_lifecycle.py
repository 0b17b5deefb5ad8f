"""The control plane, through the Python SDK."""

import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from e2b import (
    AuthenticationException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    TimeoutException,
    Volume,
)

from harness import wait_until
from wire import by_name, e2b_id, native_id


def listed(sdk, **options):
    paginator = sdk.list(**options)
    pages = []
    while paginator.has_next:
        pages.append([info.sandbox_id for info in paginator.next_items()])
    return pages


def seconds_left(sandbox):
    return sandbox.get_info().end_at.timestamp() - time.time()


def wait_until_paused(sandbox):
    wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED, "the pause")


def test_create_describe_and_kill(sdk, create):
    sandbox = create(metadata={"owner": "é &=%"}, envs={"A": "1"}, timeout=600)
    info = sandbox.get_info()
    assert (info.sandbox_id, info.template_id, info.name) == (sandbox.sandbox_id, "base", "base")
    assert (info.state, info.cpu_count, info.memory_mb) == (SandboxState.RUNNING, 1, 512)
    assert info.metadata == {"owner": "é &=%"}
    assert 600 <= (info.end_at - info.started_at).total_seconds() < 700
    variables = sandbox.commands.run("echo $A $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID")
    assert variables.stdout == f"1 true {sandbox.sandbox_id} base\n"
    assert sandbox.get_host(80) == f"80-{sandbox.sandbox_id}.{os.environ['E2B_DOMAIN']}"
    assert sandbox.is_running()

    assert sandbox.kill()
    assert not sdk.kill(sandbox.sandbox_id)
    assert not sandbox.is_running()
    for call in (sandbox.get_info, sandbox.connect, sandbox.pause, sandbox.get_metrics):
        with pytest.raises(SandboxNotFoundException):
            call()
    with pytest.raises(TimeoutException):
        sandbox.commands.run("true")


def test_bad_requests(sdk):
    with pytest.raises(AuthenticationException):
        sdk.create(api_key="e2b_" + "0" * 40)
    with pytest.raises(SandboxException, match=r"404.*no-such-template"):
        sdk.create("no-such-template")
    with pytest.raises(SandboxNotFoundException):
        sdk.connect("ianid0of0e2bs0own0kind")


def test_list(sdk, create):
    group = {"group &=%+": f"{uuid.uuid4()} &=%20+é"}
    ids = [create(metadata=group).sandbox_id for _ in range(3)]
    assert sdk.pause(ids[1])

    def pages(limit=None, order=None, **filters):
        return listed(sdk, query=SandboxQuery(metadata=group, **filters), limit=limit, order=order)

    assert pages() == [ids[::-1]]
    assert pages(limit=2, order="asc") == [ids[:2], ids[2:]]
    assert pages(limit=3) == [ids[::-1]]
    assert pages(state=[SandboxState.PAUSED]) == [[ids[1]]]
    assert pages(state=[SandboxState.RUNNING], template="base") == [[ids[2], ids[0]]]
    assert pages(started_after=sdk.get_info(ids[2]).started_at) == [[ids[2]]]
    assert pages(template="other") == [[]]


def test_connect_only_extends_and_set_timeout_also_shortens(sdk, create):
    sandbox = create(timeout=1000)
    sdk.connect(sandbox.sandbox_id, timeout=100)
    assert seconds_left(sandbox) > 800
    sandbox.connect(timeout=2000)
    assert seconds_left(sandbox) > 1800
    sandbox.set_timeout(200)
    assert seconds_left(sandbox) <= 200

    # Use does not put the deadline off.
    sandbox.commands.run("sleep 600", background=True, timeout=0)
    sandbox.set_timeout(1)
    wait_until(lambda: not sandbox.is_running(), "the deadline")


def test_pause_keeps_processes_and_cuts_streams(create):
    sandbox = create()
    command = sandbox.commands.run("cat", background=True, stdin=True, timeout=0)
    assert sandbox.pause()
    assert not sandbox.beta_pause()
    assert not sandbox.is_running()
    assert sandbox.get_metrics() == []
    with pytest.raises(TimeoutException):
        command.wait()
    with pytest.raises(SandboxNotFoundException, match="not found"):
        sandbox.set_timeout(100)

    sandbox.connect()
    assert [process.pid for process in sandbox.commands.list()] == [command.pid]
    again = sandbox.commands.connect(command.pid)
    again.send_stdin("still here")
    again.close_stdin()
    assert again.wait().stdout == "still here"


def test_metrics(shared):
    [metric] = shared.get_metrics()
    assert metric.cpu_count == 1 and 0 <= metric.cpu_used_pct <= 100
    assert 0 < metric.mem_used < metric.mem_total <= 512 << 20
    assert 0 < metric.disk_used < metric.disk_total
    assert shared.get_metrics(end=datetime.now(UTC) - timedelta(hours=1)) == []


def test_denying_the_network_is_accepted(make):
    sandbox = make(allow_internet_access=False, network={"deny_out": ["0.0.0.0/0"]}, secure=False)
    info = sandbox.get_info()
    assert info.allow_internet_access is False
    assert info.network["deny_out"] == ["0.0.0.0/0"]


@pytest.mark.parametrize(
    "options",
    [
        {"volume_mounts": {"/data": "volume"}},
        {"iam": {"tokens": {"a": {"audience": "a.test", "token_type": "JWT-SVID"}}}},
        {"mcp": {"time": {}}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_that_warren_lacks_are_refused(options):
    with pytest.raises(SandboxException, match=r"400.*not supported"):
        Sandbox.create(**options)


def test_calls_that_warren_lacks_are_refused(shared):
    calls = [
        lambda: Volume.create("a"),
    ]
    for call in calls:
        with pytest.raises(Exception, match="not supported"):
            call()
    assert shared.is_running()


def test_both_apis_see_the_same_sandboxes(api, make, make_sandbox):
    native = make_sandbox(metadata={"number": 7})
    sandbox = Sandbox.connect(e2b_id(native))
    assert sandbox.get_info().metadata == {"number": "7"}
    sandbox.files.write("/tmp/a", "from E2B")
    assert native.sh("cat /tmp/a") == "from E2B"
    assert api.get("/", headers=by_name(sandbox, 8000)).status == 403

    assert api.get(f"/v1/sandboxes/{native_id(make())}").expect(200)["state"] == "running"


def test_settings_are_not_forgotten(make):
    metadata = {"test": str(uuid.uuid4())}
    sandbox = make(timeout=1, metadata=metadata, envs={"A": "1"}, lifecycle={"on_timeout": "pause"})
    wait_until_paused(sandbox)
    [info] = Sandbox.list(SandboxQuery(metadata=metadata)).next_items()
    assert (info.state, info.metadata, info.memory_mb) == (SandboxState.PAUSED, metadata, 512)

    sandbox.connect(timeout=1)
    wait_until_paused(sandbox)
    assert sandbox.get_info().lifecycle == {"on_timeout": "pause", "auto_resume": False}
    assert sandbox.connect().commands.run("echo $A").stdout == "1\n"


def test_a_paused_sandbox_does_not_expire(make):
    paused = make()
    paused.set_timeout(5)
    paused.pause()
    witness = make(timeout=6)
    wait_until(lambda: not witness.is_running(), "a later deadline to pass")
    assert paused.connect().commands.run("echo ok").stdout == "ok\n"


def test_traffic_wakes_a_sandbox_with_auto_resume(api, make):
    sandbox = make(timeout=1, lifecycle={"on_timeout": "pause", "auto_resume": True})
    wait_until_paused(sandbox)
    assert api.get("/envs", headers=by_name(sandbox, 49983)).status == 401
    assert api.get("/health", headers=by_name(sandbox, 49983)).status == 502
    assert sandbox.get_info().state == SandboxState.PAUSED

    with ThreadPoolExecutor(5) as pool:
        assert all(pool.map(sandbox.files.exists, ["/etc"] * 5))
    assert seconds_left(sandbox) > 200
    sandbox.pause()
    assert "port is not open" in api.get("/", headers=by_name(sandbox, 8000)).json["message"]
    assert sandbox.get_info().state == SandboxState.RUNNING


@pytest.mark.parametrize(("count", "rounds"), [(2, 4), pytest.param(5, 50, marks=pytest.mark.slow)])
def test_immediate_resume(make, count, rounds):
    def cycle(sandbox):
        for _ in range(rounds):
            assert sandbox.pause()
            assert sandbox.connect().commands.run("echo ok").stdout == "ok\n"
        assert sandbox.pause()
        assert sandbox.kill()

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(cycle, [make() for _ in range(count)]))


def test_concurrent_resumes(make):
    sandbox = make()
    token = os.urandom(8).hex()
    sandbox.files.write("/dev/shm/token", token)
    sandbox.pause()

    def connect_and_read(_):
        return Sandbox.connect(sandbox.sandbox_id).commands.run("cat /dev/shm/token").stdout

    def pause_or_connect(number):
        if number % 3 == 0:
            sandbox.pause()
            return
        connected = Sandbox.connect(sandbox.sandbox_id)
        with suppress(TimeoutException):  # another caller has paused it again
            assert connected.files.exists("/dev/shm/token")

    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(connect_and_read, range(10))) == {token}
        list(pool.map(pause_or_connect, range(15)))
    assert connect_and_read(None) == token
