"""Other ways to run a sandbox, or `true` in one."""

import os
import shutil

from harness import Cluster

from .bare import BareVmm
from .bare_firecracker import BareFirecracker
from .bare_qemu import BareQemu

BWRAP = ["bwrap", "--ro-bind", "/", "/", "--unshare-all", "true"]
RUNSC = [
    "runsc",
    *([] if os.geteuid() == 0 else ["--rootless"]),
    *["--platform=ptrace", "--network=none", "--ignore-cgroups", "do", "true"],
]


def bare_vmm(cluster: Cluster) -> BareVmm:
    """The one that the cluster's worker uses."""
    is_firecracker = cluster.api.nodes()[0]["vmm"] == "firecracker"
    return BareFirecracker(cluster) if is_firecracker else BareQemu(cluster)


class Program:
    """A command that is started the cheapest way there is."""

    def __init__(self, command: list[str]) -> None:
        path = shutil.which(command[0])
        assert path, f"{command[0]} is missing: run `make setup`"
        self._path = path
        self._command = command
        self.run()  # to have it in the page cache

    def run(self) -> None:
        environment = {"PATH": "/usr/bin:/bin"}
        _, status = os.waitpid(os.posix_spawn(self._path, self._command, environment), 0)
        assert status == 0, f"`{' '.join(self._command)}` failed"
