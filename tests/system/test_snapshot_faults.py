"""Workers that are killed, and disks that fill, in the middle of a suspend or a wake."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import wait_until
from harness.lone_worker import LoneWorker, Refusal
from snapshot_tools import COUNT, START_COUNTER

# The file that shows that each step has been reached, under the state directory.
SUSPEND_STEPS = ["snapshots/{}.*", "snapshots/{}.*/disk", "snapshots/{}.*/state"]
SUSPEND_STEPS += ["snapshots/{}.*/manifest"]
WAKE_STEPS = ["vms/*", "vms/*/process", "vms/*/claim"]


def kill_during(worker, order, step):
    """Kills the worker as soon as `step` exists, and starts another."""
    with ThreadPoolExecutor(1) as thread:
        ordered = thread.submit(order)
        wait_until(lambda: any(worker.state.glob(step)) or ordered.done(), step, interval=0.0002)
        worker.kill()
        with suppress(OSError):
            ordered.result()
    worker.start()


def count_if_running(worker, sandbox):
    """What a client does between a restart and the broker's repeat must not be lost either."""
    if sandbox not in worker.sandboxes():
        return 0
    worker.order("UPDATE", sandbox_id=sandbox)  # answered once it has been adopted
    worker.sh(sandbox, COUNT)
    return 1


def test_killing_the_worker_at_each_step_loses_nothing(tmp_path):
    with LoneWorker(tmp_path) as worker:
        sandbox = worker.create()
        count = int(worker.sh(sandbox, START_COUNTER + COUNT))
        for number, suspend_step in enumerate(SUSPEND_STEPS):
            name = f"snap_{number}"

            def suspend(name=name):
                return worker.snapshot(sandbox, snapshot_id=name, end_sandbox=True)

            kill_during(worker, suspend, suspend_step.format(name))
            count += count_if_running(worker, sandbox)
            snapshot = suspend()
            assert not worker.vmms() and worker.order("LIST_SNAPSHOTS")["ids"] == [name]
            wait_until(lambda: not any(worker.state.glob("vms/*")), "the VM's folder to go")

            def wake(snapshot=snapshot):
                worker.restore(snapshot, sandbox, restore_id=snapshot["id"])

            kill_during(worker, wake, WAKE_STEPS[number % len(WAKE_STEPS)])
            count += count_if_running(worker, sandbox)
            wake()
            worker.drop(snapshot)
            count += 1
            assert int(worker.sh(sandbox, COUNT)) == count
            assert len(worker.vmms()) == 1


@pytest.mark.parametrize("end_sandbox", [False, True])
def test_a_delete_overtakes_a_snapshot(tmp_path, end_sandbox):
    with LoneWorker(tmp_path) as worker, ThreadPoolExecutor(1) as thread:
        for number, step in enumerate(SUSPEND_STEPS):
            sandbox, name = worker.create(), f"snap_{number}"
            taken = thread.submit(
                worker.snapshot, sandbox, snapshot_id=name, end_sandbox=end_sandbox
            )
            path = step.format(name)
            wait_until(lambda path=path: any(worker.state.glob(path)), path, interval=0.0002)
            worker.destroy(sandbox)
            try:
                worker.drop(taken.result())
            except Refusal as refusal:
                assert refusal.code == "NO_SANDBOX"
        wait_until(lambda: not any(worker.state.glob("[sv]*/*")), "all files to go")


@pytest.fixture
def small_disk(tmp_path):
    """Also another device than the cache's, so that bases are copied."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2g", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("cannot mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def leave_room(folder, size):
    used = shutil.disk_usage(folder).used
    subprocess.run(["mount", "-o", f"remount,size={used + size}", folder], check=True)


@pytest.mark.slow
def test_a_full_disk_leaves_the_sandbox_running(tmp_path, small_disk):
    (tmp_path / "state").symlink_to(small_disk)
    with LoneWorker(tmp_path, "--min-free-disk-mib=0") as worker:
        worker.state = small_disk
        sandbox = worker.create()
        count = int(worker.sh(sandbox, START_COUNTER + COUNT + "; sync"))
        good = worker.snapshot(sandbox)
        for end_sandbox in [True, False]:
            leave_room(small_disk, 1 << 20)
            with pytest.raises(Refusal, match="DISK_FULL"):
                worker.snapshot(sandbox, end_sandbox=end_sandbox)
            wait_until(lambda: len(os.listdir(small_disk / "snapshots")) == 1, "the draft to go")
            count += 1
            assert int(worker.sh(sandbox, COUNT)) == count
        leave_room(small_disk, 1 << 30)
        worker.restore(worker.snapshot(sandbox, end_sandbox=True), sandbox)
        assert int(worker.sh(sandbox, COUNT)) == count + 1
        assert worker.sh(worker.restore(good), COUNT) == "2\n"
