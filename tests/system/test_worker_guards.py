"""What a worker refuses by itself, whoever calls it, and what it says when the kernel steps in."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, ROOT, wait_until

OK = 0
SMALL_MEMORY = 16 * 2**20
LISTENER = """
import os, signal, socket
server = socket.create_server(("", 8000), backlog=1024)
if os.fork() == 0:
    signal.pause()
"""


def numbers(table, pattern):
    """Names and numbers from a file of schemas/, so that a new entry is tested too."""
    text = (ROOT / "schemas" / table).read_text()
    return {name: int(n) for name, n in re.findall(pattern, text, re.M)}


ERRORS = numbers("errors.def", r"^ERROR\((\w+), (\d+)")
CALLS = numbers("calls.def", r"^CALL\((\w+), (\d+)")
ORDERS = set(re.findall(r"\{CALL_(\w+),", (ROOT / "workers/node/orders.c").read_text()))
METHODS = numbers("streams.def", r"^METHOD\((\w+), (\d+)")
WORKER_ONLY = numbers("streams.def", r"^METHOD\((\w+), (\d+).*WORKER_ONLY")
STREAMS_MAX = numbers("sizes.h", r"(\w+) = (\d+),")["STREAMS_PER_SANDBOX_MAX"]


@contextmanager
def probe(cluster, *arguments, answers=1):
    """Runs worker_probe.c, and gives the code of each answer. Its streams last for the `with`."""
    with subprocess.Popen(
        [BUILD / "system/worker-probe", *map(str, arguments)],
        cwd=cluster.data_dir / "run",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        yield [int(process.stdout.readline().split()[0]) for _ in range(answers)]
    assert process.returncode == 0


def order(cluster, call, epoch, sandbox_id, digest=""):
    address = "ipc://worker-1-orders.sock"
    with probe(cluster, "order", address, sandbox_id, digest, CALLS[call], epoch) as (code,):
        return code


def streams(sandbox, cluster, method, count=1, tenant="default"):
    arguments = ["ipc://worker-1-streams.sock", sandbox.id, tenant, METHODS[method], count]
    return probe(cluster, "streams", *arguments, answers=count)


def answer_to(*arguments, **options):
    with streams(*arguments, **options) as (code,):
        return code


def test_an_order_from_a_stale_epoch_changes_nothing(make_cluster):
    cluster = make_cluster(pool=0)
    running, paused = cluster.api.create(), cluster.api.create()
    paused.act("pause")
    stale = int(cluster.redis("HGET", "warren:cluster", "epoch"))
    cluster.kill("broker")
    current = int(cluster.redis("HGET", "warren:cluster", "epoch"))
    digest = running.info()["template_digest"]
    vmms = cluster.vmms()

    assert {"START", "DESTROY", "RUN_JOB"} <= ORDERS
    for call in sorted(ORDERS):
        for sandbox_id in (running.id, paused.id, "sbx_unlisted"):
            assert order(cluster, call, stale, sandbox_id, digest) == ERRORS["NOT_LEADER"], call
    assert cluster.vmms() == vmms
    assert answer_to(running, cluster, "GET_STATS") == OK
    assert answer_to(paused, cluster, "GET_STATS") == ERRORS["NOT_RUNNING"]

    # The epoch is all that was wrong with them.
    assert order(cluster, "DESTROY", current, paused.id) == OK
    assert len(cluster.vmms()) == 1

    # A new worker knows the epoch before any broker has told it.
    broker = cluster.pid("broker")
    os.kill(broker, signal.SIGSTOP)
    try:
        cluster.kill("worker-1", wait=False)
        wait_until(lambda: answer_to(running, cluster, "GET_STATS") == OK, "the adoption")
        assert order(cluster, "DESTROY", stale, running.id) == ERRORS["NOT_LEADER"]
    finally:
        os.kill(broker, signal.SIGCONT)
    cluster.wait_until_serving()
    assert running.sh("echo alive") == "alive\n"


@pytest.mark.parametrize("tenant", ["other", "", "Default", "defaul", "default2"])
def test_a_stream_for_another_tenant_finds_no_sandbox(cluster, shared_sandbox, tenant):
    assert answer_to(shared_sandbox, cluster, "GET_STATS") == OK
    for method in METHODS if tenant == "other" else ["GET_STATS"]:
        assert answer_to(shared_sandbox, cluster, method, tenant=tenant) == ERRORS["NO_SANDBOX"]


def test_only_the_worker_may_bind_or_freeze_a_guest(cluster, shared_sandbox):
    assert {"BIND", "PREPARE_SNAPSHOT"} <= WORKER_ONLY.keys()
    for method in WORKER_ONLY:
        assert answer_to(shared_sandbox, cluster, method) == ERRORS["FORBIDDEN"], method
    assert shared_sandbox.sh("echo thawed") == "thawed\n"


def test_the_stream_limit_binds_one_sandbox_over_all_links(cluster, sandbox, shared_sandbox):
    limited = ERRORS["RATE_LIMITED"]
    sandbox.exec(["python3", "-c", LISTENER])
    with streams(sandbox, cluster, "CONNECT", STREAMS_MAX + 3) as codes:
        assert sorted(codes) == [OK] * STREAMS_MAX + [limited] * 3
        assert answer_to(sandbox, cluster, "GET_STATS") == limited
        assert sandbox.api.post(f"{sandbox.path}/exec", {"command": ["true"]}).status == 429
        assert shared_sandbox.sh("echo free") == "free\n"
        # The worker keeps a stream for itself, which a resume needs.
        assert [sandbox.act(action)["state"] for action in ("pause", "resume")] == ["succeeded"] * 2
    wait_until(lambda: answer_to(sandbox, cluster, "GET_STATS") == OK, "the streams to be freed")


@pytest.fixture
def small_cgroup():
    """A memory cgroup inside our own, so that every limit on the test run still holds."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in own:
        parent = Path(f"/sys/fs/cgroup/memory{own['memory']}")
        limit, no_swap = "memory.limit_in_bytes", "memory.swappiness"
    else:
        parent = Path(f"/sys/fs/cgroup{own['']}")
        limit, no_swap = "memory.max", "memory.swap.max"
    cgroup = parent / f"warren-test-{os.getpid()}"
    try:
        cgroup.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        if not (cgroup / limit).exists():
            pytest.skip("our cgroup does not pass the memory controller on to its children")
        (cgroup / limit).write_text(str(SMALL_MEMORY))
        if (cgroup / no_swap).exists():
            (cgroup / no_swap).write_text("0")
        yield cgroup
    finally:
        cgroup.rmdir()


def test_a_vmm_that_the_kernel_kills_ends_as_out_of_memory(small_cgroup, make_cluster):
    cluster = make_cluster(pool=0)
    starved = cluster.api.create()
    (vmm,) = cluster.vmms()
    shot = cluster.api.create()
    (small_cgroup / "cgroup.procs").write_text(str(vmm))
    hog = {"command": ["python3", "-c", f"b'x' * {8 * SMALL_MEMORY}"]}
    assert cluster.api.post(f"{starved.path}/exec", hog).status != 200
    wait_until(lambda: starved.info()["state"] == "failed", "the report")
    assert "lack of memory" in starved.info()["failure_message"]

    # That kill is accounted for, so it does not explain the next SIGKILL.
    (vmm,) = cluster.vmms()
    os.kill(vmm, signal.SIGKILL)
    wait_until(lambda: shot.info()["state"] == "failed", "the second report")
    events = cluster.api.get("/v1/events").expect(200)["data"]
    reasons = {event["sandbox_id"]: event["reason"] for event in events}
    assert reasons == {starved.id: "out_of_memory", shot.id: "vmm_exited"}
