"""One `warren up`, with its files in a folder of its own."""

import os
import re
import signal
import subprocess
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .api import Api
from .build import BIN, CACHE
from .host import HostState, files_under, vmms_using
from .waiting import DEADLINE_SECONDS, wait_until

SANITIZER_REPORT = re.compile(r"^.*(?:ERROR: \w+Sanitizer|: runtime error: ).*(?:\n.*){0,40}", re.M)
RESTART = re.compile(r'(?: up: |"up","message":")restarting (\S+) in ')
CLIENT_VARIABLES = ("WARREN_", "SPACE_", "E2B_")
# `make test-kvm` chooses with these what runs the guests.
HOST_VARIABLES = ("WARREN_ACCELERATOR", "WARREN_VMM", "WARREN_FIRECRACKER")
LASTING_KEYS = """
local lasting = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
    if redis.call('TTL', key) == -1 then table.insert(lasting, key) end
end
return lasting
"""


def inherited_env() -> dict[str, str]:
    """Our environment, less whatever would point a daemon or a client at another cluster."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in HOST_VARIABLES or not name.startswith(CLIENT_VARIABLES)
    }


class Cluster:
    """It can be started again after a stop, on the same data directory."""

    api: Api
    env: dict[str, str]  # the variables of DIR/env
    process: subprocess.Popen[bytes]

    def __init__(
        self, folder: Path, *flags: str, pool: int = 1, env: Mapping[str, str] | None = None
    ) -> None:
        """`flags` are those of `warren up`, and `env` is added to its environment."""
        self.folder = folder.resolve()
        self.data_dir = self.folder / "data"
        self.flags = list(flags)
        self.base_env = {
            **inherited_env(),
            "WARREN_CACHE": str(CACHE),
            "WARREN_LISTEN": "127.0.0.1:0",
            "WARREN_POOL": str(pool),
            "XDG_STATE_HOME": str(self.folder / "state"),
            "UBSAN_OPTIONS": "print_stacktrace=1",
            **(env or {}),
        }
        self._started = False
        self._kills: Counter[str] = Counter()
        self._reported: set[str] = set()

    # ---- Starting and stopping ----

    def launch(self) -> None:
        """Starts `warren up` without waiting for it."""
        with (self.folder / "up.log").open("ab") as output:
            self.process = subprocess.Popen(
                [BIN / "warren", "up", "--data-dir", self.data_dir, *self.flags],
                env=self.base_env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started = True

    def start(self) -> Self:
        """Returns once sandboxes can be made."""
        banners = self.log("up").count("Warren is ready") if self._started else 0
        self.launch()

        def is_ready() -> bool:
            assert self.is_running, f"warren up ended:\n{self.log_tails()}"
            return self.log("up").count("Warren is ready") > banners

        wait_until(is_ready, "warren up to be ready")
        self.env = dict(re.findall(r"export (\w+)=(.*)", (self.data_dir / "env").read_text()))
        self.api = Api(self.env["WARREN_URL"], self.env["WARREN_API_KEY"])
        return self

    @property
    def is_running(self) -> bool:
        return self._started and self.process.poll() is None

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        """Returns the exit status of `warren up`."""
        self.process.send_signal(signal_number)
        return self.process.wait(DEADLINE_SECONDS)

    def close(self) -> None:
        """Stops it if it runs, and asserts that all went well. Either way, no process is left."""
        if not self._started:
            return
        try:
            if self.is_running:
                assert self.stop() == 0, self.log_tails()
                assert not self.vmms(), "VMMs outlived warren up"
        finally:
            self.process.kill()
            self.process.wait()
            for pid in self.vmms():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.check()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    # ---- Daemons: "redis", "broker", "gateway", "worker-1", ... ----

    def pid(self, name: str) -> int:
        return int((self.data_dir / "run" / f"{name}.pid").read_text())

    def kill(self, name: str, signal_number: int = signal.SIGKILL, wait: bool = True) -> None:
        """Ends a daemon. With `wait`, returns once its successor runs and the cluster serves."""
        old, joins = self.pid(name), self._joins(name)
        self._kills[name] += 1
        os.kill(old, signal_number)

        def is_replaced() -> bool:
            with suppress(FileNotFoundError):
                return self.pid(name) != old
            return False

        if not wait:
            return
        wait_until(is_replaced, f"{name} to be restarted")
        if name.startswith("worker-"):
            # Until it misses some heartbeats, the broker still calls the old one ready.
            wait_until(lambda: self._joins(name) > joins, f"the new {name} to join")
        self.wait_until_serving()

    def _joins(self, worker: str) -> int:
        return self.log("broker").count(f"{worker} has joined")

    def wait_until_serving(self) -> None:
        def is_serving() -> bool:
            with suppress(OSError):
                answer = self.api.get("/v1/nodes")
                nodes = answer.json["data"] if answer.status == 200 else []
                return bool(nodes) and all(node["connected"] and node["ready"] for node in nodes)
            return False

        wait_until(is_serving, "every worker to be ready")

    def wait_until_pools_are_full(self) -> None:
        def are_full() -> bool:
            nodes = self.api.nodes()
            pools = [pool for node in nodes for pool in node["pools"]]
            return all(node["pools"] for node in nodes) and all(
                pool["ready"] >= pool["target"] for pool in pools
            )

        wait_until(are_full, "the pools to fill")

    # ---- Clients ----

    @property
    def client_env(self) -> dict[str, str]:
        """A whole environment for a client of this cluster."""
        return {**self.base_env, **self.env}

    def cli(self, *arguments: str, **options: Any) -> subprocess.CompletedProcess[bytes]:
        """Runs `warren ARGUMENTS`. `options` are those of subprocess.run."""
        defaults = {"env": self.client_env, "capture_output": True, "timeout": DEADLINE_SECONDS}
        if "stdin" not in options:
            defaults["input"] = b""
        return subprocess.run([BIN / "warren", *arguments], **{**defaults, **options})

    def redis(self, *command: str) -> bytes:
        """What redis-cli prints for a command: one line for each item."""
        return subprocess.check_output(
            ["redis-cli", "-s", "redis.sock", "--raw", *command],
            cwd=self.data_dir / "run",
            timeout=DEADLINE_SECONDS,
        )

    # ---- Looking for faults ----

    def vmms(self) -> frozenset[int]:
        return vmms_using(self.data_dir)

    def host_state(self) -> HostState:
        keys = self.redis("EVAL", LASTING_KEYS, "0").decode().splitlines()
        files = files_under(self.data_dir / "workers")
        return HostState(self.vmms(), files, frozenset(filter(None, keys)))

    def _log_paths(self) -> dict[str, Path]:
        daemons = {path.stem: path for path in sorted(self.data_dir.glob("logs/*.log"))}
        return {"up": self.folder / "up.log", **daemons} if self._started else {}

    def log(self, name: str) -> str:
        """A daemon's log; for "up", all that `warren up` has printed."""
        return self._log_paths()[name].read_text(errors="replace")

    def log_tails(self, lines: int = 20) -> str:
        return "\n".join(
            "\n".join([f"==> {path} <==", *self.log(name).splitlines()[-lines:]])
            for name, path in self._log_paths().items()
        )

    def check(self) -> None:
        """Fails, once for each, on sanitizer reports and on restarts that `kill` did not cause."""
        faults = []
        for name in self._log_paths():
            for report in SANITIZER_REPORT.finditer(self.log(name)):
                if (place := f"{name}:{report.start()}") not in self._reported:
                    self._reported.add(place)
                    faults.append(f"{name}: {report[0]}")
        if self._started:
            unexpected = Counter(RESTART.findall(self.log("up"))) - self._kills
            self._kills += unexpected
            faults += [f"{name} ended by itself {n} time(s)" for name, n in unexpected.items()]
        assert not faults, "\n".join([*faults, self.log_tails()])
