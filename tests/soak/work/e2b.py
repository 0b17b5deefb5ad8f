"""E2B's protocols. Its SDK would hide the errors that are judged here, so they are spoken raw."""

import base64
import json
import struct
import uuid
from typing import Any

from harness import Response

from ..client import Interrupted, check_available
from ..kills import BROKER, REDIS, WORKER
from ..turn import Turn

ENVD_PORT = "49983"
FRAME_HEAD = struct.Struct(">BI")


def _control(turn: Turn, method: str, path: str, body: Any = None) -> Response:
    headers = {"Authorization": None, "X-API-Key": turn.client.api.key}
    return turn.client.once(method, path, body, **headers)


def _frames(body: bytes) -> list[Any]:
    frames = []
    while body:
        end = FRAME_HEAD.size + FRAME_HEAD.unpack_from(body)[1]
        frames.append(json.loads(body[FRAME_HEAD.size : end]))
        body = body[end:]
    return frames


class _Envd:
    def __init__(self, turn: Turn, label: str) -> None:
        self._client = turn.client
        info = _control(turn, "GET", f"/sandboxes/{label}").expect(200)
        self._headers = {
            "Authorization": None,
            "E2b-Sandbox-Id": label,
            "E2b-Sandbox-Port": ENVD_PORT,
            "X-Access-Token": info["envdAccessToken"],
        }

    def file(self, method: str, path: str, data: bytes | None = None) -> bytes:
        headers = {**self._headers, "Content-Type": "application/octet-stream"}
        answer = self._client.request(method, f"/files?path={path}", data=data, headers=headers)
        assert answer.status == 200, answer
        return answer.body

    def run(self, *command: str) -> bytes:
        start = json.dumps({"process": {"cmd": command[0], "args": command[1:]}, "stdin": False})
        data = FRAME_HEAD.pack(0, len(start)) + start.encode()
        headers = {**self._headers, "Content-Type": "application/connect+json"}

        def attempt() -> list[Any]:
            answer = self._client.api.post("/process.Process/Start", data=data, headers=headers)
            assert check_available(answer).status == 200, answer
            *frames, trailer = _frames(answer.body)
            if trailer.get("error", {}).get("code") == "unavailable":
                raise Interrupted(trailer, (WORKER, BROKER, REDIS))
            assert "error" not in trailer, trailer
            return [frame["event"] for frame in frames]

        events = self._client.persist(attempt)
        assert events[-1]["end"].get("exitCode", 0) == 0, events[-1]
        output = (event.get("data", {}).get("stdout", "") for event in events)
        return b"".join(base64.b64decode(piece) for piece in output)


def use_envd(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    path = f"{turn.folder(sandbox)}/file"
    envd = _Envd(turn, uuid.UUID(sandbox.removeprefix("sbx_")).hex)
    data = turn.some_bytes(500_000)
    envd.file("POST", path, data)
    assert envd.file("GET", path) == data
    assert envd.run("cat", path) == data


def live_and_die(turn: Turn) -> None:
    body = {"templateID": "base", "timeout": 3600, "envVars": {"WORD": turn.name}}
    try:
        label = _control(turn, "POST", "/v2/sandboxes", body).expect(201)["sandboxID"]
    finally:
        turn.starts_vm()
    turn.adopt(f"sbx_{uuid.UUID(label)}")
    path = f"/sandboxes/{label}"
    envd = _Envd(turn, label)
    envd.file("POST", "/dev/shm/note", turn.name.encode())
    _control(turn, "POST", f"{path}/timeout", {"timeout": 1800}).expect(204)
    if turn.chance.random() < 0.3:
        # A repeat finds it paused already.
        assert _control(turn, "POST", f"{path}/pause").status in (204, 409)
        assert _control(turn, "GET", path).expect(200)["state"] == "paused"
        try:
            assert _control(turn, "POST", f"{path}/connect", {"timeout": 1800}).status in (200, 201)
        finally:
            turn.starts_vm()
    assert envd.run("sh", "-c", "cat /dev/shm/note; printf $WORD").decode() == 2 * turn.name
    assert _control(turn, "DELETE", path).status in (204, 404)
    _control(turn, "GET", path).expect(404)
