"""Running a command in an emulated host, from any process. `serve` is the other end."""

import base64
import fcntl
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# One serial port for each command that may run at once.
PORTS = 6


@contextmanager
def short_path(path: Path) -> Iterator[str]:
    """Another name for it, which fits in a socket's address."""
    parent = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{parent}/{path.name}"
    finally:
        os.close(parent)


@contextmanager
def _free_port(folder: Path) -> Iterator[socket.socket]:
    for port in range(PORTS):
        with (folder / f"port{port}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            with socket.socket(socket.AF_UNIX) as connection:
                with short_path(folder / f"port{port}.sock") as name:
                    connection.connect(name)
                yield connection
                return
    raise ConnectionError(f"the emulated host already runs {PORTS} commands")


def _copy_until(
    connection: socket.socket, pending: bytes, mark: bytes, write: Callable[[bytes], object]
) -> bytes:
    """Returns what was received after `mark`, which starts with a NUL and has no other."""
    while mark not in pending:
        start = pending.rfind(b"\0")
        keep = len(pending) - start if start >= 0 and mark.startswith(pending[start:]) else 0
        write(pending[: len(pending) - keep])
        if not (more := connection.recv(65536)):
            raise ConnectionError("the emulated host has stopped")
        pending = pending[len(pending) - keep :] + more
    before, _, after = pending.partition(mark)
    write(before)
    return after


def run_command(
    folder: Path, script: str, write: Callable[[bytes], object], silence: float | None = None
) -> int:
    """Runs a bash script as root, passes its stdout and stderr to `write`, and returns its status.

    Its process group ends when this returns, so whatever should stay needs `setsid`. Raises
    TimeoutError if it writes nothing for `silence` seconds.
    """
    token = secrets.token_hex(8).encode()
    mark = b"\0" + token
    with _free_port(folder) as connection:
        connection.settimeout(silence)
        connection.sendall(b"%s %s\n" % (token, base64.b64encode(script.encode())))
        pending = _copy_until(connection, b"", mark, lambda stale: None)
        pending = _copy_until(connection, pending, mark, write)
        status = bytearray()
        _copy_until(connection, pending, mark, status.extend)
        return int(status)
