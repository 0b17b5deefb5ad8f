"""What a trial is given, and the caps under which it runs."""

import json
import secrets
from contextlib import ExitStack, contextmanager
from functools import cached_property

from harness import SANITIZED, reset_peak_kib, resident_kib
from harness.usage import cpu_seconds
from inspection_world import World
from policy_tools import new_tenant

DAEMONS = ("gateway", "broker", "worker-1")
SLACK = 4 if SANITIZED else 1
TRIAL_MIB_MAX = 768 * SLACK
REFUSALS_MIB_MAX = 256 * SLACK
REFUSALS_CPU_SECONDS_MAX = 3 * SLACK


def padded(body, size):
    """The JSON of `body`, with spaces after it."""
    return json.dumps(body).encode().ljust(size)


class Rig:
    def __init__(self, request, cleanup: ExitStack):
        self.fixture = request.getfixturevalue
        self.cleanup = cleanup
        self.cluster = self.fixture("cluster")
        self.api = self.cluster.api

    @cached_property
    def box(self):
        """Shared by the trials that leave it fit for the next."""
        return self.fixture("shared_sandbox")

    @cached_property
    def own_box(self):
        return self.cleanup.enter_context(self.api.create())

    @cached_property
    def folder(self):
        path = f"/tmp/{secrets.token_hex(4)}"
        self.box.api.post(f"{self.box.path}/files:mkdir", {"path": path}).expect(200)
        return path

    @cached_property
    def tenant(self):
        return new_tenant(self.api, "admin")[1]

    @cached_property
    def private(self):
        """The client of a cluster that the trial may fill."""
        return self.start().api

    @cached_property
    def world(self):
        """An egress gateway, whose guest this thread is until the trial ends."""
        world = World(self.fixture("tmp_path"), self.fixture("internet"), self.cleanup)
        world.reset()
        return world

    def start(self, *flags):
        return self.fixture("make_cluster")(*flags, pool=0)

    @contextmanager
    def memory_cap(self, most_mib):
        pids = {name: self.cluster.pid(name) for name in DAEMONS}
        before = {name: reset_peak_kib(pid) for name, pid in pids.items()}
        yield
        for name, pid in pids.items():
            assert resident_kib(pid, "VmHWM") - before[name] < most_mib * 1024, name

    @contextmanager
    def refusing(self):
        """Refusals must be cheap. That is counted in CPU time, which load does not stretch."""

        def used():
            return sum(cpu_seconds(self.cluster.pid(name)) for name in DAEMONS)

        before = used()
        with self.memory_cap(REFUSALS_MIB_MAX):
            yield
        assert used() - before < REFUSALS_CPU_SECONDS_MAX
