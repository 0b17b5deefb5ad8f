"""Fork, suspend and wake, timed at a worker's orders: on XFS with reflinks, and without them.

A fork is a snapshot and one child. Each sample starts from a new sandbox, and all that the last one
left has been removed.
"""

import ctypes
import json
import mmap
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, wait_until
from harness.lone_worker import LoneWorker

from ..bare_firecracker import full_snapshot
from ..context import Bench
from ..results import Result, Timings

MIB = 1 << 20
DIRTY_MIB = 16
SHARED_MIB = 100
CHILDREN = 10


@dataclass
class Figures:
    create: Timings = field(default_factory=Timings)
    fork: Timings = field(default_factory=Timings)
    stall: Timings = field(default_factory=Timings)
    suspend: Timings = field(default_factory=Timings)
    wake: Timings = field(default_factory=Timings)


def measure(bench: Bench) -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as name:
        folder = Path(name)
        kind = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", folder], text=True)
        yield from on_file_system(bench, folder / "plain", kind.strip(), has_targets=False)
        if os.geteuid() != 0:
            print("Skipping XFS: only root can mount it.", file=sys.stderr)
            return
        with xfs(folder) as mounted:
            yield from on_file_system(bench, mounted, "XFS", has_targets=True)


@contextmanager
def xfs(folder: Path) -> Iterator[Path]:
    image, mounted = folder / "xfs.img", folder / "xfs"
    mounted.mkdir()
    with image.open("wb") as file:
        file.truncate(16 << 30)
    subprocess.run(["mkfs.xfs", "-q", "-m", "reflink=1", image], check=True)
    subprocess.run(["mount", "-o", "loop", image, mounted], check=True)
    try:
        yield mounted
    finally:
        subprocess.run(["umount", "--lazy", mounted], check=True)


def on_file_system(bench: Bench, folder: Path, name: str, has_targets: bool) -> Iterator[Result]:
    samples = 2 if bench.quick else 5
    with LoneWorker(folder, "--memory-overcommit=2000") as worker:
        cycle(worker, 1)  # each shape boots, and has its bases pinned, once
        cycle(worker, 1, memory_mib=2048)
        bench.accelerator = "kvm" if "run on KVM" in worker.log() else "emulation"
        usual = cycle(worker, samples)
        large = cycle(worker, samples, memory_mib=2048)
        dirtier = cycle(worker, samples, dirty_mib=10 * DIRTY_MIB)
        comparisons = [
            ("fork of 2 GiB", large.fork, "512 MiB", usual.fork, 1.5),
            ("suspend of 2 GiB", large.suspend, "512 MiB", usual.suspend, 1.5),
            ("fork, 160 MiB dirty", dirtier.fork, "16 MiB", usual.fork, 10),
            ("suspend, 160 MiB dirty", dirtier.suspend, "16 MiB", usual.suspend, 10),
            ("parent's stall", usual.stall, *plain_snapshots(worker, samples), 0.2),
            ("wake", usual.wake, "create, no pool", usual.create, 2),
        ]
        for what, ours, against, baseline, target in comparisons:
            goal = target if has_targets else None
            yield Result(f"{what} ({name})", "ms", ours, against, baseline, goal)
        if bench.quick:
            return
        added = [memory_of_children(worker) / MIB]
        what = f"memory of {CHILDREN} children ({name})"
        yield Result(what, "MiB", added, "parent's dirty", [SHARED_MIB], 2 if has_targets else None)
        heavy = cycle(worker, 1, dirty_mib=200, disk_mib=1024)
        for what in ("fork", "stall", "suspend", "wake"):
            yield Result(f"{what}, 200 MiB and 1 GiB of disk ({name})", "ms", getattr(heavy, what))


def dirty(worker: LoneWorker, sandbox: str, memory_mib: int, disk_mib: int = 0) -> None:
    worker.sh(
        sandbox,
        f"""head -c 1M /dev/urandom > /tmp/block
        copy() {{ yes /tmp/block | head -n $1 | xargs -r cat; }}
        copy {memory_mib} > /dev/shm/dirty
        copy {disk_mib} | dd of=dirty bs=1M iflag=fullblock oflag=direct
        """,
    )


def clear(worker: LoneWorker) -> None:
    worker.destroy(*worker.sandboxes())
    worker.drop(*({"id": each} for each in worker.order("LIST_SNAPSHOTS")["ids"]))
    wait_until(lambda: not any(worker.state.glob("[sv]*/*")), "all files to go")


def cycle(
    worker: LoneWorker,
    samples: int,
    memory_mib: int = 512,
    dirty_mib: int = DIRTY_MIB,
    disk_mib: int = 0,
) -> Figures:
    figures = Figures()
    for _ in range(samples):
        with figures.create.sample():
            sandbox = worker.create(memory_mib)
        dirty(worker, sandbox, dirty_mib, disk_mib)
        with figures.fork.sample():
            snapshot = worker.snapshot(sandbox)
            worker.restore(snapshot)
        figures.stall.append(snapshot["stall_us"] / 1000)
        with figures.suspend.sample():
            snapshot = worker.snapshot(sandbox, end_sandbox=True)
        with figures.wake.sample():
            worker.restore(snapshot, sandbox)
        clear(worker)
    return figures


# ---- The VMM's own way ----


def migrate(monitor_path: Path, output: Path, timings: Timings) -> None:
    def command(name: str, **arguments: object) -> bytes:
        return json.dumps({"execute": name, "arguments": arguments}).encode()

    folder = os.open(monitor_path.parent, os.O_PATH)
    with socket.socket(socket.AF_UNIX) as monitor, output.open("wb") as file:
        monitor.connect(f"/proc/self/fd/{folder}/{monitor_path.name}")
        os.close(folder)
        wanted = {"events": True, "x-ignore-shared": False}
        capabilities = [{"capability": name, "state": state} for name, state in wanted.items()]
        monitor.sendall(
            command("qmp_capabilities")
            + command("migrate-set-capabilities", capabilities=capabilities)
            + command("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        )
        socket.send_fds(monitor, [command("getfd", fdname="out")], [file.fileno()])
        with timings.sample():
            monitor.sendall(command("stop") + command("migrate", uri="fd:out"))
            end = next(
                line for line in monitor.makefile() if re.search("complete|fail|error", line)
            )
        assert "completed" in end, end
    output.unlink()


def plain_snapshots(worker: LoneWorker, samples: int) -> tuple[str, Timings]:
    is_firecracker = "the VMM is Firecracker" in worker.log()
    timings = Timings()
    for _ in range(samples):
        dirty(worker, worker.create(), DIRTY_MIB)
        worker.kill()  # which frees the VMM's monitor
        (vm,) = worker.state.glob("vms/*")
        if is_firecracker:
            full_snapshot(vm, timings)
        else:
            migrate(vm / "monitor.sock", worker.folder / "migrated", timings)
        worker.start()
        clear(worker)
    return "Firecracker's full snapshot" if is_firecracker else "QEMU migrate", timings


# ---- Shared pages ----


def cached_bytes(path: Path) -> int:
    size = path.stat().st_size
    pages = (ctypes.c_ubyte * -(-size // mmap.PAGESIZE))()
    with path.open("rb") as file, mmap.mmap(file.fileno(), size, mmap.MAP_PRIVATE) as view:
        address = ctypes.addressof(ctypes.c_char.from_buffer(view))
        assert (
            ctypes.CDLL(None).mincore(ctypes.c_void_p(address), ctypes.c_size_t(size), pages) == 0
        )
    return bytes(pages).count(1) * mmap.PAGESIZE


def memory_in_use(worker: LoneWorker) -> int:
    """What VMMs have to themselves, and the page cache of all but the bases, which all share."""
    files = {
        path.stat().st_ino: path
        for name in ("overlay", "overlay.merged", "disk")
        for path in worker.state.glob(f"*/*/{name}")
    }
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in worker.vmms())
    private = sum(int(kib) * 1024 for kib in re.findall(r"RssAnon:\s*(\d+)", statuses))
    return private + sum(map(cached_bytes, files.values()))


def memory_of_children(worker: LoneWorker) -> int:
    """Beyond that of as many idle sandboxes, once each child has read all that it inherited."""
    for _ in range(CHILDREN):
        worker.sh(worker.create(), "cat /dev/null")
    idle = memory_in_use(worker)
    clear(worker)

    parent = worker.create()
    dirty(worker, parent, SHARED_MIB)
    snapshot = worker.snapshot(parent)
    worker.destroy(parent)
    for _ in range(CHILDREN):
        worker.sh(worker.restore(snapshot), "cat /dev/shm/dirty > /dev/null")
    added = memory_in_use(worker) - idle
    clear(worker)
    return added
