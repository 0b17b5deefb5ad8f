"""A sandbox's network on hosts of several kinds, and through the deaths of its daemons."""

import os
import signal
import subprocess

import pytest

from egress_double import needs_tap
from harness import wait_until
from harness.host import AS_ORDINARY_USER, after, is_host_root
from harness.internet import RESOLVER
from harness.lone_worker import LoneWorker, Refusal
from harness.messages import decode

needs_root = pytest.mark.skipif(not is_host_root(), reason="it needs the host's root")

# Nothing is at either address: the log shows what the gateway decided.
ALLOWED, FORBIDDEN = "198.51.100.201", "198.51.100.202"
REFUSED = 7  # curl's exit status


def binding(host, revision=1):
    return {"revision": revision, "policy": {"rules": [{"allow": True, "host": host}]}}


def knock(worker, sandbox, address):
    return int(worker.sh(sandbox, f"curl -s -o /dev/null http://{address}/; echo $?"))


def log_of(worker, sandbox):
    """The address and the verdict of each entry. Empty while the gateway is away."""
    try:
        ((_, page),) = worker.stream(sandbox, "EGRESS_LOG")
    except Refusal as refusal:
        assert refusal.code in ("UNAVAILABLE", "DISCONNECTED")
        return []
    return [(e["address"], e["allowed"]) for e in decode("egress_log_page", page)["entries"]]


def is_allowed(worker, sandbox, address):
    before = len(log_of(worker, sandbox))
    knock(worker, sandbox, address)
    (entry,) = wait_until(lambda: log_of(worker, sandbox)[before:], "the log's entry")
    assert entry[0] == address
    return entry[1]


def assert_policy_holds(worker, sandbox):
    assert is_allowed(worker, sandbox, ALLOWED)
    assert not is_allowed(worker, sandbox, FORBIDDEN)


def restart_both(worker, sandbox):
    """The log that is there at first shows when the sandbox is attached again."""
    log = log_of(worker, sandbox)
    worker.kill_egress()
    assert knock(worker, sandbox, ALLOWED) == REFUSED
    worker.start_egress()
    assert wait_until(lambda: log_of(worker, sandbox), "the gateway to return") == log
    assert_policy_holds(worker, sandbox)

    worker.kill()
    worker.start()
    wait_until(lambda: log_of(worker, sandbox), "the worker to attach it")
    worker.order("UPDATE", sandbox_id=sandbox)  # it takes its turn after the adoption
    assert_policy_holds(worker, sandbox)


@pytest.fixture(scope="module")
def shared_worker(tmp_path_factory):
    with LoneWorker(tmp_path_factory.mktemp("worker")) as worker:
        yield worker


@pytest.fixture
def worker(shared_worker):
    yield shared_worker
    shared_worker.destroy(*shared_worker.sandboxes())


@needs_tap
def test_the_policy_and_the_log_outlast_each_daemon(worker):
    sandbox = worker.create(egress=binding(ALLOWED))
    assert_policy_holds(worker, sandbox)
    restart_both(worker, sandbox)


@needs_tap
def test_a_change_while_the_gateway_is_dead_is_what_the_next_one_enforces(worker):
    sandbox = worker.create(egress=binding(FORBIDDEN))
    assert is_allowed(worker, sandbox, FORBIDDEN)
    worker.kill_egress()
    worker.order("SET_NETWORK", sandbox_id=sandbox, egress=binding(ALLOWED, revision=2))
    plain = worker.create()
    assert knock(worker, plain, ALLOWED) == REFUSED
    worker.start_egress()
    wait_until(lambda: log_of(worker, sandbox), "the gateway to return")
    assert_policy_holds(worker, sandbox)


@needs_tap
def test_a_wake_keeps_the_log_and_a_child_has_its_own_policy_and_log(worker):
    parent = worker.create(egress=binding(ALLOWED))
    assert is_allowed(worker, parent, ALLOWED)
    snapshot = worker.snapshot(parent, end_sandbox=True)
    worker.restore(snapshot, parent, binding(ALLOWED))
    child = worker.restore(snapshot, egress=binding(FORBIDDEN))
    assert log_of(worker, parent) == [(ALLOWED, True)]
    assert log_of(worker, child) == []
    assert not is_allowed(worker, child, ALLOWED)
    assert is_allowed(worker, parent, ALLOWED)
    worker.drop(snapshot)


@needs_root
@pytest.mark.parametrize("end", ["delete", "suspend", "killed VMM", "killed VMM and worker"])
def test_no_namespace_or_tap_outlives_its_sandbox(worker, end):
    wait_until(lambda: not worker.vmms(), "earlier VMMs to go")
    sandbox = worker.create(egress=binding(ALLOWED))
    (vmm,) = worker.vmms()
    devices = subprocess.check_output(["nsenter", "-t", str(vmm), "-n", "ip", "-br", "link"])
    assert [line.split()[0] for line in devices.splitlines()] == [b"lo", b"tap0"]
    # The kernel removes both ends of this pair with the namespace, whatever was holding that.
    witness = ["witness", "type", "veth", "peer", "witness", "netns", str(vmm)]
    subprocess.run(["ip", "link", "add", *witness], check=True)

    if end == "delete":
        worker.destroy(sandbox)
    elif end == "suspend":
        worker.drop(worker.snapshot(sandbox, end_sandbox=True))
    elif end == "killed VMM":
        os.kill(vmm, signal.SIGKILL)
    else:
        worker.kill()
        os.kill(vmm, signal.SIGKILL)
        worker.start()
    wait_until(lambda: b"witness" not in subprocess.check_output(["ip", "link"]), "it to go")


@pytest.mark.slow
@needs_root
def test_an_ordinary_user_has_a_network_too(tmp_path):
    worker = LoneWorker(tmp_path)
    worker.command[:0] = worker.egress_command[:0] = AS_ORDINARY_USER
    with worker:
        sandbox = worker.create(egress=binding(ALLOWED))
        assert_policy_holds(worker, sandbox)
        restart_both(worker, sandbox)
        worker.restore(worker.snapshot(sandbox, end_sandbox=True), sandbox, binding(ALLOWED))
        assert_policy_holds(worker, sandbox)


NO_NAMESPACES = "echo 0 > /proc/sys/user/max_net_namespaces"
LACKS = {
    "a gateway": ([], "--egress-socket"),
    "a tap": (after("mount -t tmpfs none /dev/net", "--mount"), "Load the module `tun`"),
    "namespaces": (after(NO_NAMESPACES, "--user", "--map-root-user"), "user.max_net_namespaces"),
}


@needs_root
@pytest.mark.parametrize("lack", LACKS)
def test_a_host_without_names_the_remedy_and_runs_sandboxes_with_no_nic(tmp_path, lack):
    prefix, remedy = LACKS[lack]
    worker = LoneWorker(tmp_path, egress=bool(prefix))
    worker.command[:0] = prefix
    with worker:
        assert remedy in worker.log()
        with pytest.raises(Refusal, match=f"UNSUPPORTED.*{remedy}"):
            worker.create(egress=binding(ALLOWED))
        if lack == "a tap":
            sandbox = worker.create()
            assert worker.sh(sandbox, "ls /sys/class/net") == "lo\n"
            assert log_of(worker, sandbox) == []
            with pytest.raises(Refusal, match=f"UNSUPPORTED.*{remedy}"):
                order = {"egress": binding(ALLOWED), "needs_network": True}
                worker.order("SET_NETWORK", sandbox_id=sandbox, **order)
            assert worker.sh(sandbox, "echo alive") == "alive\n"


@needs_tap
def test_a_child_keeps_the_address_that_its_parent_was_given_for_a_name(tmp_path, internet):
    site = internet.site("one.cdn.test")
    worker = LoneWorker(tmp_path)
    worker.egress_command.append(f"--egress-resolvers={RESOLVER}")
    with worker:
        parent = worker.create(egress=binding("*.cdn.test"))
        stand_in = worker.sh(parent, "getent ahostsv4 one.cdn.test").split()[0]
        assert stand_in != site.address
        child = worker.restore(worker.snapshot(parent), egress=binding("*.cdn.test"))
        fetch = f"curl -sS --resolve one.cdn.test:80:{stand_in} http://one.cdn.test/"
        assert worker.sh(child, fetch) == "hello from one.cdn.test"
