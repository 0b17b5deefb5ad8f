"""Runs mixed work with random kills, and checks that nothing is lost, wrong or left behind."""

import argparse
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from harness import SANITIZED, build_image, isolate_network, wait_until

from . import census, verdict
from .census import Census, Holdings
from .client import PATIENCE_SECONDS
from .crew import Crew
from .kills import OUR_DAEMONS, WORKER
from .turn import Turn
from .work import templates
from .world import POOL_SIZE, World, open_world

# Longer than anything takes to go by itself: a finished job, or a process whose client was cut off.
SETTLE_SECONDS = 240.0
CENSUS_INTERVAL_SECONDS = 3.0


def say(text: str) -> None:
    print(time.strftime("%T"), text, file=sys.stderr, flush=True)


class Soak:
    def __init__(self, world: World, seed: int, cores: float) -> None:
        self.world = world
        self.turn = Turn(world, random.Random(seed))
        self.resident = self.turn.create(name="resident", auto_lifecycle={"stages": []})
        self.crew = Crew(world, seed, cores, self.resident)
        self.censuses: dict[str, Census] = {}
        self.faults: list[str] = []

    def run(self, seconds: float) -> None:
        say("Warming up")
        templates.build_parent(self.turn)
        self.crew.warm_up()
        self.censuses["start"] = census.complete(self.turn, self.resident, self._first_rest())
        self._stretch("calm", seconds / 3, since="start")
        self._ask_leak_sanitizer()
        self._stretch("kills", seconds / 3)
        self._stretch("calm again", seconds / 3, since="kills")
        self._ask_leak_sanitizer()

    def _stretch(self, name: str, seconds: float, since: str | None = None) -> None:
        """A stretch with no earlier census to grow from has the kills."""
        say(f"Working: {name}")
        self.crew.work(name, seconds, with_kills=since is None)
        say(f"Settling, after {self.crew.finished.total()} scenarios")
        start = self.censuses["start"].holdings
        deadline = time.monotonic() + SETTLE_SECONDS
        while (faults := verdict.differences(start, now := self._holdings())) and (
            time.monotonic() < deadline
        ):
            time.sleep(CENSUS_INTERVAL_SECONDS)
        taken = self.censuses[name] = census.complete(self.turn, self.resident, now)
        faults += verdict.broken_bounds(taken)
        if since is not None:
            faults += verdict.growth(self.censuses[since], taken)
        for fault in faults:
            say(fault)
        self.faults += [f"after `{name}`: {fault}" for fault in faults]

    def _holdings(self) -> Holdings:
        self.turn.client.request("POST", "/v1/templates:prune").expect(200)
        return census.take_holdings(self.turn, self.resident)

    def _first_rest(self) -> Holdings:
        """With nothing to compare with yet, rest is when no work shows and nothing changes."""
        seen = [self._holdings()]

        def is_at_rest() -> bool:
            seen.append(self._holdings())
            return (
                not self.turn.client.get("/v1/jobs")["data"]
                and len(self.world.cluster.vmms()) == 1 + POOL_SIZE
                and seen[-3:] == 3 * [seen[-1]]
            )

        wait_until(is_at_rest, "the first rest", PATIENCE_SECONDS, CENSUS_INTERVAL_SECONDS)
        return seen[-1]

    def _ask_leak_sanitizer(self) -> None:
        """It reports into the log of a daemon that is told to stop, where the harness looks."""
        if SANITIZED:
            for name in OUR_DAEMONS:
                self.world.kills.restart([name], signal.SIGTERM)
        try:
            self.world.cluster.check()
        except AssertionError as error:
            say(str(error))
            self.faults.append(str(error).splitlines()[0])

    def summary(self, seconds: float) -> str:
        crew = self.crew
        kills = ", ".join(f"{n} {name}" for name, n in sorted(self.world.kills.counts().items()))
        # The pool replaces such a VM, so no client sees it.
        log = self.world.cluster.log(WORKER)
        crashes = re.findall(r"(?:cannot restore a VM|a warm VM died): (?!.*signal 9).*", log)
        return (
            f"{crew.finished.total()} scenarios of {len(+crew.finished)} kinds passed, on "
            f"{crew.cpu_seconds / seconds:.2f} cores. {crew.cut_short} lost a VMM, and "
            f"{crew.repeats} requests were repeated after a kill.\n"
            f"Ended: {kills or 'nothing'}. Unclaimed VMs that failed by themselves: {len(crashes)}."
        ) + "".join(f"\n  {crash}" for crash in crashes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of work; rests come on top")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--cores", type=float, default=0.5, help="the CPU to use, on average")
    arguments = parser.parse_args()
    if arguments.minutes <= 0 or arguments.cores <= 0:
        parser.error("--minutes and --cores must be above 0")
    if os.geteuid() != 0:
        parser.error("joining network namespaces with a veth pair needs root")

    build_image()
    isolate_network()
    folder = Path(tempfile.mkdtemp(prefix="warren-soak-"))
    say(f"Seed {arguments.seed}, {'with' if SANITIZED else 'without'} sanitizers, in {folder}")
    with open_world(folder) as world:
        soak = Soak(world, arguments.seed, arguments.cores)
        try:
            soak.run(60 * arguments.minutes)
        finally:
            if soak.censuses:
                print(verdict.table(soak.censuses))
            print(soak.summary(60 * arguments.minutes), flush=True)
    if faults := soak.crew.failures + soak.faults:
        print(f"FAILED. The logs are in {folder}.", *faults, sep="\n  ")
        return 1
    shutil.rmtree(folder)
    print("Passed.")
    return 0


sys.exit(main())
