"""A client that adds as little as it can to what it measures: one kept-alive socket, no library."""

import json
import re
import socket
from collections.abc import Sequence
from typing import Any, Self

from harness import Api

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
LAST_CHUNK = b"\r\n0\r\n\r\n"
TAIL_SIZE = 1024


class Client:
    def __init__(self, api: Api) -> None:
        self._socket = api.connect()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._headers = f"Host: bench\r\nAuthorization: Bearer {api.key}\r\nPrefer: wait\r\n"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def _send(self, method: str, path: str, body: Any, accept: str) -> None:
        content = "" if body is None else json.dumps(body)
        self._socket.sendall(
            f"{method} {path} HTTP/1.1\r\n{self._headers}Accept: {accept}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
            f"{content}".encode()
        )

    def _receive(self) -> bytes:
        piece = self._socket.recv(65536)
        assert piece, "the gateway hung up"
        return piece

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """The JSON answer to a request that must succeed."""
        self._send(method, path, body, "application/json")
        received = self._receive()
        while b"\r\n\r\n" not in received:
            received += self._receive()
        head, _, content = received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        assert length and head.startswith(b"HTTP/1.1 2"), received
        while len(content) < int(length[1]):
            content += self._receive()
        return json.loads(content)

    def create(self, **body: Any) -> str:
        """The path of a new, running sandbox."""
        answer = self.call("POST", "/v1/sandboxes", {"template": "base", **body})
        assert answer["operation"]["state"] == "succeeded", answer
        return f"/v1/sandboxes/{answer['sandbox_id']}"

    def run(self, sandbox: str, command: Sequence[str]) -> None:
        result = self.call("POST", f"{sandbox}/exec", {"command": command})
        assert result["exit_code"] == 0, result

    def delete(self, sandbox: str) -> None:
        answer = self.call("DELETE", sandbox)
        assert answer["operation"]["state"] == "succeeded", answer

    def drain_command(self, sandbox: str, command: Sequence[str]) -> int:
        """Reads a command's events without decoding them, and returns their size in bytes."""
        self._send("POST", f"{sandbox}/commands", {"command": command}, "text/event-stream")
        space = memoryview(bytearray(1 << 20))
        total, tail = 0, b""
        while not tail.endswith(LAST_CHUNK):
            size = self._socket.recv_into(space)
            assert size, f"the gateway hung up after {tail!r}"
            assert total or bytes(space[:size]).startswith(b"HTTP/1.1 2"), bytes(space[:size])
            total += size
            tail = (tail + space[max(0, size - TAIL_SIZE) : size])[-TAIL_SIZE:]
        assert re.search(rb'"exit_code": ?0\b', tail), tail
        assert re.search(rb'"output_truncated": ?false', tail), tail
        return total
