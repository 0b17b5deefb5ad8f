"""What a cluster holds on the host, seen from outside."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

VMM_NAMES = ("qemu-system", "firecracker")


def after(script: str, *namespaces: str) -> list[str]:
    """Goes before a command, which then runs in new namespaces that `script` has set up."""
    return ["unshare", *namespaces, "sh", "-ec", f'{script}; exec "$@"', "sh"]


# It can reach the test's files, but has no right to other processes. As on most hosts, everyone
# may open its /dev/net/tun.
AS_ORDINARY_USER = [
    *after("mount -t tmpfs none /dev/net; mknod -m 666 /dev/net/tun c 10 200", "--mount"),
    *("setpriv", "--reuid=4242", "--regid=4242", "--clear-groups"),
    *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
]


def is_host_root() -> bool:
    return os.geteuid() == 0 and str(2**32 - 1) in Path("/proc/self/uid_map").read_text()


@dataclass(frozen=True)
class HostState:
    """Equal before and after work that leaks nothing, if pools are off (a pool's VMs come and go).

    Redis keys that expire are left out: operations outlive their sandbox on purpose.
    """

    vmms: frozenset[int]
    files: frozenset[str]
    redis_keys: frozenset[str]


def _status(pid: int) -> dict[str, str]:
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {}


def process_is_alive(pid: int) -> bool:
    """A zombie is not."""
    return _status(pid).get("State", "Z")[0] not in "ZX"


def resident_kib(pid: int, measure: str = "VmRSS") -> int:
    """A process's resident memory; with "VmHWM", its peak."""
    return int(_status(pid)[measure].split()[0])


def reset_peak_kib(pid: int) -> int:
    """Makes a process forget its peak, which is no part of a later growth. Returns its size."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return resident_kib(pid)


def _uses(process: Path, folder: Path) -> bool:
    references = [(process / "cmdline").read_text(errors="replace")]
    for link in [process / "cwd", *(process / "fd").iterdir()]:
        with suppress(OSError):
            references.append(os.readlink(link))
    return any(f"{folder}/" in reference for reference in references)


def _is_vmm(process: Path) -> bool:
    """A worker that starts also runs the program, to ask for its version."""
    if not (process / "comm").read_text().startswith(VMM_NAMES):
        return False
    # In its first and last moments a process has its name and its files, but no arguments.
    arguments = (process / "cmdline").read_bytes()
    return bool(arguments) and not arguments.endswith(b"-version\0")


def vmms_using(folder: Path) -> frozenset[int]:
    """The VMMs that hold a file under `folder`, whoever their parent is by now."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if _is_vmm(process) and _uses(process, folder):
                found.add(int(process.name))
    return frozenset(found)


def files_under(folder: Path) -> frozenset[str]:
    return frozenset(
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, folders, files in os.walk(folder)
        for name in folders + files
    )
