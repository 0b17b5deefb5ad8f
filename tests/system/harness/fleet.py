"""A cluster across several hosts, started daemon by daemon, as docs/cluster.md describes.

Each worker's host is a network namespace on a bridge. Redis, the brokers and the gateways run at
the bridge's own address. Nothing is restarted unless the test does it.
"""

import hashlib
import itertools
import os
import secrets
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .api import Api
from .build import BIN, CACHE
from .cluster import SANITIZER_REPORT, inherited_env
from .host import vmms_using
from .waiting import DEADLINE_SECONDS, wait_until

HUB = "198.51.100.1"
BRIDGE = "fleet"
REDIS_PORT = 7379
PASSWORD = "p@ss word"
ENCODED_PASSWORD = "p%40ss%20word"


def _run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)


def _ends_in_time(process: subprocess.Popen[bytes]) -> bool:
    """Kills it if not, so that the next test finds its addresses free."""
    try:
        process.wait(DEADLINE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return False
    return True


class Fleet:
    """Daemons are called "redis", "broker-1", "gateway-1", "host-1", "egress-1", and so on."""

    def __init__(self, folder: Path, hosts: int = 1, brokers: int = 1, gateways: int = 1) -> None:
        self.folder = folder.resolve()
        self.hosts = [f"host-{n + 1}" for n in range(hosts)]
        self.brokers = [f"broker-{n + 1}" for n in range(brokers)]
        self.gateways = [f"gateway-{n + 1}" for n in range(gateways)]
        self.key = f"e2b_{secrets.token_hex(20)}"
        self.apis = [Api(f"http://{HUB}:{8081 + n}", self.key) for n in range(gateways)]
        self.api = self.apis[0]
        self.commands: dict[str, list[str]] = {}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.env = {
            **inherited_env(),
            "WARREN_CACHE": str(CACHE),
            "WARREN_REDIS": f"redis://:{ENCODED_PASSWORD}@{HUB}:{REDIS_PORT}",
            "WARREN_POOL": "0",
        }
        self._namespaces: dict[str, subprocess.Popen[bytes]] = {}

    # ---- Setting up ----

    def prepare(self) -> None:
        """Makes the network and the certificates, and fills `commands`."""
        _run("ip", "link", "add", BRIDGE, "type", "bridge")
        _run("ip", "address", "add", f"{HUB}/24", "dev", BRIDGE)
        _run("ip", "link", "set", BRIDGE, "up")
        _run(BIN / "warren", "certs", self.folder / "certs", *self.hosts)
        self.commands["redis"] = self.redis_command("redis", REDIS_PORT)
        key_hash = hashlib.sha256(self.key.encode()).hexdigest()
        for n, name in enumerate(self.brokers):
            self.commands[name] = self._daemon(
                "broker",
                "broker",
                f"--gateway-listen=tcp://{HUB}:{7100 + n}",
                f"--worker-listen=tcp://{HUB}:{7200 + n}",
                f"--first-key-sha256={key_hash}",
            )
        for n, name in enumerate(self.gateways):
            listen = f"--listen={HUB}:{8081 + n}"
            brokers = f"--brokers={self._broker_addresses(7100)}"
            self.commands[name] = self._daemon("gateway", "gateway", listen, brokers)
        for name in self.hosts:
            self._add_host(name)

    def redis_command(self, name: str, port: int) -> list[str]:
        (self.folder / name).mkdir()
        settings = {
            "bind": HUB,
            "port": port,
            "dir": self.folder / name,
            "appendonly": "yes",
            "appendfsync": "always",
            "requirepass": PASSWORD,
            "masterauth": PASSWORD,
            "repl-diskless-sync-delay": 0,
        }
        pairs = ((f"--{key}", str(value)) for key, value in settings.items())
        return ["redis-server", *itertools.chain.from_iterable(pairs)]

    def _daemon(self, program: str, credentials: str, *flags: str) -> list[str]:
        folder = self.folder / "certs" / credentials
        return [str(BIN / f"warren-{program}"), f"--credentials={folder}", *flags]

    def _broker_addresses(self, first_port: int) -> str:
        return ",".join(f"tcp://{HUB}:{first_port + n}" for n in range(len(self.brokers)))

    def address(self, host: str) -> str:
        return f"198.51.100.{10 + self.hosts.index(host)}"

    def _add_host(self, name: str) -> None:
        holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        self._namespaces[name] = holder
        own = os.readlink("/proc/self/ns/net")
        wait_until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != own, "a namespace")
        inside = ["nsenter", f"--target={holder.pid}", "--net"]
        _run("ip", "link", "add", name, "type", "veth", "peer", "eth0", "netns", holder.pid)
        _run("ip", "link", "set", name, "master", BRIDGE, "up")
        _run(*inside, "ip", "address", "add", f"{self.address(name)}/24", "dev", "eth0")
        _run(*inside, "ip", "link", "set", "eth0", "up")
        egress = name.replace("host", "egress")
        egress_socket = f"--egress-socket={egress}.sock"
        self.commands[egress] = [*inside, str(BIN / "warren-egress"), egress_socket]
        self.commands[name] = inside + self._daemon(
            "worker",
            f"nodes/{name}",
            f"--node-name={name}",
            f"--labels=host={name}",
            f"--state-dir={self.state_dir(name)}",
            f"--join={self._broker_addresses(7200)}",
            "--order-listen=tcp://0.0.0.0:7300",
            "--stream-listen=tcp://0.0.0.0:7400",
            f"--advertise={self.address(name)}",
            egress_socket,
            "--allow-emulation",
        )

    def state_dir(self, host: str) -> Path:
        return self.folder / "workers" / host

    # ---- Daemons and links ----

    def start(self, *names: str) -> None:
        for name in names:
            with (self.folder / f"{name}.log").open("ab") as log:
                self.processes[name] = subprocess.Popen(
                    self.commands[name], env=self.env, cwd=self.folder, stdout=log, stderr=log
                )

    def start_all(self) -> None:
        self.start(*self.commands)
        self.wait_until_serving()

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        assert process.poll() is None, f"{name} had ended by itself:\n{self.log(name)}"
        process.kill()
        process.wait()

    def restart(self, name: str) -> None:
        self.kill(name)
        self.start(name)

    def cut_off(self, host: str) -> None:
        """Its packets vanish, and neither end is told."""
        _run("ip", "link", "set", host, "nomaster")

    def reconnect(self, host: str) -> None:
        _run("ip", "link", "set", host, "master", BRIDGE)

    # ---- Looking ----

    def nodes(self, api: Api | None = None) -> dict[str, Any]:
        """By name. Empty while there is no answer."""
        with suppress(OSError):
            answer = (api or self.api).get("/v1/nodes")
            if answer.status == 200:
                return {node["name"]: node for node in answer.json["data"]}
        return {}

    def wait_until_serving(self) -> None:
        def is_serving(api: Api) -> bool:
            nodes = self.nodes(api)
            return all(host in nodes and nodes[host]["ready"] for host in self.hosts)

        wait_until(lambda: all(map(is_serving, self.apis)), "every host to be ready")

    def redis(self, *command: str, port: int = REDIS_PORT) -> str:
        return subprocess.run(
            ["redis-cli", "-h", HUB, "-p", str(port), "--raw", *command],
            env={**self.env, "REDISCLI_AUTH": PASSWORD},
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        ).stdout

    def leader(self) -> str | None:
        lease = self.redis("GET", "warren:lease")
        return next((name for n, name in enumerate(self.brokers) if f":{7100 + n} " in lease), None)

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [BIN / "warren", *arguments],
            env={**self.env, "WARREN_URL": self.api.url, "WARREN_API_KEY": self.key},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )

    def vmms(self, host: str | None = None) -> frozenset[int]:
        return vmms_using(self.state_dir(host) if host else self.folder / "workers")

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def close(self) -> None:
        """Ends everything, prints the logs' ends, and fails on a crash, a hang or a report."""
        ended = [name for name, process in self.processes.items() if process.poll() is not None]
        for process in self.processes.values():
            process.send_signal(signal.SIGCONT)
            process.terminate()
        hung = [name for name, process in self.processes.items() if not _ends_in_time(process)]
        for pid in self.vmms():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for name, holder in self._namespaces.items():
            _run("ip", "link", "delete", name)
            holder.communicate()
        _run("ip", "link", "delete", BRIDGE)
        logs = {path.stem: self.log(path.stem) for path in sorted(self.folder.glob("*.log"))}
        for name, log in logs.items():
            print(f"==> {name} <==", *log.splitlines()[-20:], sep="\n")
        reports = [found[0] for log in logs.values() for found in SANITIZER_REPORT.finditer(log)]
        assert not reports, reports[0]
        assert not ended, f"ended by themselves: {ended}"
        assert not hung, f"did not end when told to: {hung}"
