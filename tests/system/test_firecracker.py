"""What is particular to the real Firecracker. The other system tests run on it unchanged."""

import os
import signal
import socket
from pathlib import Path

import pytest

from harness import wait_until
from harness.host import resident_kib
from harness.lone_worker import LoneWorker
from sleepers import succeed, wait_for_state
from test_worker_recovery import create_with_vmm, delete_all_and_expect, settled_host_state
from vmm_tools import cgroup_of, folder_of, status_of, vmm_of

pytestmark = pytest.mark.skipif(
    os.environ.get("WARREN_VMM") != "firecracker",
    reason="it needs `make test-kvm` with WARREN_FIRECRACKER",
)


def test_it_runs_in_its_jail(cluster, shared_sandbox):
    runtime = {"vmm": "firecracker", "accelerator": "kvm", "security_boundary": True}
    assert runtime.items() <= shared_sandbox.info()["runtime"].items()
    assert "the VMM is Firecracker 1." in cluster.log("worker-1")
    pid = vmm_of(cluster, shared_sandbox)
    process = Path(f"/proc/{pid}")
    for thread in (process / "task").iterdir():
        status = status_of(thread.name)
        if status["Name"][0].startswith(("firecracker", "fc_")):
            assert "0" not in status["Uid"] + status["Gid"]
            assert int(status["CapPrm"][0], 16) == 0
            assert status["Seccomp"] == ["2"], "this build of Firecracker has no filter"
    assert cgroup_of(pid).name == folder_of(cluster, shared_sandbox).name
    for kind in ("mnt", "net"):
        assert (process / "ns" / kind).readlink() != Path("/proc/self/ns", kind).readlink()
    files = {path.name: path.stat() for path in (process / "root").iterdir() if path.is_file()}
    owned = {name for name, file in files.items() if file.st_uid != 0 or file.st_mode & 0o22}
    assert {name for name in owned if "firecracker" not in name} == {"disk", "capture", "changes"}


def test_freed_memory_goes_back_to_the_host(cluster, sandbox):
    pid = vmm_of(cluster, sandbox)
    sandbox.sh("dd if=/dev/zero of=/dev/shm/ballast bs=1M count=128 conv=notrunc status=none")
    full = resident_kib(pid, "RssAnon")
    assert full > 128 * 1024
    sandbox.sh("rm /dev/shm/ballast")
    wait_until(lambda: resident_kib(pid, "RssAnon") < full - 64 * 1024, "the pages to be freed")
    sandbox.sh("echo kept > /dev/shm/note")
    succeed(sandbox, ":checkpoint")
    succeed(sandbox, ":rollback")
    assert sandbox.sh("cat /dev/shm/note") == "kept\n"


def test_the_workload_cannot_pass_for_the_worker(shared_sandbox):
    script = f"""
import socket
link = socket.socket({int(socket.AF_VSOCK)})
link.connect((1, 1))
print(link.recv(1))
"""
    assert shared_sandbox.exec(["modprobe", "vsock_loopback"], user="root").exit_code == 0
    assert shared_sandbox.exec(["python3", "-S", "-c", script]).stdout == b"b''\n"


def test_a_crash_fails_the_sandbox_and_leaves_nothing(make_cluster):
    cluster = make_cluster(pool=0)
    start = settled_host_state(cluster)
    sandbox, pid = create_with_vmm(cluster)
    cgroup = cgroup_of(pid)
    assert cgroup.exists()
    os.kill(pid, signal.SIGBUS)
    wait_for_state(sandbox, "failed")
    assert "status 149" in sandbox.info()["failure_message"]
    delete_all_and_expect(cluster, start)
    assert not cgroup.exists()


def test_a_host_that_gains_firecracker_keeps_its_qemu_sandboxes(tmp_path):
    with LoneWorker(tmp_path, "--vmm=qemu") as worker:
        old = worker.create()
        worker.sh(old, "echo kept > note")
        worker.kill()
        worker.command.remove("--vmm=qemu")
        worker.start()
        assert worker.sh(old, "cat note") == "kept\n"

        worker.restore(worker.snapshot(old, disk_only=True, end_sandbox=True), old)
        assert worker.sh(old, "cat note") == "kept\n"
        (pid,) = worker.vmms()
        assert Path(f"/proc/{pid}/comm").read_text().startswith("firecracker")
