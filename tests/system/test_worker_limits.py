"""cgroup v2 holds each VM to its limits. `make test-kvm` runs these on a host that has it."""

import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import Cluster, process_is_alive, wait_until
from vmm_tools import CGROUPS, HAS_CGROUPS, cgroup_of, folder_of, vmm_of

pytestmark = pytest.mark.skipif(not HAS_CGROUPS, reason="needs root and cgroup v2: `make test-kvm`")

MIB = 1 << 20
CPU_PERCENT = 50
DISK_MIBPS = 8
EXTRA_MIB = 48
GUEST_MIB = 256


@pytest.fixture(scope="module")
def parent():
    path = CGROUPS / f"warren-test-{secrets.token_hex(4)}"
    yield path
    path.rmdir()


@pytest.fixture(scope="module")
def limited(tmp_path_factory, parent):
    flags = [
        f"--vmm-cgroup={parent.name}",
        f"--vmm-cpu-percent={CPU_PERCENT}",
        f"--vmm-disk-mibps={DISK_MIBPS}",
        f"--vmm-extra-memory-mib={EXTRA_MIB}",
    ]
    with Cluster(tmp_path_factory.mktemp("limited"), *flags, pool=0) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def neighbour(limited):
    with limited.api.create() as sandbox:
        yield sandbox


@pytest.fixture
def glutton(limited):
    with limited.api.create(resources={"memory_mib": GUEST_MIB}) as sandbox:
        yield sandbox


def counter(path, name):
    """From a file of `name value` lines, or of `name=value` words, summed over its devices."""
    words = path.read_text().replace("=", " ").split()
    return sum(int(words[at + 1]) for at, word in enumerate(words) if word == name)


def in_background(sandbox, script):
    sandbox.sh(f"setsid sh -c '{script}' >/dev/null 2>&1 &")


def periods(cgroup):
    """The kernel's count of 100 ms periods in which the cgroup ran."""
    return counter(cgroup / "cpu.stat", "nr_periods")


def test_a_vmm_has_a_cgroup_apart_from_its_worker(limited, parent, neighbour):
    cgroup = cgroup_of(vmm_of(limited, neighbour))
    assert cgroup.parent == parent
    assert (cgroup / "cpu.max").read_text() == f"{CPU_PERCENT * 1000} 100000\n"
    assert (cgroup / "memory.max").read_text() == f"{(512 + 4 + EXTRA_MIB) * MIB}\n"
    assert (cgroup / "pids.max").read_text() == "129\n"
    assert f"rbps={DISK_MIBPS * MIB} wbps={DISK_MIBPS * MIB} " in (cgroup / "io.max").read_text()
    assert all(limited.api.nodes()[0]["confinement"].values())


def timer_threads():
    found = set()
    for pid in Path("/proc/2/task/2/children").read_text().split():
        with suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text().startswith("kvm-pit/"):
                found.add(int(pid))
    return found


def test_no_timer_thread_of_kvm_runs_outside_its_cgroup(limited):
    earlier = timer_threads()
    with limited.api.create() as sandbox:
        threads = timer_threads() - earlier
        assert len(threads) == (sandbox.info()["runtime"]["vmm"] == "firecracker")
        cgroup = cgroup_of(vmm_of(limited, sandbox))
        wait_until(lambda: all(cgroup_of(pid) == cgroup for pid in threads), "its move")


def test_a_guest_that_eats_cpu_is_throttled(limited, glutton, neighbour):
    cgroup = cgroup_of(vmm_of(limited, glutton))
    stat = cgroup / "cpu.stat"
    in_background(glutton, "while :; do :; done")
    first_period, used, throttled = (
        periods(cgroup),
        counter(stat, "usage_usec"),
        counter(stat, "nr_throttled"),
    )
    wait_until(lambda: counter(stat, "nr_throttled") >= throttled + 10, "it to be throttled")
    assert neighbour.sh("echo here") == "here\n"
    used = counter(stat, "usage_usec") - used
    # Two more, for the periods that the counts cut through.
    assert used <= (periods(cgroup) - first_period + 2) * CPU_PERCENT * 1000


def test_a_guest_that_eats_its_disk_is_slowed(limited, glutton, neighbour):
    cgroup = cgroup_of(vmm_of(limited, glutton))
    first_second = float(Path("/proc/uptime").read_text().split()[0])
    in_background(glutton, "dd if=/dev/zero of=/var/tmp/fill bs=1M count=200 oflag=direct")
    disk = folder_of(limited, glutton) / "disk"
    wait_until(lambda: disk.stat().st_blocks * 512 > 48 * MIB, "the guest to write")
    assert neighbour.sh("echo here > note; sync note; cat note") == "here\n"
    wait_until(lambda: counter(cgroup / "io.stat", "wbytes") >= 16 * MIB, "its writes to count")
    written = counter(cgroup / "io.stat", "wbytes")
    seconds = float(Path("/proc/uptime").read_text().split()[0]) - first_second
    assert written <= (seconds + 1) * DISK_MIBPS * MIB


def test_a_guest_that_eats_memory_is_held_and_lives(limited, glutton, neighbour):
    cgroup = cgroup_of(vmm_of(limited, glutton))
    limit = int((cgroup / "memory.max").read_text())
    # First all of the guest's own, and then the host's cache of its disk.
    in_background(glutton, "tail /dev/zero; cat /dev/zero > /var/tmp/fill")
    wait_until(lambda: counter(cgroup / "memory.events", "max") > 0, "it to reach its limit")
    assert neighbour.sh("echo here") == "here\n"
    assert glutton.sh("echo alive") == "alive\n"
    assert int((cgroup / "memory.current").read_text()) <= limit
    assert counter(cgroup / "memory.events", "oom_kill") == 0


@pytest.mark.parametrize("worker_is_away", [False, True])
def test_a_vmm_that_outgrows_its_memory_fails_with_the_reason(
    limited, glutton, neighbour, worker_is_away
):
    vmm = vmm_of(limited, glutton)
    cgroup = cgroup_of(vmm)
    if worker_is_away:
        os.kill(limited.pid("worker-1"), signal.SIGSTOP)
    (cgroup / "memory.max").write_text(str(MIB))
    wait_until(lambda: not process_is_alive(vmm), "the kernel to kill it")
    if worker_is_away:
        limited.kill("worker-1")
    info = wait_until(lambda: (i := glutton.info())["state"] == "failed" and i, "it to fail")
    assert "for lack of memory, at its limit of 1 MiB" in info["failure_message"]
    wait_until(lambda: not cgroup.exists(), "its cgroup to go")
    assert neighbour.sh("echo here") == "here\n"
