"""Folders of this machine, served read-only over virtiofs, each under its own path."""

import os
import shlex
import socket
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from .commands import short_path

# Debian 13's, and Debian 12's.
SERVERS = (Path("/usr/libexec/virtiofsd"), Path("/usr/lib/qemu/virtiofsd"))


def outermost(paths: Iterable[Path]) -> list[Path]:
    """Those that exist, resolved, less any that lies within another."""
    resolved = {path.resolve() for path in paths if path.exists()}
    return sorted(path for path in resolved if not resolved.intersection(path.parents))


def serve(tree: Path, paths: list[Path], cache: str, log: IO[bytes]) -> subprocess.Popen[bytes]:
    """Serves `tree`, with `paths` mounted within it, on the socket TREE.sock.

    The mounts are in a namespace of the server's own, and the server ends with its client. `cache`
    is "always" for files that stay as they are, and "auto" for those that may change.
    """
    server = next((path for path in SERVERS if path.exists()), None)
    if server is None:
        raise FileNotFoundError("virtiofsd is missing: run `apt-get install virtiofsd`")
    steps = [["mount", "--bind", "-o", "ro", str(tree), str(tree)]]
    for path in paths:
        place = tree / path.relative_to("/")
        place.mkdir(parents=True, exist_ok=True)
        steps.append(["mount", "--rbind", "-o", "ro", str(path), str(place)])
    options = f"source={tree},cache={cache},sandbox=chroot,log_level=err"
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    with socket.socket(socket.AF_UNIX) as listener, short_path(tree.with_suffix(".sock")) as name:
        listener.bind(name)
        listener.listen()
        steps.append(["exec", str(server), f"--fd={listener.fileno()}", "-o", options])
        return subprocess.Popen(
            ["unshare", "--mount", *as_root, "sh", "-c", " && ".join(map(shlex.join, steps))],
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
