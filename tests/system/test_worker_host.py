"""Shapes, pools, capacity, the boot cache, and what a worker refuses to start with."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, CACHE, wait_until

WAIT = {"Prefer": "wait"}


def refusal_of(api, **resources):
    """Why a create failed, whether the broker refused it or the worker."""
    answer = api.post("/v1/sandboxes", {"template": "base", "resources": resources}, headers=WAIT)
    if answer.status != 202:
        return answer.json["message"]
    return api.finish(answer)["terminal_error"]["message"]


def private_cache(tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir(mode=0o700)
    for shared in ["images", "templates", "recipes"]:
        (cache / shared).symlink_to(CACHE / shared)
    return cache


def run_worker(tmp_path, *flags):
    addresses = [
        "--join=ipc://none",
        "--order-listen=ipc://orders",
        "--stream-listen=ipc://streams",
    ]
    return subprocess.run(
        [BIN / "warren-worker", f"--cache={tmp_path}", *addresses, *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="a sandbox gets only real CPUs")
@pytest.mark.parametrize("rounds", [2, pytest.param(30, marks=pytest.mark.slow)])
def test_another_shape(api, rounds):
    def use(_):
        with api.create(resources={"vcpu": 2, "memory_mib": 1024}) as sandbox:
            assert sandbox.sh("nproc") == "2\n"
            assert 900 < int(sandbox.sh("free -m | awk '/Mem/ {print $2}'")) <= 1024
            sandbox.act("pause")
            sandbox.act("resume")
            parallel = "seq 12 | xargs -P4 -n1 sh -c 'head -c 200000 /dev/zero | cksum' | uniq -c"
            assert sandbox.sh(parallel).split()[0] == "12"

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(use, range(rounds)))


@pytest.mark.parametrize("disk_mib", [256, 20480])
def test_another_disk_size(make_sandbox, disk_mib):
    sandbox = make_sandbox(resources={"disk_mib": disk_mib})
    assert 0.9 * disk_mib < int(sandbox.sh("df -m --output=size / | tail -1")) <= disk_mib
    assert sandbox.sh("echo kept > file; sync; cat file") == "kept\n"


def test_the_guests_clock_runs_at_the_right_rate(sandbox):
    sandbox.exec(["sleep", "3"])
    for _ in range(3):
        earliest = time.time()
        assert earliest - 0.5 < float(sandbox.sh("date +%s.%N")) < time.time() + 0.5
    with open("/proc/cpuinfo") as cpuinfo:
        has_tsc = " tsc " in cpuinfo.read()
    source = sandbox.sh("cat /sys/devices/system/clocksource/*/current_clocksource")
    assert source in ("tsc\n", "kvm-clock\n") or not has_tsc


# push rbx; pushf; popf; mov ecx, 1 << 28; add rax, rcx; cmpxchg16b [rdi]; pushf; pop rax; pop rbx
LEAKS_INTO_FLAGS = """
import ctypes, mmap
pages = mmap.mmap(-1, 8192, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
pages.write(bytes.fromhex("53 9c 9d b900000010 4801c8 480fc70f 9c 58 5b c3"))
start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
flags = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)(start)
print(any(flags(start + 4096) & 1 << 28 for _ in range(100)))
"""


def test_the_kernel_avoids_cmpxchg16b_just_where_it_corrupts_the_flags(sandbox):
    is_faulty = {b"True\n": True, b"False\n": False}[
        sandbox.exec(["python3", "-c", LEAKS_INTO_FLAGS]).stdout
    ]
    assert ("cx16" not in sandbox.sh("cat /proc/cpuinfo").split()) == is_faulty
    assert "x86-64-v2 (supported" in sandbox.sh("ld.so --help")


def test_a_flood_on_the_console_costs_the_host_nothing(cluster, sandbox):
    logged = len(cluster.log("worker-1"))
    sandbox.sh("head -c 100000 /dev/zero | tr '\\0' x > /dev/ttyS0", user="root")
    assert "xxxx" not in cluster.log("worker-1")[logged:]
    assert sandbox.sh("echo ok") == "ok\n"


def test_pools_refill_heal_and_give_way_until_the_host_is_full(make_cluster):
    cluster = make_cluster(
        "--memory-mib", "1024", "--memory-overcommit", "100", "--pool-max", "2", pool=2
    )

    def wait_for_warm(count, but=frozenset(), sandboxes=0):
        def is_settled():
            ready = sum(pool["ready"] for pool in cluster.api.nodes()[0]["pools"])
            vmms = cluster.vmms()
            return ready == count and len(vmms) == count + sandboxes and not vmms & but and vmms

        return wait_until(is_settled, f"{count} warm VMs")

    victim, _ = wait_for_warm(2)
    os.kill(victim, signal.SIGKILL)
    warm = wait_for_warm(2, but={victim})

    first, second = cluster.api.create(), cluster.api.create()
    assert first.info()["from_pool"]
    assert wait_for_warm(0, sandboxes=2) == warm
    assert "full" in refusal_of(cluster.api)
    first.delete()
    second.delete()
    wait_for_warm(2, but=warm)

    assert "2048 MiB" in refusal_of(cluster.api, memory_mib=2048)
    cores = len(os.sched_getaffinity(0))
    if cores < 32:
        assert "CPU" in refusal_of(cluster.api, vcpu=cores + 1)
    if cores >= 2:
        with cluster.api.create(resources={"vcpu": 2, "memory_mib": 1024}):
            wait_for_warm(0, sandboxes=1)


def test_workers_share_a_boot_and_redo_a_damaged_one(make_cluster, tmp_path):
    cache = private_cache(tmp_path)
    cluster = make_cluster("--workers", "2", pool=0, env={"WARREN_CACHE": str(cache)})

    def boots():
        return (cluster.log("worker-1") + cluster.log("worker-2")).count("booted in")

    assert boots() == 1
    (memory,) = cache.glob("boots/*/memory")
    assert memory.stat().st_blocks * 512 < memory.stat().st_size / 2
    survivor = cluster.api.create()

    state = memory.with_name("state")
    size = state.stat().st_size
    state.chmod(0o600)
    state.write_bytes(bytes(size))
    with cluster.api.create() as sandbox:
        assert sandbox.sh("echo ok") == "ok\n"
    assert boots() == 2
    assert len(list(cache.glob("boots/*/memory"))) == 1
    assert not memory.exists()
    assert survivor.sh("echo ok") == "ok\n"


def test_emulation_needs_consent(tmp_path):
    result = run_worker(tmp_path, "--state-dir=state", "--accelerator=emulation")
    assert result.returncode == 1
    assert "--allow-emulation" in result.stderr


@pytest.mark.parametrize(
    ("vmm", "reason"),
    [("firecracker", "Firecracker is not available: it needs KVM"), ("xen", "not `xen`")],
)
def test_a_vmm_that_cannot_be_had_is_refused(tmp_path, vmm, reason):
    flags = ["--state-dir=state", "--accelerator=emulation", "--allow-emulation", f"--vmm={vmm}"]
    result = run_worker(tmp_path, *flags)
    assert result.returncode == 1
    assert reason in result.stderr


@pytest.mark.parametrize("flags", [["--allow-emulation"], ["--teardown"]])
def test_a_state_directory_has_one_worker(cluster, sandbox, tmp_path, flags):
    result = run_worker(tmp_path, f"--state-dir={cluster.data_dir}/workers/worker-1", *flags)
    assert result.returncode == 1
    assert "another worker" in result.stderr
    assert sandbox.sh("echo ok") == "ok\n"
