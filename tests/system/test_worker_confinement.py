"""What a VMM's process is left with."""

import ctypes
import json
import os
import pwd
import random
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, wait_until
from test_worker_host import run_worker
from vmm_tools import HAS_CGROUPS, IS_ROOT, folder_of, status_of, vmm_of

LANDLOCK_CREATE_RULESET = 444
HAS_LANDLOCK = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) > 0

LEASES = Path("/run/warren-uids")

needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can change users and make jails")
needs_qemu = pytest.mark.skipif(
    os.environ.get("WARREN_VMM") == "firecracker", reason="Firecracker has a jailer of its own"
)

# Stands in for a VMM, and tries things on a file and a process that the test has made.
PROBE = """
import json, os, socket, sys
path, neighbour = sys.argv[1], int(sys.argv[2])
attempts = {
    "read a library": lambda: open(os.__file__).close(),
    "read": lambda: open(path).close(),
    "write": lambda: open(path, "a").close(),
    "create": lambda: os.open(path + ".new", os.O_CREAT),
    "chmod": lambda: os.chmod(path, 0o600),
    "remove": lambda: os.remove(path),
    "socket": lambda: socket.socket(socket.AF_UNIX),
    "signal": lambda: os.kill(neighbour, 0),
    "fork": lambda: os.fork() or os._exit(0),
    "stray descriptor": lambda: os.fstat(99),
}
allowed = []
for name, attempt in attempts.items():
    try:
        attempt()
        allowed.append(name)
    except OSError:
        pass
print(json.dumps(allowed))
"""


def launch(gate, *program):
    """Keeps our own user, as when Warren is not root: only the launcher stands in the way."""
    descriptors = f'exec "$@" 3< <(printf "{gate}") 99</dev/null'
    launcher = [BUILD / "lib/warren/warren-launcher", str(os.geteuid()), str(os.getegid())]
    return subprocess.run(
        ["bash", "-c", descriptors, "bash", *launcher, *program],
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_the_launcher_leaves_no_way_out(tmp_path):
    file = tmp_path / "file"
    file.write_text("kept")
    result = launch("!", "/usr/bin/python3", "-ISB", "-c", PROBE, file, str(os.getpid()))
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == ["read a library", *([] if HAS_LANDLOCK else ["read"])]
    assert list(tmp_path.iterdir()) == [file]


def test_nothing_runs_if_the_worker_dies_before_recording_it():
    result = launch("", "/usr/bin/echo", "ran")
    assert result.stdout == ""
    assert "the worker has gone" in result.stderr


@pytest.fixture
def vmm(cluster, sandbox):
    """The /proc folder of a sandbox's VMM."""
    return Path(f"/proc/{vmm_of(cluster, sandbox)}")


def test_a_vmm_has_no_privilege(vmm):
    status = status_of(vmm.name)
    assert int(*status["CapPrm"], 16) == int(*status["CapEff"], 16) == 0
    assert status["NSsid"][-1] == status["NSpid"][-1]
    assert b"WARREN" not in (vmm / "environ").read_bytes()
    assert "0" not in status["Uid"] or not IS_ROOT


@needs_qemu
def test_qemu_has_two_filters(vmm):
    status = status_of(vmm.name)
    assert status["NoNewPrivs"] == ["1"]
    assert int(*status["Seccomp_filters"]) >= 2, "the launcher's, and QEMU's own"


@needs_qemu
def test_a_vmm_can_write_only_to_its_own_disk_and_device_state(vmm):
    writable, readable = set(), set()
    for link in (vmm / "fd").iterdir():
        target = os.readlink(link)
        if link.is_file() and target.startswith("/") and not target.startswith("/memfd:"):
            flags = (vmm / "fdinfo" / link.name).read_text().split()[3]
            is_writable = int(flags, 8) & os.O_ACCMODE != os.O_RDONLY
            (writable if is_writable else readable).add(Path(target).name)
    assert writable == {"disk", "capture"}
    assert readable == {"kernel", "initramfs", "root", "system", "memory"}
    mappings = [line.split() for line in (vmm / "maps").read_text().splitlines()]
    assert {each[1] for each in mappings if each[-1].endswith("/memory")} == {"rw-p"}


@needs_root
@needs_qemu
def test_qemu_sees_only_the_system_and_itself(vmm):
    for kind in ["mnt", "pid", "ipc", "uts"]:
        assert os.readlink(vmm / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}")
    root = vmm / "root"
    expected = {"usr", "lib", "lib64", "etc", "dev", "sys", "warren-preload.so"}
    assert set(os.listdir(root)) == expected
    assert (os.listdir(root / "etc"), os.listdir(root / "dev")) == (["ld.so.cache"], ["urandom"])
    mounts = [line.split() for line in (vmm / "mountinfo").read_text().splitlines()]
    assert {mount[5].split(",")[0] for mount in mounts} == {"ro"}


@needs_root
def test_each_vm_has_a_uid_of_its_own_whichever_worker_runs_it(make_cluster):
    first = random.randrange(2_000_000_000, 2_100_000_000)
    cluster = make_cluster(f"--vmm-uids={first}-{first + 1}", "--workers=2", pool=0)

    def uid_of(sandbox):
        status = status_of(vmm_of(cluster, sandbox))
        (only,) = {*status["Uid"], *status["Gid"]}
        return int(only)

    kept, deleted = cluster.api.create(), cluster.api.create()
    assert {uid_of(kept), uid_of(deleted)} == {first, first + 1}
    assert kept.info()["node"] != deleted.info()["node"]

    # A worker that adopts a VM takes its uid again.
    kept_lease = LEASES / str(uid_of(kept))
    kept_lease.unlink()
    cluster.kill(kept.info()["node"])
    wait_until(kept_lease.is_symlink, "its lease")
    assert kept_lease.readlink() == folder_of(cluster, kept)
    refused = cluster.api.finish(cluster.api.post("/v1/sandboxes", {"template": "base"}))
    assert "all 2 uids of --vmm-uids are in use" in refused["terminal_error"]["message"]

    free = uid_of(deleted)
    lease = LEASES / str(free)
    deleted.delete()
    wait_until(lambda: not lease.is_symlink(), "its uid to be given back")
    lease.symlink_to(cluster.folder / "a VM that has gone")
    assert uid_of(cluster.api.create()) == free
    assert cluster.stop() == 0
    assert not lease.is_symlink() and not kept_lease.is_symlink()


@needs_root
@needs_qemu
def test_one_user_and_no_jail_on_request(make_cluster):
    cluster = make_cluster("--vmm-user=nobody", "--vmm-jail=off", "--vmm-cgroup=none", pool=0)
    sandbox = cluster.api.create()
    assert set(status_of(vmm_of(cluster, sandbox))["Uid"]) == {str(pwd.getpwnam("nobody").pw_uid)}
    assert not any(cluster.api.nodes()[0]["confinement"].values())
    for lack in ["VMMs share one user", "VMMs have no jail", "VMMs have no cgroup limits"]:
        assert lack in cluster.log("worker-1")

    # Without its record, it is a VM as the first release made them.
    (folder_of(cluster, sandbox) / "confinement").unlink()
    cluster.kill("worker-1")
    assert sandbox.sh("echo adopted") == "adopted\n"


def test_a_node_says_what_it_runs_and_enforces(cluster):
    (node,) = cluster.api.nodes()
    assert node["confinement"]["own_user"] == node["confinement"]["jail"] == IS_ROOT
    assert node["confinement"]["cgroup"] == HAS_CGROUPS
    assert f": {node['cpu_model']}" in Path("/proc/cpuinfo").read_text()
    if node["vmm"] == "qemu":
        banner = subprocess.check_output(["qemu-system-x86_64", "--version"], text=True)
        assert f"version {node['vmm_version']} " in banner
    table = cluster.cli("nodes", "ls").stdout.decode()
    assert node["vmm_version"] in table and node["cpu_model"] in table


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vmm-uids=0-70000", "--vmm-uids is FIRST-LAST"),
        ("--vmm-uids=70000-70001 --vmm-user=nobody", "not both"),
        ("--vmm-cgroup=../elsewhere", "--vmm-cgroup is auto, none, or a path"),
        ("--vmm-cgroup=none --vmm-cpu-percent=50", "--vmm-cpu-percent cannot be enforced"),
        ("--vmm-cgroup=none --vmm-extra-memory-mib=99", "--vmm-extra-memory-mib cannot be"),
        ("--vmm-cgroup=none --vmm-disk-iops=50", "--vmm-disk-iops cannot be enforced"),
        pytest.param("--vmm-jail=maybe", "--vmm-jail is on, off or auto", marks=needs_qemu),
        pytest.param(
            "--vmm-cgroup=vms",
            "--vmm-cgroup cannot be enforced",
            marks=pytest.mark.skipif(HAS_CGROUPS, reason="this host can enforce it"),
        ),
    ],
)
def test_a_setting_that_cannot_be_enforced_is_refused(tmp_path, flags, message):
    result = run_worker(tmp_path, "--state-dir=state", "--allow-emulation", *flags.split())
    assert result.returncode == 1
    assert message in result.stderr
