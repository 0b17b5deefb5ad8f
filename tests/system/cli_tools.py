"""What the tests of the `warren` command share."""

import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from harness import BIN, Cluster, Sandbox

CHUNK = 65536


def succeed(cluster: Cluster, *arguments: Any, **options: Any) -> str:
    """The stdout of a `warren` that must succeed, and say nothing else."""
    result = cluster.cli(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def fail(cluster: Cluster, *arguments: Any, status: int = 125, **options: Any) -> str:
    """The stderr of a `warren` that must end with that status."""
    result = cluster.cli(*arguments, **options)
    assert result.returncode == status, result
    return result.stderr.decode()


@contextmanager
def started(cluster: Cluster, *arguments: Any, **options: Any) -> Iterator[subprocess.Popen]:
    """A `warren` in the background, with pipes for its output."""
    defaults = {
        "env": cluster.client_env,
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    with subprocess.Popen([BIN / "warren", *arguments], **{**defaults, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def running_commands(sandbox: Sandbox) -> list[list[str]]:
    processes = sandbox.api.get(f"{sandbox.path}/processes").expect(200)["data"]
    return [process["command"] for process in processes]


class Relay:
    """A TCP relay to the gateway that loses connections.

    It drops a connection that has carried `limit` bytes from the server, and the first one on which
    the server says `fatal_word`, before the client hears that.
    """

    def __init__(
        self,
        cluster: Cluster,
        limit: float = float("inf"),
        fatal_word: bytes | None = None,
    ) -> None:
        self.drops = 0
        self._upstream = cluster.api.address
        self._limit = limit
        self._fatal_word = fatal_word
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> "Relay":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection(self._upstream) as server:
            sender = threading.Thread(target=self._carry_requests, args=[client, server])
            sender.start()
            with suppress(OSError):
                self._carry_answers(server, client)
            for end in (client, server):
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            sender.join()

    def _carry_requests(self, client: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while data := client.recv(CHUNK):
                server.sendall(data)
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)

    def _carry_answers(self, server: socket.socket, client: socket.socket) -> None:
        carried = 0
        while data := server.recv(CHUNK):
            carried += len(data)
            if self._fatal_word and self._fatal_word in data:
                self._fatal_word = None
            elif carried <= self._limit:
                client.sendall(data)
                continue
            self.drops += 1
            return
