"""Scripts for rogue_guest.c, which breaks the protocol of a guest's channel to order."""

import struct
from typing import Any

from harness import BUILD, Sandbox, wait_until
from harness.messages import encode, rows

HELLO, RESET, OPEN, PART, CREDIT, CLOSE = range(1, 7)
FOR_EVER = 0
PART_MAX = 512 * 1024
# The guest fills these in from the frame that it answers.
SESSION, TRAILER, SAME_STREAM = b"SESSION>", b"<SESSION", b"STRM"
SIGNATURE = "the rogue has the channel"


def header(kind: int, size: int, part: int = 0, stream: int | None = None) -> bytes:
    number = SAME_STREAM if stream is None else struct.pack("<I", stream)
    return b"WRN1" + struct.pack("<BBxx4sI", kind, part, number, size) + SESSION


def frame(kind: int, payload: bytes = b"", part: int = 0, stream: int | None = None) -> bytes:
    return header(kind, len(payload), part, stream) + payload + TRAILER


def raw_part(name: str, payload: bytes = b"") -> bytes:
    return frame(PART, payload, int({**rows("RAW_PART"), **rows("PART")}[name][0]))


def part(kind: str, /, **message: Any) -> bytes:
    return raw_part(kind, encode(rows("PART")[kind][1], message))


def reply(method: str, /, **message: Any) -> bytes:
    return raw_part("REPLY", encode(rows("METHOD")[method][2], message))


def close(error: str | None = None, **failure: Any) -> bytes:
    if error is not None:
        failure["code"] = int(rows("ERROR")[error][0])
    return frame(CLOSE, encode("failure", failure))


def on(cause: int | str, words: bytes, times: int = 1, pause: float = 0) -> bytes:
    """A rule: what to write upon a kind of frame, or upon the opening of a method."""
    kind, method = (OPEN, int(rows("METHOD")[cause][0])) if isinstance(cause, str) else (cause, 0)
    return struct.pack("<5I", kind, method, times, int(pause * 1e6), len(words)) + words


def obliges(*methods: str) -> bytes:
    """Rules that claim to have done each of these."""
    return b"".join(on(method, close()) for method in methods)


ANSWERS_PINGS = on(HELLO, frame(HELLO))


def program(script: bytes) -> bytes:
    return (BUILD / "system/rogue-guest").read_bytes() + script + struct.pack("<Q", len(script))


def take_over(sandbox: Sandbox, script: bytes) -> None:
    """Returns once the script, and no longer the agent, answers. It must leave GET_PROCESS out."""
    api = sandbox.api
    script += on("GET_PROCESS", close("NO_PROCESS", message=SIGNATURE))
    upload = api.request("PUT", f"{sandbox.path}/files/content?path=/rogue", data=program(script))
    upload.expect(200)
    # Its answer is left unread, since the agent may be stopped before it can answer.
    command = {"command": ["sh", "-c", "chmod +x /rogue; exec /rogue"], "user": "root"}
    as_events = {"Accept": "text/event-stream"}
    started = api.send("POST", f"{sandbox.path}/commands", command, headers=as_events)
    try:
        wait_until(lambda: SIGNATURE.encode() in api.get(f"{sandbox.path}/processes/any").body)
    finally:
        started.close()
