"""What survives a snapshot, and what a worker does with one that is not as it was."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.host import AS_ORDINARY_USER, is_host_root
from harness.lone_worker import LoneWorker, Refusal
from snapshot_tools import COUNT, START_COUNTER, access_in, flip_bit

MIB = 1 << 20


@pytest.fixture(scope="module")
def shared_worker(tmp_path_factory):
    with LoneWorker(tmp_path_factory.mktemp("worker")) as worker:
        yield worker


@pytest.fixture(scope="module")
def counting(shared_worker):
    """A snapshot whose counter stands at 1."""
    sandbox = shared_worker.create()
    assert shared_worker.sh(sandbox, START_COUNTER + COUNT) == "1\n"
    return shared_worker.snapshot(sandbox, end_sandbox=True)


@pytest.fixture
def worker(shared_worker, counting):
    """Once a test's sandboxes and snapshots are removed, none of their files is left."""
    yield shared_worker
    shared_worker.destroy(*shared_worker.sandboxes())
    for each in set(shared_worker.order("LIST_SNAPSHOTS")["ids"]) - {counting["id"]}:
        shared_worker.drop({"id": each})
    wait_until(lambda: len([*shared_worker.state.glob("snapshots/*")]) == 1, "snapshots to go")
    wait_until(lambda: not [*shared_worker.state.glob("vms/*")], "VMs to go")


def file_of(worker, snapshot, name):
    """Of the latest copy: one that was dropped may not have gone yet."""
    return max(worker.state.glob(f"snapshots/{snapshot['id']}.*/{name}"))


def test_children_carry_on_apart_from_their_parent(worker, counting):
    parent = worker.restore(counting)
    assert worker.sh(parent, f"echo parent > file; {COUNT}") == "2\n"
    snapshot = worker.snapshot(parent)
    assert worker.snapshot(parent, snapshot_id=snapshot["id"]) == snapshot
    assert snapshot["memory_bytes"] < 64 * MIB and snapshot["disk_bytes"] < 16 * MIB

    family = [parent, worker.restore(snapshot), worker.restore(snapshot)]
    worker.drop(snapshot)
    facts = (
        "hostname; cat /proc/sys/kernel/random/boot_id; od -An -N16 -tx1 /dev/urandom; date +%s.%N"
    )
    seen = []
    for member in family:
        before = time.time()
        *own, now = worker.sh(member, facts).splitlines()
        assert before - 1 < float(now) < time.time() + 1
        seen += own
        assert worker.sh(member, f"cat file; echo {member} > file; {COUNT}") == "parent\n3\n"
    assert len(set(seen)) == len(seen)
    assert [worker.sh(member, "cat file") for member in family] == [f"{m}\n" for m in family]


def test_each_snapshot_of_a_chain_stands_alone(worker, counting):
    sandbox = worker.restore(counting)
    for number in range(2, 7):
        expected = "".join(f"{n}\n" for n in range(2, number + 1))
        assert worker.sh(sandbox, f"({COUNT}) >> rounds; cat rounds") == expected
        snapshot = worker.snapshot(sandbox, end_sandbox=True)
        assert not worker.vmms() and not worker.sandboxes()
        worker.restore(snapshot, sandbox)
        worker.drop(snapshot)
    assert snapshot["bases"] == counting["bases"]
    assert snapshot["memory_bytes"] < counting["memory_bytes"] + 32 * MIB


def test_a_paused_sandbox_keeps_terminals_open_files_and_unread_output(worker, counting):
    sandbox = worker.restore(counting)
    script = "mkfifo go; echo held > f; exec 3<f; rm f; echo early; read _ < go; cat <&3; stty size"
    command = {"argv": ["sh", "-c", script], "terminal": {"columns": 77, "rows": 11}}
    reader = worker.stream(sandbox, "ATTACH", process={"id": "p"}, command=command)
    next(data for name, data in reader if name == "STDOUT")
    worker.order("PAUSE", sandbox_id=sandbox)
    worker.snapshot(sandbox)
    with pytest.raises(Refusal, match="is paused"):
        worker.sh(sandbox, "true")

    snapshot = worker.snapshot(sandbox, end_sandbox=True)
    with pytest.raises(Refusal, match=r"NOT_RUNNING.*is suspended"):
        list(reader)
    worker.restore(snapshot, sandbox)
    worker.sh(sandbox, "echo > go")
    parts = worker.stream(sandbox, "ATTACH", process={"id": "p"})
    output = b"".join(data for name, data in parts if name == "STDOUT")
    assert output.split() == [b"early", b"held", b"11", b"77"]


def test_a_suspend_in_the_middle_of_output(worker, counting):
    sandbox = worker.restore(counting)
    command = {"argv": ["yes"]}
    for number in range(5):
        reader = worker.stream(sandbox, "ATTACH", process={"id": f"p{number}"}, command=command)
        next(reader)
        worker.restore(worker.snapshot(sandbox, end_sandbox=True), sandbox)
        list(worker.stream(sandbox, "SIGNAL", process={"id": f"p{number}"}, signal=9))
        assert worker.sh(sandbox, "echo ok") == "ok\n"


def test_a_rollback_happens_once_however_often_it_is_ordered(worker, counting):
    sandbox = worker.restore(counting)
    assert worker.sh(sandbox, f"touch later; {COUNT}") == "2\n"
    with pytest.raises(Refusal, match="EXISTS"):
        worker.restore(counting, sandbox)
    with pytest.raises(Refusal, match="SNAPSHOT_MISSING"):
        worker.restore({**counting, "id": "snap_unknown"}, sandbox, replace=True)
    assert worker.sh(sandbox, COUNT) == "3\n"

    def roll_back(_=None):
        worker.restore(counting, sandbox, replace=True, restore_id="once")

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(roll_back, range(3)))
    assert worker.sh(sandbox, f"test ! -e later && {COUNT}") == "2\n"
    roll_back()
    assert worker.sh(sandbox, COUNT) == "3\n"
    assert len(worker.vmms()) == 1


def test_a_stop_keeps_the_disk_alone(worker):
    sandbox = worker.create(disk_mib=256)
    worker.sh(sandbox, "echo kept > file; echo lost > /dev/shm/file")
    stopped = worker.snapshot(sandbox, end_sandbox=True, disk_only=True)
    assert stopped["memory_bytes"] == 0
    worker.restore({**stopped, "compatibility": "another host's"}, sandbox)
    assert worker.sh(sandbox, "cat file; ls /dev/shm; echo new > /dev/shm/file") == "kept\n"
    worker.restore(worker.snapshot(sandbox, end_sandbox=True), sandbox)
    assert worker.sh(sandbox, "cat file /dev/shm/file") == "kept\nnew\n"


def test_a_local_copy_that_cannot_be_used_says_why(worker, counting):
    for change in [{"compatibility": "another host's"}, {"format": 2}]:
        with pytest.raises(Refusal, match=r"SNAPSHOT_INCOMPATIBLE.*is incompatible"):
            worker.restore({**counting, **change})
    with pytest.raises(Refusal, match="INVALID"):
        worker.restore({**counting, "id": "../vms"})
    for name in ["state", "overlay", "disk"]:
        flip_bit(file_of(worker, counting, name), 1000)
        with pytest.raises(Refusal, match=f"SNAPSHOT_DAMAGED.*is damaged.*{name}"):
            worker.restore(counting)
        flip_bit(file_of(worker, counting, name), 1000)
    assert not worker.sandboxes()


def test_a_stored_snapshot_is_secret_and_checked(worker, counting, tmp_path):
    sandbox = worker.restore(counting)
    secret = worker.sh(sandbox, "od -An -N32 -tx1 /dev/urandom | tr -d ' \n' | tee file")
    snapshot = worker.snapshot(sandbox, end_sandbox=True)
    access = access_in(tmp_path, snapshot)
    worker.order("UPLOAD_SNAPSHOT", snapshot_id=snapshot["id"], access={**access, "bases": []})
    worker.drop(snapshot)
    stored = tmp_path / "own"
    content = stored.read_bytes()
    assert secret.encode() not in content and len(content) < snapshot["memory_bytes"] / 2

    def expect_refusal(code, **changes):
        with pytest.raises(Refusal, match=code):
            worker.restore(snapshot, access={**access, **changes})

    expect_refusal("SNAPSHOT_DAMAGED", key=bytes(32))
    flip_bit(stored, len(content) // 2)
    expect_refusal("SNAPSHOT_DAMAGED")
    stored.write_bytes(content[:-1])
    expect_refusal("SNAPSHOT_DAMAGED")
    stored.unlink()
    expect_refusal("SNAPSHOT_MISSING")

    stored.write_bytes(content)
    worker.destroy(worker.restore(snapshot, access=access))
    flip_bit(file_of(worker, snapshot, "state"), 1000)
    worker.restore(snapshot, sandbox, access=access)
    assert worker.sh(sandbox, f"cat file; {COUNT}") == f"{secret}2\n"


@pytest.mark.slow
def test_all_that_it_is_based_on_travels(worker, counting, tmp_path):
    access = access_in(tmp_path, counting)
    worker.order("UPLOAD_SNAPSHOT", snapshot_id=counting["id"], access=access)
    other = LoneWorker(tmp_path / "other", cache=tmp_path / "empty")
    if is_host_root():
        other.command[:0] = AS_ORDINARY_USER
    with other:
        flip_bit(tmp_path / "memory", 1000)
        with pytest.raises(Refusal, match="SNAPSHOT_DAMAGED"):
            other.restore(counting, access=access)
        flip_bit(tmp_path / "memory", 1000)
        sandbox = other.restore(counting, access=access)
        other.drop(counting)
        other.kill()
        other.start()
        other.restore(other.snapshot(sandbox, end_sandbox=True), sandbox)
        assert other.sh(sandbox, COUNT) == "2\n"
    for base in counting["bases"]:
        (tmp_path / base["role"]).unlink()
