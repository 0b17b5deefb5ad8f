"""What is particular to the real Firecracker. The other system tests run on it unchanged."""

import hashlib
import os
import signal
import socket
from pathlib import Path

import pytest

from harness import Cluster, wait_until
from harness.host import resident_kib
from harness.lone_worker import LoneWorker
from policy_tools import allowing
from sleepers import count, fork, start_counter, succeed, wait_for_state
from test_files_streamed import put
from vmm_tools import cgroup_of, folder_of, status_of, vmm_of

pytestmark = pytest.mark.skipif(
    os.environ.get("WARREN_VMM") != "firecracker",
    reason="it needs `make test-kvm` with WARREN_FIRECRACKER",
)


@pytest.fixture(scope="module")
def cluster(internet, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("firecracker"), pool=0, env=internet.env) as private:
        yield private


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.api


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


def test_each_snapshot_has_all_that_was_written_before_the_last(sandbox):
    """Firecracker writes out only what has changed since then."""
    start_counter(sandbox)
    sandbox.sh("head -c 1M /dev/urandom > /dev/shm/early; md5sum /dev/shm/early > /dev/shm/sum")
    assert count(sandbox) == 1
    succeed(sandbox, ":checkpoint")
    assert count(sandbox) == 2
    succeed(sandbox, ":pause")
    (child,) = fork(sandbox, 1)
    with child:
        assert count(child) == 3
        succeed(child, ":suspend")
        succeed(child, ":wake")
        assert count(child) == 4
        child.sh("md5sum --check /dev/shm/sum")
    succeed(sandbox, ":resume")
    assert count(sandbox) == 3
    succeed(sandbox, ":rollback")
    assert count(sandbox) == 2


def test_an_upload_carries_on_across_a_snapshot(sandbox):
    """Firecracker cuts the connection that it is on."""
    half = os.urandom(1 << 20)

    def halves():
        yield half
        succeed(sandbox, ":checkpoint")
        yield half

    put(sandbox, "upload", halves()).expect(200)
    assert sandbox.sh("md5sum < upload").split()[0] == hashlib.md5(half + half).hexdigest()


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
    shared_sandbox.sh("$(cat /proc/sys/kernel/modprobe) vsock_loopback", user="root")
    assert shared_sandbox.exec(["python3", "-S", "-c", script]).stdout == b"b''\n"


def test_a_crash_fails_the_sandbox_and_leaves_nothing(cluster, sandbox):
    pid, folder = vmm_of(cluster, sandbox), folder_of(cluster, sandbox)
    cgroup = cgroup_of(pid)
    assert cgroup.exists()
    os.kill(pid, signal.SIGBUS)
    wait_for_state(sandbox, "failed")
    assert "status 149" in sandbox.info()["failure_message"]
    wait_until(lambda: not folder.exists(), "its folder and its jail to go")
    assert not cgroup.exists()


def test_the_network_outlasts_a_fork_and_the_worker(cluster, internet, make_sandbox):
    allowed, forbidden = internet.site("allowed.test"), internet.site("forbidden.test")
    parent = make_sandbox(network_policy=allowing("allowed.test"))
    fetch = "curl -sf http://forbidden.test/; curl -sSf http://allowed.test/"
    assert parent.sh(fetch) == "hello from allowed.test"
    (child,) = fork(parent, 1)
    with child:
        succeed(parent, ":pause")
        vmms = cluster.vmms()
        cluster.kill("worker-1")
        assert cluster.vmms() == vmms
        succeed(parent, ":resume")
        assert [each.sh(fetch) for each in (parent, child)] == ["hello from allowed.test"] * 2
    assert (len(allowed.requests), forbidden.connections) == (3, 0)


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
