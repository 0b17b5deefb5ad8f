"""Moving a large file in and out of a sandbox, and what a stalled download costs others."""

from collections.abc import Iterator

from harness import Cluster, Sandbox, reset_peak_kib, resident_kib

from ..bare import MIB, BareVmm
from ..baselines import bare_vmm
from ..client import Client
from ..context import Bench
from ..results import Result, Timings

FLAT_MEMORY_MIB = 16
DAEMONS = ("gateway", "broker", "worker-1")
BATCH = 5


def measure(bench: Bench) -> Iterator[Result]:
    with bench.cluster(pool=0) as cluster:
        bare = bare_vmm(cluster)
        with cluster.api.create() as sandbox, cluster.api.create() as neighbour:
            yield from transfers(bench, cluster, sandbox, bare)
            yield stalled_download(bench, sandbox, neighbour)


def content_url(sandbox: Sandbox, name: str) -> str:
    return f"{sandbox.path}/files/content?path={name}"


def upload(sandbox: Sandbox, size_mib: int) -> None:
    block = bytes(MIB)
    headers = {"Content-Length": str(size_mib * MIB)}
    blocks = (block for _ in range(size_mib))
    sandbox.api.request("PUT", content_url(sandbox, "big"), data=blocks, headers=headers).expect(
        200
    )


def download(sandbox: Sandbox, size_mib: int) -> None:
    connection = sandbox.api.send("GET", content_url(sandbox, "big"))
    response, space = connection.getresponse(), bytearray(MIB)
    received = sum(iter(lambda: response.readinto(space), 0))
    connection.close()
    assert received == size_mib * MIB


def transfers(bench: Bench, cluster: Cluster, sandbox: Sandbox, bare: BareVmm) -> Iterator[Result]:
    size_mib, runs = (32, 1) if bench.quick else (1024, 3)
    channel = bare.channel_rates(size_mib * MIB, runs)
    before_kib = {name: reset_peak_kib(cluster.pid(name)) for name in DAEMONS}

    writes, reads, uploads, downloads = Timings(), Timings(), Timings(), Timings()
    for _ in range(runs):
        sandbox.sh("rm -f big; sync")
        with writes.sample():
            sandbox.sh(f"exec dd if=/dev/zero of=big bs=1M count={size_mib}")
        sandbox.sh("sync")
        with reads.sample():
            sandbox.sh("exec dd if=big of=/dev/null bs=1M")
        sandbox.sh("rm big; sync")
        with uploads.sample():
            upload(sandbox, size_mib)
        sandbox.sh("sync")
        with downloads.sample():
            download(sandbox, size_mib)

    def rates(timings: Timings) -> list[float]:
        return [size_mib / (milliseconds / 1000) for milliseconds in timings]

    for name, ours, verb, guests in (
        ("upload", uploads, "write", writes),
        ("download", downloads, "read", reads),
    ):
        candidates = {f"guest's {verb}": rates(guests), "raw channel": channel}
        slower = min(candidates, key=lambda candidate: sum(candidates[candidate]))
        title = f"{name} of {size_mib} MiB"
        yield Result(title, "MiB/s", rates(ours), slower, candidates[slower], 0.5, True)

    growth_kib = max(
        resident_kib(cluster.pid(name), "VmHWM") - before_kib[name] for name in DAEMONS
    )
    title = "largest growth of a daemon meanwhile"
    yield Result(title, "MiB", [growth_kib / 1024], "budget", [FLAT_MEMORY_MIB], target=1)


def stalled_download(bench: Bench, sandbox: Sandbox, neighbour: Sandbox) -> Result:
    usual, beside_stall = Timings(), Timings()
    sandbox.sh("truncate -s 8G hollow")
    with Client(neighbour.api) as client:

        def run_batch(timings: Timings) -> None:
            # The first runs warm up, and give the download time to fill every buffer on its way.
            for _ in range(BATCH):
                client.run(neighbour.path, ["true"])
            for _ in range(BATCH):
                with timings.sample():
                    client.run(neighbour.path, ["true"])

        for _ in range(bench.samples):
            run_batch(usual)
            connection = sandbox.api.send("GET", content_url(sandbox, "hollow"))
            with connection.getresponse() as response:
                assert response.status == 200
                run_batch(beside_stall)
            connection.close()
    return Result("exec beside a stalled download", "ms", beside_stall, "usual exec", usual, 1.5)
