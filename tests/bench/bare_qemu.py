"""QEMU with nothing of Warren's around it: no worker, no launcher and no confinement.

The machine is taken from the command line of one of the worker's own VMMs, so the two cannot drift
apart. That line names each file and socket by a descriptor, which is replaced here.
"""

import fcntl
import json
import re
import shutil
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import BUILD, CACHE, Cluster

from .results import Timings

DESCRIPTOR_PATH = re.compile(r"/dev/fd/(\d+)")
DESCRIPTOR_SOCKET = re.compile(r"socket,id=(\w+),fd=\d+")
DESCRIPTOR_TAP = re.compile(r"(?<=tap,id=tap,fd=)\d+")
TUNSETIFF = 0x400454CA
TAP_FLAGS = 0x0002 | 0x1000 | 0x4000  # IFF_TAP, IFF_NO_PI and IFF_VNET_HDR
TIMEOUT_SECONDS = 120
MIB = 1 << 20


def _copy_sparse(source: Path, destination: Path) -> None:
    subprocess.run(["cp", "--sparse=always", "--no-preserve=mode", source, destination], check=True)


def _in_the_cache(descriptor: Path) -> Path:
    """A VM's files are links to the cache's, but for its disk, which is a copy."""
    cached = [*CACHE.glob("images/*/*"), *CACHE.glob("boots/*/*")]
    return next(filter(descriptor.samefile, cached), descriptor.resolve())


@contextmanager
def _tap() -> Iterator[int]:
    """One that is down, and leads nowhere."""
    with open("/dev/net/tun", "r+b", buffering=0) as tap:
        fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", b"", TAP_FLAGS))
        yield tap.fileno()


class BareQemu:
    def __init__(self, cluster: Cluster) -> None:
        """`cluster` must have no pool."""
        self._folder = Path(tempfile.mkdtemp(dir=cluster.folder))
        with cluster.api.create():
            (pid,) = cluster.vmms()
            line = Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0")
            files = {
                number: _in_the_cache(Path(f"/proc/{pid}/fd/{number}"))
                for number in DESCRIPTOR_PATH.findall(line)
            }
        boot = next(path.parent for path in files.values() if path.name == "memory")
        self._state = boot / "state"
        self._saved_disk = boot / "disk"
        self._disk = self._folder / "disk"
        # QEMU opens the memory for writing, even to map it privately.
        _copy_sparse(boot / "memory", self._folder / "memory")

        def path_of(descriptor: re.Match[str]) -> str:
            path = files[descriptor[1]]
            return str(self._folder / path.name if path.name in ("disk", "memory") else path)

        self._arguments = DESCRIPTOR_PATH.sub(path_of, line).split("\0")

    @contextmanager
    def _sockets(
        self, arguments: list[str]
    ) -> Iterator[tuple[list[str], dict[str, socket.socket], list[int]]]:
        """Gives the arguments with sockets and a tap of ours, our ends, and QEMU's."""
        with ExitStack() as stack:
            ours: dict[str, socket.socket] = {}
            theirs: list[int] = []

            def replace(chardev: re.Match[str]) -> str:
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind("")
                listener.listen()
                ours[chardev[1]] = stack.enter_context(socket.socket(socket.AF_UNIX))
                ours[chardev[1]].connect(listener.getsockname())
                theirs.append(listener.fileno())
                return f"socket,id={chardev[1]},fd={listener.fileno()}"

            def replace_tap(_: re.Match[str]) -> str:
                theirs.append(stack.enter_context(_tap()))
                return str(theirs[-1])

            arguments = [DESCRIPTOR_TAP.sub(replace_tap, each) for each in arguments]
            yield [DESCRIPTOR_SOCKET.sub(replace, each) for each in arguments], ours, theirs

    def restore(self, timings: Timings, caller: str = "first-answer") -> None:
        """Takes one sample: from QEMU's start until `caller` has its answer from the agent."""
        _copy_sparse(self._saved_disk, self._disk)
        with ExitStack() as stack:
            arguments, ours, theirs = stack.enter_context(self._sockets(self._arguments))
            state = stack.enter_context(self._state.open("rb")).fileno()
            capabilities = [{"capability": "x-ignore-shared", "state": True}]
            commands = [
                {"execute": "qmp_capabilities"},
                {
                    "execute": "migrate-set-capabilities",
                    "arguments": {"capabilities": capabilities},
                },
                {"execute": "migrate-incoming", "arguments": {"uri": f"fd:{state}"}},
            ]
            ours["monitor"].sendall("".join(map(json.dumps, commands)).encode())
            greeter = stack.enter_context(
                _running([str(BUILD / "bench" / caller)], stdin=ours["channel"].fileno())
            )
            assert greeter.stdout and greeter.stdout.readline() == b"greeted\n"
            with timings.sample():
                stack.enter_context(_running(arguments, [*theirs, state]))
                assert greeter.stdout.readline() == b"answered\n"

    def channel_rates(self, size: int, count: int) -> list[float]:
        """MiB/s from a guest that only writes to its channel, for `count` runs of `size` bytes."""
        _copy_sparse(self._saved_disk, self._disk)
        arguments = list(self._arguments)
        del arguments[arguments.index("-incoming") : arguments.index("-incoming") + 2]
        arguments[arguments.index("-initrd") + 1] = str(self._raw_initramfs())
        with self._sockets(arguments) as (arguments, ours, theirs), _running(arguments, theirs):
            channel = ours["channel"]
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


@contextmanager
def _running(
    arguments: list[str], descriptors: list[int] | None = None, stdin: int = subprocess.DEVNULL
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        arguments, stdin=stdin, stdout=subprocess.PIPE, pass_fds=descriptors or ()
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
