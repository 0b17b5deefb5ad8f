"""Fails each step of a create, a suspend, a wake and a build in turn.

failing_calls.c finds the steps. Whichever fails, the work either gets round it or ends with an
error that names the cause, nothing is lost or left behind, and the next try works.
"""

import errno
import itertools
import os
import struct
import subprocess
from contextlib import contextmanager

import pytest

from harness import BIN, BUILD, Sandbox, wait_until
from leaks import await_no_more_than, holdings
from policy_tools import allowing
from private_cache import private_cache
from snapshot_tools import COUNT, START_COUNTER
from template_tools import submit

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

CAUSE = os.strerror(errno.EIO)
ALLOWS_A_HOST = {"network_policy": allowing({"domain": "example.com"})}
HOSTS_FAULT = ("internal", "service_unavailable")
# It keeps a sandbox's log for a minute after its link to the worker has broken.
EGRESS = "egress-1 has"
# Records of builds, the stock layer that all tenants share, and the locks and folders of caches.
CACHED = (
    r"key warren:(all-builds|build|all-objects)|.*templates/shared/stock/"
    r"|worker-1 has .*/boots/\.lock|blob templates(/\w+){,2}$"
)
REPORT_OFFSET, REPORT_SIZE = 8, 1024


class Saboteur:
    """The other end of failing_calls.c, in one program."""

    def __init__(self, folder, program):
        self.program = program
        self.control = folder / program
        self.control.touch()
        self.steps = []
        self.unclear = []
        self.has_fired = True

    def _arm(self, cause):
        with self.control.open("r+b", buffering=0) as control:
            control.write(struct.pack("i", cause))

    def _last_step(self):
        report = self.control.read_bytes()[REPORT_OFFSET : REPORT_OFFSET + REPORT_SIZE]
        call, *offsets = report.split(b"\0")[0].decode().split()
        names = subprocess.check_output(["addr2line", "-fe", BIN / self.program, *offsets[:5]])
        return " < ".join([call, *names.decode().splitlines()[::2]])

    @contextmanager
    def armed(self):
        """One step that has not failed before fails in here, if there is one."""
        count = self.control.read_bytes()[4:REPORT_OFFSET]
        self._arm(errno.EIO)
        try:
            yield
        finally:
            self._arm(0)
            self.has_fired = self.control.read_bytes()[4:REPORT_OFFSET] != count
            if self.has_fired:
                self.steps.append(self._last_step())
                print("failed:", self.steps[-1], flush=True)

    @contextmanager
    def sparing(self):
        """The steps that are taken in here never fail."""
        self._arm(-1)
        yield
        self._arm(0)

    def has_spoilt(self, work):
        """An operation or a build may fail, if it says why and does not blame its caller."""
        if work["state"] == "succeeded":
            return False
        error = work.get("terminal_error") or work["error"]
        code = work.get("terminal_error_code") or error["code"]
        print("    ", code, error["message"], flush=True)
        # There a worker cannot tell its own faults from those of a template that crashes its guest.
        is_ambiguous = error["message"].startswith("starting the template")
        if CAUSE not in error["message"] or not (code in HOSTS_FAULT or is_ambiguous):
            self.unclear.append((self.steps[-1], error))
        return True

    def covered(self, *words):
        """Guards against a sweep that misses the work."""
        return all(any(word in step for step in self.steps) for word in words)


@pytest.fixture
def rigged(make_cluster, tmp_path):
    """A cluster, and the saboteur in its worker. Saved boots get hurt, so it has its own."""
    saboteur = Saboteur(tmp_path, "warren-worker")
    env = {
        "WARREN_CACHE": str(tmp_path / "cache"),
        "LD_PRELOAD": str(BUILD / "system/failing-calls.so"),
        "FAILING_CALLS": str(tmp_path),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    with private_cache(tmp_path / "cache"):
        cluster = make_cluster(pool=0, env=env)
        yield cluster, saboteur
        cluster.close()
    assert not saboteur.unclear


def at_rest(cluster, sandboxes=0):
    def has_settled():
        folders = list(cluster.data_dir.glob("workers/*/vms/*"))
        return len(folders) == cluster.api.nodes()[0]["sandboxes"] == sandboxes

    wait_until(has_settled, "the worker to settle")
    return holdings(cluster)


def test_each_step_of_a_create(rigged):
    cluster, saboteur = rigged
    api = cluster.api
    with api.create(**ALLOWS_A_HOST) as first:
        first.sh("true")
    before = at_rest(cluster)
    while saboteur.has_fired:
        with saboteur.armed():
            accepted = api.post("/v1/sandboxes", {"template": "base", **ALLOWS_A_HOST})
            created = api.finish(accepted)
        failed = saboteur.has_spoilt(created)
        with api.create() if failed else Sandbox(api, created["target_id"]) as sandbox:
            accounts = api.get(f"{sandbox.path}/files/content?path=/etc/passwd")
            assert accounts.body.startswith(b"root:")
        await_no_more_than(cluster, before, but=EGRESS)
    await_no_more_than(cluster, before)
    assert saboteur.covered(
        "mkdir", "claim", "posix_spawn", "sendmsg", "rename", "connect", "pwrite"
    )


def test_each_step_of_a_delete(rigged):
    cluster, saboteur = rigged
    with cluster.api.create() as first:
        first.sh("true")
    before = at_rest(cluster)
    while saboteur.has_fired:
        sandbox = cluster.api.create()
        with saboteur.armed():
            sandbox.delete()
            await_no_more_than(cluster, before, but=EGRESS)
    await_no_more_than(cluster, before)
    assert saboteur.covered("remove")


@pytest.mark.parametrize("action", ["suspend", "wake"])
def test_each_step_of_a_suspend_and_of_a_wake(rigged, action):
    cluster, saboteur = rigged
    with cluster.api.create() as first:
        first.sh("true")
    before = at_rest(cluster)
    sandbox = cluster.api.create(**ALLOWS_A_HOST)
    count = int(sandbox.sh(START_COUNTER + COUNT))
    while saboteur.has_fired:
        if action == "suspend":
            with saboteur.armed():
                operation = sandbox.act("suspend")
                failed = operation["state"] == "failed"
                # Its upload has steps too, and is tried again until it works.
                wait_until(lambda failed=failed: failed or sandbox.info()["durable"], "the upload")
            saboteur.has_spoilt(operation)
            assert sandbox.info()["state"] == ("running" if failed else "suspended")
        else:
            assert sandbox.act("suspend")["state"] == "succeeded"
            wait_until(lambda: sandbox.info()["durable"], "the upload")
            with saboteur.armed():
                operation = sandbox.act("wake")
            failed = saboteur.has_spoilt(operation)
            assert sandbox.info()["state"] == ("suspended" if failed else "running")
        assert sandbox.act("wake")["state"] == "succeeded"
        count += 1
        assert int(sandbox.sh(COUNT)) == count
    sandbox.delete()
    await_no_more_than(cluster, before)
    assert saboteur.covered(*(["fsync", "process_vm_readv"] if action == "suspend" else ["link"]))


def try_once(api, dockerfile):
    """A build that fails through its host's fault begins again, which this cuts short."""
    build_id = submit(api, "built", dockerfile=dockerfile)
    with api.events(f"/v1/builds/{build_id}/logs") as events:
        for event in events:
            if event.type == "end":
                return event.data
            if "The build begins again" in event.data["text"]:
                api.post(f"/v1/builds/{build_id}:cancel")
                error = {"code": "internal", "message": event.data["text"]}
                return {"state": "failed", "error": error}
    raise AssertionError("the log broke off")


def test_each_step_of_a_build(rigged):
    cluster, saboteur = rigged
    api = cluster.api
    with saboteur.sparing():  # the other sweeps have these
        with api.create() as first:
            first.sh("true")
        before = at_rest(cluster)
    for number in itertools.count():
        # The same one until it works, so that cached steps lead quickly to the later ones.
        dockerfile = f"FROM template://base\nRUN echo {number} > /number"
        failures = len(saboteur.steps)
        has_failed = True
        while has_failed:
            with saboteur.armed():
                ended = try_once(api, dockerfile)
            has_failed = saboteur.has_spoilt(ended)
            assert saboteur.has_fired or not has_failed, ended
        with api.create(template="built") as sandbox:
            assert sandbox.sh("cat /number") == f"{number}\n"
        if len(saboteur.steps) == failures:
            break
    api.delete("/v1/templates/built").expect(200)
    api.post("/v1/templates:prune").expect(200)
    await_no_more_than(cluster, before, but=CACHED)
    assert not any(cluster.data_dir.glob("workers/*/templates/drafts/*"))
    assert saboteur.covered("pthread_create", "layer_admit", "write_object")
