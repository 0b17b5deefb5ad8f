"""Stands in for both `firecracker` and `jailer`, by the name that it is run under. It has no guest.

Beside it, it reads `plan.json`, which has its versions and its faults, and writes `started.json`
and a line of `requests.jsonl` for each request.
"""

import argparse
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import UnixStreamServer
from typing import Any

HERE = Path(sys.argv[0]).parent
STATES = {"InstanceStart": "Running", "Paused": "Paused", "Resumed": "Running"}
REFUSED_CONNECTIONS = 2


def plan() -> dict[str, Any]:
    return dict(json.loads((HERE / "plan.json").read_text()))


def serve_vsock(listener: socket.socket) -> None:
    """As for a guest that is still booting, the first connections find nobody."""
    for count in range(100):
        with listener.accept()[0] as connection, connection.makefile("rb", buffering=0) as lines:
            if lines.readline() == b"CONNECT 1\n" and count >= REFUSED_CONNECTIONS:
                connection.sendall(plan().get("vsock_answer", "OK 1073741824\n").encode())
                connection.sendall(lines.readline().upper())


def open_vsock() -> None:
    if "vsock_link" in plan():
        os.symlink(plan()["vsock_link"], "vsock.sock")
        return
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("vsock.sock")
    listener.listen()
    threading.Thread(target=serve_vsock, args=(listener,), daemon=True).start()


class Api(BaseHTTPRequestHandler):
    state = "Not started"

    def answer(self, status: int, body: object = None) -> None:
        text = b"" if body is None else json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        if text:
            self.wfile.write(text)

    def misbehave(self, fault: str | int) -> None:
        if fault == "hang":
            threading.Event().wait()
        elif fault == "nonsense":
            self.wfile.write(b"\0\1 this is not HTTP\r\n\r\n")
        elif isinstance(fault, int):
            print("last words", flush=True)
            os._exit(fault)
        else:
            self.answer(400, {"fault_message": fault})

    def obey(self, body: dict[str, Any]) -> None:
        if self.path in ("/vsock", "/snapshot/load"):
            open_vsock()
        change = "Resumed" if body.get("resume_vm") else body.get("state", body.get("action_type"))
        Api.state = STATES.get(change, Api.state)
        if self.command == "GET":
            self.answer(200, {"state": Api.state})
        else:
            self.answer(204)

    def do_GET(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(size)) if size else None
        request = {"method": self.command, "path": self.path, "body": body}
        with (HERE / "requests.jsonl").open("a") as log:
            print(json.dumps({**request, "type": self.headers.get("Content-Type")}), file=log)
        fault = plan().get("faults", {}).get(f"{self.command} {self.path}")
        if fault is None:
            self.obey(body or {})
        else:
            self.misbehave(fault)

    do_PUT = do_PATCH = do_GET


def run_jail() -> None:
    parser = argparse.ArgumentParser()
    for name in ("id", "exec-file", "uid", "gid", "chroot-base-dir", "resource-limit"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("rest", nargs="*")
    options = parser.parse_args()
    if "jailer_status" in plan():
        print("no jail today", file=sys.stderr)
        sys.exit(plan()["jailer_status"])
    os.chdir(Path(options.chroot_base_dir, Path(options.exec_file).name, options.id, "root"))
    (HERE / "started.json").write_text(json.dumps({**vars(options), "pid": os.getpid()}))
    address = options.rest[options.rest.index("--api-sock") + 1]
    UnixStreamServer(address.lstrip("/"), Api).serve_forever()


if __name__ == "__main__":
    program = Path(sys.argv[0]).name
    if sys.argv[1] == "--version":
        print(f"{program.title()} v{plan().get(program, '1.16.1')}\n")
    elif sys.argv[1] == "--snapshot-version":
        print("v10.0.0")
    else:
        run_jail()
