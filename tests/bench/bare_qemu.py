"""QEMU with nothing of Warren's around it: no worker, no launcher and no confinement.

The machine is taken from the command line of one of the worker's own VMMs, so the two cannot drift
apart. That line names each file and socket by a descriptor, which is replaced here.
"""

import json
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import BUILD, Cluster

from .bare import BareVmm, copy_sparse, in_the_cache, running
from .results import Timings

DESCRIPTOR_PATH = re.compile(r"/dev/fd/(\d+)")
DESCRIPTOR_SOCKET = re.compile(r"socket,id=(\w+),fd=\d+")
DESCRIPTOR_TAP = re.compile(r"(tap,id=\w+),fd=\d+")


class BareQemu(BareVmm):
    name = "QEMU"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        with cluster.api.create():
            (pid,) = cluster.vmms()
            line = Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0")
            files = {
                number: in_the_cache(Path(f"/proc/{pid}/fd/{number}"))
                for number in DESCRIPTOR_PATH.findall(line)
            }
        boot = next(path.parent for path in files.values() if path.name == "memory")
        self._state = boot / "state"
        self._saved_disk = boot / "disk"
        self._disk = self._folder / "disk"
        # QEMU opens the memory for writing, even to map it privately.
        copy_sparse(boot / "memory", self._folder / "memory")

        def path_of(descriptor: re.Match[str]) -> str:
            path = files[descriptor[1]]
            return str(self._folder / path.name if path.name in ("disk", "memory") else path)

        line = DESCRIPTOR_TAP.sub(rf"\1,ifname={self._tap},script=no,downscript=no", line)
        self._arguments = DESCRIPTOR_PATH.sub(path_of, line).split("\0")

    @contextmanager
    def _sockets(
        self, arguments: list[str]
    ) -> Iterator[tuple[list[str], dict[str, socket.socket], list[int]]]:
        """Gives the arguments with sockets of ours, their connected ends, and QEMU's ends."""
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

            yield [DESCRIPTOR_SOCKET.sub(replace, each) for each in arguments], ours, theirs

    def restore(self, timings: Timings, caller: str = "first-answer") -> None:
        copy_sparse(self._saved_disk, self._disk)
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
                running([str(BUILD / "bench" / caller)], stdin=ours["channel"].fileno())
            )
            assert greeter.stdout and greeter.stdout.readline() == b"greeted\n"
            with timings.sample():
                stack.enter_context(running(arguments, [*theirs, state]))
                assert greeter.stdout.readline() == b"answered\n"

    @contextmanager
    def _raw_guest(self, initramfs: Path) -> Iterator[socket.socket]:
        copy_sparse(self._saved_disk, self._disk)
        arguments = list(self._arguments)
        del arguments[arguments.index("-incoming") : arguments.index("-incoming") + 2]
        arguments[arguments.index("-initrd") + 1] = str(initramfs)
        with self._sockets(arguments) as (arguments, ours, theirs), running(arguments, theirs):
            yield ours["channel"]
