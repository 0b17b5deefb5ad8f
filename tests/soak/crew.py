"""The threads that run scenarios."""

import os
import random
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from harness import Cluster

from .kills import DAEMONS
from .turn import Scenario, Turn
from .work import INSIDE, OUTSIDE
from .world import World

SAMPLE_SECONDS = 1.0
# After so many, the rest would only repeat them.
FAILURES_MAX = 20


class CpuMeter:
    """Adds up the CPU time of the daemons, the VMMs and this process, by sampling."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._ticks: dict[int, int] = {}

    def seconds(self) -> float:
        pids = {os.getpid(), *self._cluster.vmms()}
        for name in DAEMONS:
            with suppress(OSError, ValueError):
                pids.add(self._cluster.pid(name))
        for pid in pids:
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                self._ticks[pid] = int(fields[11]) + int(fields[12])
        return sum(self._ticks.values()) / os.sysconf("SC_CLK_TCK")


class Crew:
    def __init__(self, world: World, seed: int, cores: float, resident: str) -> None:
        self._world = world
        self._seed = seed
        self._cores = cores
        self._resident = resident
        self._meter = CpuMeter(world.cluster)
        self._lock = threading.Lock()
        self.finished: Counter[str] = Counter()
        self.cut_short = 0
        self.repeats = 0
        self.cpu_seconds = 0.0
        self.failures: list[str] = []

    def take_turn(self, scenario: Scenario, chance: random.Random, at_home: bool) -> None:
        name = f"{scenario.__module__.rpartition('.')[2]}.{scenario.__name__}"
        turn = Turn(self._world, chance, self._resident if at_home else None)
        try:
            is_finished = turn.run(scenario)
        except Exception:
            self._fail(name)
            return
        with self._lock:
            self.finished[name] += is_finished
            self.cut_short += not is_finished
            self.repeats += turn.client.repeats

    def _fail(self, name: str) -> None:
        report = traceback.format_exc()
        print(f"{time.strftime('%T')} {name} failed:\n{report}", file=sys.stderr, flush=True)
        self.failures.append(f"{name}: {report.splitlines()[-1][:300]}")

    def warm_up(self) -> None:
        """Each scenario once, so that whatever is made at its first use exists."""
        chance = random.Random(self._seed)
        for scenario in [*INSIDE, *OUTSIDE]:
            self.take_turn(scenario, chance, at_home=True)

    def work(self, stretch: str, seconds: float, with_kills: bool) -> None:
        """Returns once the turns that were begun in that time have ended."""
        stop, has_credit = threading.Event(), threading.Event()

        def take_turns(lane: str, weights: Mapping[Scenario, float]) -> None:
            chance = random.Random(f"{self._seed} {stretch} {lane}")
            while has_credit.wait() and not stop.is_set():
                [scenario] = chance.choices(list(weights), list(weights.values()))
                self.take_turn(scenario, chance, at_home=lane == "resident")

        def kill() -> None:
            try:
                self._world.kills.storm(random.Random(self._seed), self._resident, stop)
            except Exception:
                self._fail("the recovery from a kill")

        visitor = {**OUTSIDE, **{scenario: weight / 4 for scenario, weight in INSIDE.items()}}
        jobs: list[Callable[[], None]] = [
            lambda: take_turns("resident", INSIDE),
            lambda: take_turns("first", visitor),
            lambda: take_turns("second", visitor),
            *([kill] if with_kills else []),
        ]
        threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            self._keep_pace(seconds, has_credit)
        finally:
            stop.set()
            has_credit.set()
        for thread in threads:
            thread.join()

    def _keep_pace(self, seconds: float, has_credit: threading.Event) -> None:
        began, used_before = time.monotonic(), self._meter.seconds()
        used = 0.0
        while (elapsed := time.monotonic() - began) < seconds and len(self.failures) < FAILURES_MAX:
            used = self._meter.seconds() - used_before
            if used <= self._cores * (elapsed + SAMPLE_SECONDS):
                has_credit.set()
            else:
                has_credit.clear()
            time.sleep(SAMPLE_SECONDS)
        self.cpu_seconds += used
