"""What a VMM's process is left with."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

LANDLOCK_CREATE_RULESET = 444
HAS_LANDLOCK = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) > 0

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
    claims = cluster.data_dir.glob("workers/*/vms/*/claim")
    (folder,) = [claim.parent for claim in claims if sandbox.id.encode() in claim.read_bytes()]
    processes = [Path(f"/proc/{pid}") for pid in cluster.vmms()]
    (process,) = [each for each in processes if os.readlink(each / "fd/1") == f"{folder}/output"]
    return process


def test_a_vmm_has_no_privilege(vmm):
    status = dict(line.split(":", 1) for line in (vmm / "status").read_text().splitlines())
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
    assert int(status["NoNewPrivs"]) == 1
    assert int(status["Seccomp_filters"]) >= 2, "the launcher's, and QEMU's own"
    assert status["NSsid"].split()[-1] == status["NSpid"].split()[-1]
    assert b"WARREN" not in (vmm / "environ").read_bytes()
    has_every_user = Path("/proc/self/uid_map").read_text().split()[2] == str(2**32 - 1)
    assert "0" not in status["Uid"].split() or not has_every_user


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
