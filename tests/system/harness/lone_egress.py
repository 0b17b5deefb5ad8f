"""A warren-egress with no worker and no VM: the test plays both.

    with LoneEgress(folder, internet) as egress:
        guest = egress.attach({"rules": [{"allow": True, "host": "ok.test"}]})
        with guest.connect("ok.test", 80) as connection: ...
        assert guest.log()[-1]["allowed"]

A guest is a namespace whose own connections are redirected, as a tap's are.
"""

import itertools
import socket
import ssl
import struct
import subprocess
from pathlib import Path
from typing import Any, Self

from . import dns
from .build import BIN
from .cluster import SANITIZER_REPORT, inherited_env
from .internet import Internet
from .messages import Message, decode, encode
from .namespace import Namespace
from .waiting import DEADLINE_SECONDS, wait_until

VERBS = {"attach": 1, "update": 2, "detach": 3, "read_log": 4, "stand_ins": 5}
HEADER = struct.Struct("<II")
RESOLVER = "192.0.0.1"
REDIRECTS = """table ip guest { chain steer { type nat hook output priority -100;
    meta l4proto tcp redirect to :1; udp dport 53 redirect to :2; }; }"""


class Guest:
    def __init__(self, egress: "LoneEgress", name: str) -> None:
        self.egress = egress
        self.name = name
        self.journal = egress.folder / f"{name}.journal"
        self.binding: Message = {"revision": 0}
        self.namespace = Namespace()
        self.namespace.run("ip", "route", "add", "local", "default", "dev", "lo")
        self.namespace.run("nft", REDIRECTS)

    def bind(self, policy: Message, **binding: Any) -> None:
        revision = self.binding["revision"] + 1
        self.binding = {"revision": revision, "policy": policy, **self.egress.authority, **binding}

    def attach(self, **order: Any) -> None:
        with (
            self.namespace.bind("127.0.0.1", 1) as tcp,
            self.namespace.bind("127.0.0.1", 2, socket.SOCK_DGRAM) as udp,
            self.journal.open("r+b" if self.journal.exists() else "w+b") as journal,
        ):
            fds = [tcp.fileno(), udp.fileno(), journal.fileno()]
            self.egress.order("attach", fds, sandbox_id=self.name, binding=self.binding, **order)

    def update(self, policy: Message, **binding: Any) -> None:
        self.bind(policy, **binding)
        self.egress.order("update", sandbox_id=self.name, binding=self.binding)

    def log(self, **query: int) -> list[Message]:
        return list(
            self.egress.order("read_log", sandbox_id=self.name, query=query)["log"]["entries"]
        )

    def open(self, address: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
        connection = self.namespace.open(kind)
        connection.settimeout(DEADLINE_SECONDS)
        try:
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection

    def ask(self, name: str, kind: int = dns.A, tcp: bool = False) -> dns.Answer:
        asked = dns.query(name, kind)
        with self.open(RESOLVER, 53, socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM) as link:
            link.sendall(len(asked).to_bytes(2) + asked if tcp else asked)
            return dns.answer_of(link.recv(65536)[2 if tcp else 0 :])

    def connect(self, host: str, port: int) -> socket.socket:
        """To a name, which it looks up, or to an address."""
        return self.open(host if host[-1].isdigit() else self.ask(host).addresses[0], port)


class LoneEgress:
    def __init__(self, folder: Path, internet: Internet, *flags: str) -> None:
        self.folder = folder
        self.command = [str(BIN / "warren-egress"), "--egress-socket=egress", *flags]
        self.env = {**inherited_env(), **internet.env}
        self.guests: list[Guest] = []
        self._numbers = itertools.count(1)
        self.ca, key = internet.issue("inspection", "-addext", "keyUsage=critical,keyCertSign")
        self.authority = {"ca_certificate": self.ca.read_text(), "ca_key": key.read_text()}
        # Like a real guest, it trusts both the origins' authority and the gateway's.
        self.tls = ssl.create_default_context(cadata=self.ca.read_text() + internet.ca.read_text())

    def start(self) -> None:
        with (self.folder / "egress.log").open("wb") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, env=self.env, stderr=log)

        def is_listening() -> bool:
            assert self.process.poll() is None, self.log()
            return "listening on" in self.log()

        wait_until(is_listening, "warren-egress to listen", interval=0.01)
        self.dial()

    def dial(self) -> None:
        self.link = socket.socket(socket.AF_UNIX)
        self.link.connect(str(self.folder / "egress"))

    def kill(self) -> None:
        assert self.process.poll() is None, self.log()
        self.process.kill()
        self.process.wait()
        self.link.close()

    def log(self) -> str:
        return (self.folder / "egress.log").read_text()

    def order(self, verb: str, fds: list[int] | None = None, **order: Any) -> Message:
        body = encode("egress_order", {"verb": VERBS[verb], **order})
        socket.send_fds(self.link, [HEADER.pack(len(body), len(fds or []))], fds or [])
        self.link.sendall(body)
        header = self.link.recv(HEADER.size, socket.MSG_WAITALL)
        assert header, self.log()
        answer = decode(
            "egress_answer", self.link.recv(HEADER.unpack(header)[0], socket.MSG_WAITALL)
        )
        assert not answer["failure"]["code"], answer["failure"]["message"]
        return answer

    def attach(self, policy: Message, **binding: Any) -> Guest:
        guest = Guest(self, f"sbx_{next(self._numbers)}")
        self.guests.append(guest)
        guest.bind(policy, **binding)
        guest.attach()
        return guest

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.link.close()
        self.process.terminate()
        status = self.process.wait(DEADLINE_SECONDS)
        for guest in self.guests:
            guest.namespace.close()
        assert status == 0 and not SANITIZER_REPORT.search(self.log()), self.log()
