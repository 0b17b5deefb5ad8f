"""A worker with no cluster around it: the test is its broker and its gateway.

For what the API hides, such as the steps of one order, and who repeats it.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from .build import BIN, CACHE
from .cluster import SANITIZER_REPORT, inherited_env
from .host import vmms_using
from .messages import Message, decode, encode, rows
from .waiting import DEADLINE_SECONDS, wait_until

TENANT = "default"
HOUR_MS = 3_600_000
EGRESS_SOCKET = "--egress-socket=egress"

# NNG's REQ protocol over a Unix socket.
GREETING = b"\0SP\0\0\x30\0\0"
ENVELOPE = struct.Struct(">BQI")
REQUEST_ID = 0x80000001

# common/stream/frame.h
FRAME = struct.Struct("<4sBBxxIIQ")
HELLO, OPEN, PART, CLOSE = 1, 3, 4, 6
TRAILER = b"\xfe" + b"\xff" * 7  # of session 1


class Refusal(Exception):
    """`code` is a name from errors.def."""

    def __init__(self, failure: Message) -> None:
        names = {int(row[0]): name for name, row in rows("ERROR").items()}
        self.code = names[failure["code"]]
        super().__init__(f"{self.code}: {failure['message']}")


def _receive(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionError("the worker hung up")
        data += more
    return data


def _frame(kind: int, payload: bytes = b"") -> bytes:
    return FRAME.pack(b"WRN1", kind, 0, int(kind != HELLO), len(payload), 1) + payload + TRAILER


class LoneWorker:
    """With `egress`, a warren-egress runs beside it."""

    def __init__(self, folder: Path, *flags: str, cache: Path = CACHE, egress: bool = True) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder.resolve()
        self.state = self.folder / "state"
        self.command = [
            str(BIN / "warren-worker"),
            *(f"--state-dir={self.state}", f"--cache={cache}", "--allow-emulation"),
            *(
                "--join=ipc://nobody",
                "--order-listen=ipc://orders",
                "--stream-listen=ipc://streams",
            ),
            *([EGRESS_SOCKET] if egress else []),
            *flags,
        ]
        self.egress_command = [str(BIN / "warren-egress"), EGRESS_SOCKET] if egress else None
        self.egress: subprocess.Popen[bytes] | None = None

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        env = inherited_env()
        with (self.folder / "worker.log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)

    def start_egress(self) -> None:
        assert self.egress_command
        self.egress = self._spawn(self.egress_command)

    def kill_egress(self) -> None:
        assert self.egress and self.egress.poll() is None, self.log()
        self.egress.kill()
        self.egress.wait()
        self.egress = None

    def start(self) -> None:
        if self.egress_command and not self.egress:
            self.start_egress()
        self.process = self._spawn(self.command)

        def is_serving() -> bool:
            assert self.process.poll() is None, self.log()
            with suppress(OSError):
                return bool(self.order("INVENTORY"))
            return False

        wait_until(is_serving, "the worker to serve")

    def kill(self) -> None:
        assert self.process.poll() is None, self.log()
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return (self.folder / "worker.log").read_text(errors="replace")

    def vmms(self) -> frozenset[int]:
        return vmms_using(self.state)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        status = self.process.wait(DEADLINE_SECONDS)
        if self.egress:
            self.egress.terminate()
            status |= self.egress.wait(DEADLINE_SECONDS)
        for pid in self.vmms():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        shutil.rmtree(self.state, ignore_errors=True)
        assert status == 0 and not SANITIZER_REPORT.search(self.log()), self.log()

    @contextmanager
    def _connect(self, name: str) -> Iterator[socket.socket]:
        folder = os.open(self.folder, os.O_PATH)  # a socket's path must be short
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(f"/proc/self/fd/{folder}/{name}")
                connection.settimeout(DEADLINE_SECONDS)
                yield connection
        finally:
            os.close(folder)

    # ---- As its broker ----

    def order(self, call: str, **request: Any) -> Message:
        """Takes a name from calls.def. Raises Refusal, or OSError if the worker dies."""
        number, request_type, reply_type = rows("CALL")[call]
        body = encode("bus_request", {"call": int(number), "body": encode(request_type, request)})
        with self._connect("orders") as connection:
            connection.sendall(GREETING + ENVELOPE.pack(1, len(body) + 4, REQUEST_ID) + body)
            _receive(connection, len(GREETING))
            _, size, _ = ENVELOPE.unpack(_receive(connection, ENVELOPE.size))
            answer = decode("bus_answer", _receive(connection, size - 4))
        if answer["failure"]["code"]:
            raise Refusal(answer["failure"])
        return decode(reply_type, answer["body"])

    def _start_order(self, sandbox: str, egress: Message | None) -> Message:
        order = {"sandbox_id": sandbox, "tenant": TENANT, "deadline": {"timeout_ms": HOUR_MS}}
        return {**order, "egress": egress, "needs_network": True} if egress else order

    def create(
        self, memory_mib: int = 512, disk_mib: int = 0, egress: Message | None = None
    ) -> str:
        """`egress` is an egress_binding."""
        sandbox = f"sbx_{secrets.token_hex(8)}"
        digest = json.loads((CACHE / "templates/base/manifest.json").read_text())["digest"]
        shape = {"template_digest": digest, "vcpus": 1, "memory_mib": memory_mib}
        self.order("START", **self._start_order(sandbox, egress), shape=shape, disk_mib=disk_mib)
        return sandbox

    def snapshot(self, sandbox: str, **order: Any) -> Message:
        order.setdefault("snapshot_id", f"snap_{secrets.token_hex(8)}")
        return self.order("SNAPSHOT", sandbox_id=sandbox, **order)

    def restore(
        self,
        snapshot: Mapping[str, Any],
        sandbox: str = "",
        egress: Message | None = None,
        **order: Any,
    ) -> str:
        """Under a new id, unless one is given."""
        sandbox = sandbox or f"sbx_{secrets.token_hex(8)}"
        order.setdefault("restore_id", secrets.token_hex(8))
        self.order("RESTORE", start=self._start_order(sandbox, egress), snapshot=snapshot, **order)
        return sandbox

    def destroy(self, *sandboxes: str) -> None:
        for sandbox in sandboxes:
            self.order("DESTROY", sandbox_id=sandbox)

    def drop(self, *snapshots: Mapping[str, Any]) -> None:
        for snapshot in snapshots:
            self.order("DROP_SNAPSHOT", snapshot_id=snapshot["id"])

    def sandboxes(self) -> list[str]:
        """Those that have not ended."""
        return [s["id"] for s in self.order("INVENTORY")["sandboxes"] if not s["end_reason"]]

    # ---- As its gateway ----

    def stream(self, sandbox: str, method: str, **request: Any) -> Iterator[tuple[str, bytes]]:
        """The name and the bytes of each part, up to the stream's first window."""
        number, request_type = rows("METHOD")[method][:2]
        parts = {int(row[0]): name for name, row in (rows("PART") | rows("RAW_PART")).items()}
        opening = {"method": int(number), "body": encode(request_type, request)}
        opening |= {"sandbox_id": sandbox, "tenant": TENANT}
        with self._connect("streams") as connection:
            connection.sendall(_frame(HELLO) + _frame(OPEN, encode("stream_opening", opening)))
            while True:
                _, kind, part, _, size, _ = FRAME.unpack(_receive(connection, FRAME.size))
                payload = _receive(connection, size + len(TRAILER))[:size]
                if kind == PART:
                    yield parts[part], payload
                elif kind == CLOSE:
                    if (failure := decode("failure", payload))["code"]:
                        raise Refusal(failure)
                    return

    def sh(self, sandbox: str, script: str) -> str:
        """Runs a shell script that must succeed, and returns its stdout."""
        process, command = {"id": secrets.token_hex(8)}, {"argv": ["sh", "-c", script]}
        parts = list(self.stream(sandbox, "ATTACH", process=process, command=command))
        assert decode("process_exit", parts[-1][1])["exit_code"] == 0, parts
        return b"".join(data for name, data in parts if name == "STDOUT").decode()
