"""A further network namespace, whose sockets this process can use. Making one needs root."""

import ctypes
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from .network import CLONE_NEWNET


def _enter(process: int | None) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    if process is None:
        status = libc.unshare(CLONE_NEWNET)
    else:
        with open(f"/proc/{process}/ns/net") as namespace:
            status = libc.setns(namespace.fileno(), CLONE_NEWNET)
    if status != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
    return threading.get_native_id()


class Namespace:
    """One thread lives in it. What that thread opens or starts belongs to the namespace."""

    def __init__(self, of_process: int | None = None) -> None:
        """A new one, or that of a process."""
        self._thread = ThreadPoolExecutor(1)
        self.pid = self._thread.submit(_enter, of_process).result()  # for `ip` and `nsenter`
        self.run("ip", "link", "set", "lo", "up")

    def run(self, *command: str) -> None:
        self._thread.submit(subprocess.run, command, check=True).result()

    def open(self, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
        return self._thread.submit(socket.socket, socket.AF_INET, kind, protocol).result()

    def bind(self, address: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A TCP socket listens too."""
        bound = self.open(kind)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((address, port))
        if kind == socket.SOCK_STREAM:
            bound.listen(1024)
        return bound

    def close(self) -> None:
        self._thread.shutdown()
