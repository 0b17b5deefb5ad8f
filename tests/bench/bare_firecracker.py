"""Firecracker with nothing of Warren's around it: no worker, no jailer and no cgroup.

It loads the worker's own saved boot, which names each file as it is named in a jail.
"""

import json
import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import BUILD, Cluster

from .bare import TIMEOUT_SECONDS, BareVmm, copy_sparse, in_the_cache, running
from .results import Timings

RETRY_SECONDS = 0.0002


def _connect(connection: socket.socket, path: Path) -> None:
    """As soon as Firecracker listens, of which it gives no notice."""
    folder = os.open(path.parent, os.O_PATH)  # a socket's path must be short
    deadline = time.monotonic() + TIMEOUT_SECONDS
    try:
        while connection.connect_ex(f"/proc/self/fd/{folder}/{path.name}") != 0:
            assert time.monotonic() < deadline, f"nobody listens on {path}"
            time.sleep(RETRY_SECONDS)
    finally:
        os.close(folder)


def call(folder: Path, method: str, path: str, **body: object) -> Any:
    """A request to the Firecracker whose `api.sock` is in `folder`."""
    text = json.dumps(body) if body else ""
    with socket.socket(socket.AF_UNIX) as api, api.makefile("rb") as answer:
        _connect(api, folder / "api.sock")
        api.settimeout(TIMEOUT_SECONDS)
        api.sendall(
            f"{method} {path} HTTP/1.1\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )
        status = int(answer.readline().split()[1])
        headers = dict(line.lower().split(b":", 1) for line in iter(answer.readline, b"\r\n"))
        content = answer.read(int(headers.get(b"content-length", 0)))
    assert status < 300, content
    return json.loads(content) if content else None


def _dial_guest(connection: socket.socket, folder: Path) -> bool:
    """False if the guest does not listen yet."""
    _connect(connection, folder / "vsock.sock")
    connection.sendall(b"CONNECT 1\n")
    with suppress(ConnectionResetError), connection.makefile("rb", buffering=0) as answer:
        return answer.readline().startswith(b"OK ")
    return False


class BareFirecracker(BareVmm):
    name = "Firecracker"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        with cluster.api.create():
            (pid,) = cluster.vmms()
            vm = Path(f"/proc/{pid}/fd/1").readlink().parent
            shutil.copy(f"/proc/{pid}/exe", self._folder / "firecracker")
            self._config = call(vm, "GET", "/vm/config")
            for name in ("kernel", "root", "system", "memory", "state"):
                (self._folder / name).symlink_to(in_the_cache(vm / name))
        self._saved_disk = (self._folder / "memory").readlink().with_name("disk")

    @contextmanager
    def _firecracker(self) -> Iterator[None]:
        try:
            command = ["./firecracker", "--api-sock", "api.sock", "--level", "Warn"]
            # As in a jail, it finds no time zone, whose reading its seccomp filter may forbid.
            with running(command, cwd=self._folder, env={"TZ": "UTC0"}):
                yield
        finally:
            for path in self._folder.glob("*.sock"):
                path.unlink()

    def _load(self) -> None:
        call(
            self._folder,
            "PUT",
            "/snapshot/load",
            snapshot_path="state",
            mem_backend={"backend_type": "File", "backend_path": "memory"},
            network_overrides=[
                {"iface_id": nic["iface_id"], "host_dev_name": self._tap}
                for nic in self._config["network-interfaces"]
            ],
            resume_vm=True,
        )

    def restore(self, timings: Timings, caller: str = "first-answer") -> None:
        copy_sparse(self._saved_disk, self._folder / "disk")
        with ExitStack() as stack:
            channel = stack.enter_context(socket.socket(socket.AF_UNIX))
            ours, theirs = (stack.enter_context(end) for end in socket.socketpair())
            command = [str(BUILD / "bench" / caller), str(theirs.fileno())]
            greeter = stack.enter_context(running(command, [theirs.fileno()], channel.fileno()))
            assert greeter.stdout and greeter.stdout.readline() == b"waiting\n"
            with timings.sample():
                stack.enter_context(self._firecracker())
                self._load()
                assert _dial_guest(channel, self._folder), "the restored agent does not listen"
                ours.sendall(b"!")
                assert greeter.stdout.readline() == b"greeted\n"
                assert greeter.stdout.readline() == b"answered\n"

    @contextmanager
    def _raw_guest(self, initramfs: Path) -> Iterator[socket.socket]:
        boot = {**self._config["boot-source"], "initrd_path": initramfs.name}
        with self._firecracker():
            call(self._folder, "PUT", "/machine-config", **self._config["machine-config"])
            call(self._folder, "PUT", "/boot-source", **boot)
            call(self._folder, "PUT", "/vsock", **self._config["vsock"])
            call(self._folder, "PUT", "/actions", action_type="InstanceStart")
            while True:
                with socket.socket(socket.AF_UNIX) as channel:
                    if _dial_guest(channel, self._folder):
                        yield channel
                        return
                time.sleep(100 * RETRY_SECONDS)


def full_snapshot(vm: Path, timings: Timings) -> None:
    """Firecracker's own way with a worker's VM, whose jail takes the files."""
    with timings.sample():
        call(vm, "PATCH", "/vm", state="Paused")
        call(vm, "PUT", "/snapshot/create", snapshot_path="full.state", mem_file_path="full.memory")
