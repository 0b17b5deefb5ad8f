"""Kills, and which errors they explain."""

import math
import os
import random
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Cluster, wait_until

GATEWAY, BROKER, WORKER, EGRESS, REDIS = "gateway", "broker", "worker-1", "egress-1", "redis"
VMM = "VMM"
OUR_DAEMONS = (GATEWAY, BROKER, WORKER, EGRESS)
DAEMONS = (*OUR_DAEMONS, REDIS)

# Links and seats come back by timers of their own, a little after the cluster serves again.
AFTERMATH_SECONDS = 8.0
SECONDS_BETWEEN_KILLS = (2.0, 16.0)
# So often, the next kill does not wait for the recovery from this one.
SHARE_OF_DOUBLE_KILLS = 0.25


@dataclass
class Kill:
    target: str
    began: float
    sandbox: str | None = None  # of a VMM; None if that was warm, or was being restored
    healed: float = math.inf


def vm_folder(pid: int) -> Path | None:
    """A VMM holds its disk open."""
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if found := re.fullmatch(r"(.*/vms/[^/]+)/disk", os.readlink(descriptor)):
                    return Path(found[1])
    return None


def sandbox_in(folder: Path) -> str | None:
    with suppress(OSError):
        if found := re.search(rb"sbx_[0-9a-f-]{36}", (folder / "claim").read_bytes()):
            return found[0].decode()
    return None


class Kills:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._done: list[Kill] = []

    def counts(self) -> Counter[str]:
        return Counter(kill.target for kill in self._done)

    def since(self, moment: float, targets: Collection[str]) -> list[Kill]:
        """The kills of those targets whose effects may have been felt after `moment`."""
        felt = [kill for kill in self._done if kill.healed + AFTERMATH_SECONDS >= moment]
        return [kill for kill in felt if kill.target in targets]

    def storm(self, chance: random.Random, spared: str, stop: threading.Event) -> None:
        """Kills until `stop`, with each target once in each round. `spared` is a sandbox."""
        targets: list[str] = []
        while not stop.wait(chance.uniform(*SECONDS_BETWEEN_KILLS)):
            targets = targets or chance.sample([*DAEMONS, VMM, VMM], len(DAEMONS) + 2)
            together = {targets.pop()}
            if chance.random() < SHARE_OF_DOUBLE_KILLS:
                together.add(chance.choice(DAEMONS))
            if VMM in together:
                self._kill_vmm(chance, spared)
            self.restart(sorted(together - {VMM}), signal.SIGKILL)

    def restart(self, names: Collection[str], signal_number: int) -> None:
        """Returns once the cluster serves again."""
        kills = [Kill(name, time.monotonic()) for name in names]
        self._done += kills
        old = {name: self._cluster.pid(name) for name in names}
        for name in names:
            self._cluster.kill(name, signal_number, wait=False)

        def are_replaced() -> bool:
            with suppress(FileNotFoundError):
                return all(self._cluster.pid(name) != pid for name, pid in old.items())
            return False

        wait_until(are_replaced, f"{' and '.join(names)} to be restarted")
        self._cluster.wait_until_serving()
        for kill in kills:
            kill.healed = time.monotonic()

    def _kill_vmm(self, chance: random.Random, spared: str) -> None:
        folders = {pid: folder for pid in self._cluster.vmms() if (folder := vm_folder(pid))}
        victims = [(pid, sandbox_in(folder)) for pid, folder in sorted(folders.items())]
        victims = [victim for victim in victims if victim[1] != spared]
        if victims:
            pid, sandbox = chance.choice(victims)
            now = time.monotonic()
            self._done.append(Kill(VMM, now, sandbox, healed=now))
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
