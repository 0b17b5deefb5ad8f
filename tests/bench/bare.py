"""What the baselines of both VMMs share: a VMM with nothing of Warren's around it."""

import secrets
import shutil
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness import BUILD, CACHE, Cluster

from .results import Timings

TIMEOUT_SECONDS = 120
MIB = 1 << 20


class BareVmm(ABC):
    name: str

    def __init__(self, cluster: Cluster) -> None:
        """`cluster` must have no pool."""
        self._folder = Path(tempfile.mkdtemp(dir=cluster.folder))
        # It is never brought up, and goes with the benchmark's network namespace.
        self._tap = f"bare{secrets.token_hex(4)}"
        subprocess.run(["ip", "tuntap", "add", self._tap, "mode", "tap"], check=True)

    @abstractmethod
    def restore(self, timings: Timings, caller: str = "first-answer") -> None:
        """Takes one sample: from the VMM's start until `caller` has its answer from the agent."""

    @abstractmethod
    def _raw_guest(self, initramfs: Path) -> AbstractContextManager[socket.socket]:
        """Boots it, and gives its channel."""

    def channel_rates(self, size: int, count: int) -> list[float]:
        """MiB/s from a guest that only writes to its channel, for `count` runs of `size` bytes."""
        with self._raw_guest(self._raw_initramfs()) as channel:
            channel.settimeout(TIMEOUT_SECONDS)
            _discard(channel, MIB)  # the boot
            timings = Timings()
            for _ in range(count):
                with timings.sample():
                    _discard(channel, size)
        return [size / MIB / (milliseconds / 1000) for milliseconds in timings]

    def _raw_initramfs(self) -> Path:
        shutil.copy(BUILD / "bench/raw-guest", self._folder / "init")
        init = subprocess.check_output(
            ["cpio", "--create", "--format=newc", "--quiet"], input=b"init\n", cwd=self._folder
        )
        path = self._folder / "raw.cpio"
        path.write_bytes((CACHE / "templates/base/boot.cpio").read_bytes() + init)
        return path


def copy_sparse(source: Path, destination: Path) -> None:
    subprocess.run(["cp", "--sparse=always", "--no-preserve=mode", source, destination], check=True)


def in_the_cache(file: Path) -> Path:
    """A VM's files are links to the cache's, but for its disk, which is a copy."""
    cached = [*CACHE.glob("images/*/*"), *CACHE.glob("boots/*/*")]
    return next(filter(file.samefile, cached), file.resolve())


@contextmanager
def running(
    arguments: list[str],
    descriptors: list[int] | None = None,
    stdin: int = subprocess.DEVNULL,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        arguments, stdin=stdin, stdout=subprocess.PIPE, pass_fds=descriptors or (), cwd=cwd, env=env
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _discard(connection: socket.socket, size: int) -> None:
    space = bytearray(MIB)
    while size > 0:
        received = connection.recv_into(space, min(size, MIB))
        assert received, "the guest hung up"
        size -= received
