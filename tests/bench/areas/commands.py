"""Running commands in a sandbox, and streaming their output."""

import shlex
from collections.abc import Iterator

from harness import BUILD, Cluster, Sandbox, reset_peak_kib, resident_kib

from ..bare import MIB, BareVmm
from ..baselines import bare_vmm
from ..client import Client
from ..context import Bench
from ..results import Result, Timings

BATCH = 5
FLAT_MEMORY_MIB = 8

# The guest's cheapest way to start a program and wait for it. The first runs only warm it up.
SPAWN_LOOP = f"""
import os, time
times = []
for _ in range({2 * BATCH}):
    start = time.perf_counter()
    os.waitpid(os.posix_spawn("/usr/bin/true", ["true"], {{}}), 0)
    times.append((time.perf_counter() - start) * 1000)
print(*times[{BATCH}:])
"""

# The cheapest way to take a program's output: a large pipe, and a reader that drops what it gets.
PIPE_READER = f"""
import fcntl, os, time
fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, {MIB})
space = bytearray({MIB})
start = time.perf_counter()
while os.readv(0, [space]):
    pass
print((time.perf_counter() - start) * 1000)
"""


def measure(bench: Bench) -> Iterator[Result]:
    with bench.cluster(pool=0) as cluster:
        bare = bare_vmm(cluster)
        with cluster.api.create() as sandbox:
            yield from exec_true(bench, sandbox)
            yield from streaming(bench, cluster, sandbox, bare)


def exec_true(bench: Bench, sandbox: Sandbox) -> Iterator[Result]:
    program = (BUILD / "bench/plain-spawn").read_bytes()
    assert sandbox.exec(["sh", "-c", "cat >plain && chmod +x plain"], stdin=program).exit_code == 0
    execs, baseline, plain, questions = Timings(), Timings(), Timings(), Timings()
    with Client(sandbox.api) as client:
        for _ in range(bench.samples):
            plain += map(float, sandbox.exec(["./plain", str(2 * BATCH)]).stdout.split()[BATCH:])
            baseline += map(float, sandbox.exec(["python3", "-Sc", SPAWN_LOOP]).stdout.split())
            for _ in range(BATCH):
                result = client.call("POST", f"{sandbox.path}/exec", {"command": ["true"]})
            for _ in range(BATCH):
                with execs.sample():
                    client.run(sandbox.path, ["true"])
            # What every exec pays before the agent does any work.
            for _ in range(BATCH):
                with questions.sample():
                    client.call("GET", f"{sandbox.path}/processes/{result['process_id']}")
    assert len(baseline) == len(plain) == len(execs)
    yield Result("exec of true", "ms", execs, "guest's spawn", baseline, target=1.3)
    yield Result("a question to the guest's agent", "ms", questions)
    floor = [spawn + question for spawn, question in zip(plain, questions, strict=True)]
    yield Result("a spawn with pipes, plus that question", "ms", floor, "guest's spawn", baseline)


def streaming(bench: Bench, cluster: Cluster, sandbox: Sandbox, bare: BareVmm) -> Iterator[Result]:
    size_mib, runs = (32, 1) if bench.quick else (1024, 3)
    baseline = bare.channel_rates(size_mib * MIB, runs)

    relays = [cluster.pid("gateway"), cluster.pid("worker-1")]
    before_kib = sum(map(reset_peak_kib, relays))
    timings, piped = Timings(), Timings()
    command = ["dd", "if=/dev/zero", "bs=1M", f"count={size_mib}", "status=none"]
    with Client(sandbox.api) as client:
        for _ in range(runs):
            with timings.sample():
                received = client.drain_command(sandbox.path, command)
            assert received >= size_mib * MIB * 4 / 3, "less came than the output's base64"
            pipeline = f"{shlex.join(command)} | python3 -Sc {shlex.quote(PIPE_READER)}"
            piped.append(float(sandbox.sh(pipeline)))
    growth_kib = sum(resident_kib(pid, "VmHWM") for pid in relays) - before_kib

    rates = [size_mib / (milliseconds / 1000) for milliseconds in timings]
    name = f"streaming {size_mib} MiB of output"
    yield Result(name, "MiB/s", rates, "raw channel", baseline, target=0.5, higher_is_better=True)
    # The guest's one vCPU runs the pipe and the channel in turn, so their times add up.
    ceiling = [
        1 / (milliseconds / 1000 / size_mib + 1 / channel)
        for milliseconds, channel in zip(piped, baseline, strict=True)
    ]
    name = "the same, beside what the guest's pipe allows"
    yield Result(name, "MiB/s", rates, "pipe, then channel", ceiling, higher_is_better=True)
    name = "peak growth of gateway and worker meanwhile"
    yield Result(name, "MiB", [growth_kib / 1024], "budget", [FLAT_MEMORY_MIB], target=1)
