"""A small client of the native API. Threads can share one: each request has its own connection."""

import base64
import json
import socket
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPMessage
from typing import Any, Self
from urllib.parse import urlsplit

from .events import EventStream
from .waiting import DEADLINE_SECONDS, wait_until

# A value of None leaves out a header that would otherwise be sent.
Headers = Mapping[str, str | None]

WAIT: Headers = {"Prefer": "wait"}


@dataclass(frozen=True)
class Response:
    status: int
    headers: HTTPMessage = field(repr=False)
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def expect(self, status: int) -> Any:
        """Asserts the status, and returns the parsed body, if there is one."""
        assert self.status == status, f"expected {status}, got {self.status}: {self.body[:2000]!r}"
        return self.json if self.body else None


@dataclass(frozen=True)
class ExecResult:
    exit_code: int
    status: str
    stdout: bytes
    stderr: bytes
    json: Any = field(repr=False)


class Api:
    def __init__(self, url: str, key: str) -> None:
        self.url = url
        self.key = key
        parts = urlsplit(url)
        self.address = (parts.hostname or "", parts.port or 80)

    def connect(self) -> socket.socket:
        """A bare connection, for what a well-behaved client would not send."""
        return socket.create_connection(self.address, DEADLINE_SECONDS)

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        data: bytes | Iterable[bytes] | None = None,
        headers: Headers | None = None,
    ) -> HTTPConnection:
        """Sends `body` as JSON, or `data` as it is, and leaves the answer unread."""
        merged: dict[str, str | None] = {"Authorization": f"Bearer {self.key}"}
        if body is not None:
            data = json.dumps(body).encode()
            merged["Content-Type"] = "application/json"
        merged.update(headers or {})
        connection = HTTPConnection(*self.address, timeout=DEADLINE_SECONDS)
        connection.request(method, path, data, {k: v for k, v in merged.items() if v is not None})
        return connection

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Response:
        """Takes what `send` takes. Any status is returned; see Response.expect."""
        connection = self.send(method, path, body, **options)
        try:
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **options: Any) -> Response:
        return self.request("GET", path, **options)

    def post(self, path: str, body: Any = None, **options: Any) -> Response:
        return self.request("POST", path, body, **options)

    def delete(self, path: str, **options: Any) -> Response:
        return self.request("DELETE", path, **options)

    def events(self, path: str, body: Any = None, headers: Headers | None = None) -> EventStream:
        """Opens an event stream: a GET, or a POST if there is a body."""
        method = "GET" if body is None else "POST"
        headers = {"Accept": "text/event-stream", **(headers or {})}
        connection = self.send(method, path, body, headers=headers)
        response = connection.getresponse()
        is_stream = response.headers.get_content_type() == "text/event-stream"
        assert is_stream, f"expected events, got {response.status}: {response.read()!r}"
        return EventStream(connection, response)

    def finish(self, accepted: Response) -> Any:
        """The operation of a 202 answer, once it has ended, well or not."""
        answer = accepted.expect(202)

        def ended() -> Any:
            operation = answer.pop("operation", None)
            operation = operation or self.get(f"/v1/operations/{answer['operation_id']}").expect(
                200
            )
            return None if operation["state"] in ("queued", "running") else operation

        return wait_until(ended, f"{answer['operation_id']} to end")

    def create(self, **body: Any) -> "Sandbox":
        """A running sandbox. Use it in a `with`, or delete it."""
        accepted = self.post("/v1/sandboxes", {"template": "base", **body}, headers=WAIT)
        operation = self.finish(accepted)
        assert operation["state"] == "succeeded", operation
        return Sandbox(self, accepted.json["sandbox_id"])

    def boot(self, template: str) -> None:
        """Waits for a first boot that may outlast a request, as one with a start command can."""
        accepted = self.post("/v1/sandboxes", {"template": template}).expect(202)
        with Sandbox(self, accepted["sandbox_id"]) as first:
            wait_until(
                lambda: first.info()["state"] != "creating", template, 4 * DEADLINE_SECONDS, 1
            )
            assert first.info()["state"] == "running", first.info()

    def nodes(self) -> Any:
        return self.get("/v1/nodes").expect(200)["data"]


@dataclass(frozen=True)
class Sandbox:
    api: Api = field(repr=False)
    id: str

    @property
    def path(self) -> str:
        return f"/v1/sandboxes/{self.id}"

    def info(self) -> Any:
        return self.api.get(self.path).expect(200)

    def exec(self, command: Sequence[str], stdin: bytes | None = None, **body: Any) -> ExecResult:
        if stdin is not None:
            body["stdin_base64"] = base64.b64encode(stdin).decode()
        result = self.api.post(f"{self.path}/exec", {"command": command, **body}).expect(200)
        stdout = base64.b64decode(result["stdout_base64"], validate=True)
        stderr = base64.b64decode(result["stderr_base64"], validate=True)
        return ExecResult(result["exit_code"], result["status"], stdout, stderr, result)

    def sh(self, script: str, **body: Any) -> str:
        """Runs a shell script that must succeed, and returns its stdout."""
        result = self.exec(["sh", "-c", script], **body)
        assert result.exit_code == 0, result
        return result.stdout.decode()

    def command(self, command: Sequence[str], **body: Any) -> EventStream:
        """Starts a command and streams its events. The first, `command`, has its ids and token."""
        return self.api.events(f"{self.path}/commands", {"command": command, **body})

    def act(self, action: str) -> Any:
        """Takes a lifecycle action such as "pause", and returns its operation, failed or not."""
        return self.api.finish(self.api.post(f"{self.path}:{action}", headers=WAIT))

    def delete(self) -> None:
        """Returns once it is gone. It may be gone already."""
        accepted = self.api.delete(self.path, headers=WAIT)
        if accepted.status != 404:
            operation = self.api.finish(accepted)
            assert operation["state"] == "succeeded", operation

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()
