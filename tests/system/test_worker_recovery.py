"""Daemons and VMMs that die or hang, and deadlines that pass while the broker is away."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Sandbox, output_of, process_is_alive, wait_until


def create_with_vmm(cluster, **body):
    """For a cluster without pools."""
    before = cluster.vmms()
    sandbox = cluster.api.create(**body)
    (vmm,) = cluster.vmms() - before
    return sandbox, vmm


def wait_for_state(sandbox, state):
    return wait_until(lambda: (info := sandbox.info())["state"] == state and info, state)


def listed(cluster):
    return cluster.api.get("/v1/sandboxes").expect(200)["data"]


def delete_all_and_expect(cluster, start):
    for each in listed(cluster):
        Sandbox(cluster.api, each["id"]).delete()
    wait_until(lambda: cluster.host_state() == start, "the host to be as it was")


def vm_folders(cluster):
    return set((cluster.data_dir / "workers/worker-1/vms").iterdir())


def settled_host_state(cluster):
    cluster.api.create().delete()  # so that keys and files which are made once exist
    wait_until(lambda: not vm_folders(cluster), "the first VM's folder to go")
    return cluster.host_state()


def test_sandboxes_outlive_every_daemon(make_cluster):
    cluster = make_cluster(pool=0)
    start = settled_host_state(cluster)
    sandboxes = [cluster.api.create() for _ in range(3)]
    for sandbox in sandboxes:
        sandbox.sh(f"echo {sandbox.id} > /tmp/mark")
    *running, paused = sandboxes
    paused.act("pause")
    vmms = cluster.vmms()

    for daemon in ["worker-1", "broker", "gateway", "redis", "worker-1"]:
        cluster.kill(daemon)
        assert cluster.vmms() == vmms
        assert paused.info()["state"] == "paused"
        for sandbox in running:
            assert sandbox.sh("cat /tmp/mark") == f"{sandbox.id}\n"

    assert paused.act("resume")["state"] == "succeeded"
    assert paused.sh("cat /tmp/mark") == f"{paused.id}\n"
    delete_all_and_expect(cluster, start)


def test_output_survives_its_worker(make_cluster):
    cluster = make_cluster(pool=0)
    with cluster.api.create() as sandbox, sandbox.command(["seq", "1", "1000000"]) as stream:
        events = stream.until("stdout")
        cluster.kill("worker-1")
        events += stream
    assert output_of(events).split() == [b"%d" % n for n in range(1, 1000001)]


def test_a_kill_in_the_middle_of_creates_leaks_nothing(make_cluster):
    cluster = make_cluster(pool=0)
    start = settled_host_state(cluster)

    def has_new(pattern, old_folders):
        return any(any(each.glob(pattern)) for each in vm_folders(cluster) - old_folders)

    def all_are_running():
        return {each["state"] for each in listed(cluster)} == {"running"}

    # Each file marks a later stage of a start.
    stages = [("worker-1", "kernel"), ("worker-1", "process"), ("worker-1", "claim")]
    for daemon, file in [*stages, ("broker", "process")]:
        old = vm_folders(cluster)
        for _ in range(3):
            cluster.api.post("/v1/sandboxes", {"template": "base"}).expect(202)
        wait_until(lambda: has_new(file, old), f"a VM with {file}", interval=0.001)  # noqa: B023
        cluster.kill(daemon)
        wait_until(all_are_running, "the creates to finish")
        assert len(listed(cluster)) == 3
        wait_until(lambda: len(cluster.vmms()) == len(vm_folders(cluster)) == 3, "strays to go")
        for each in listed(cluster):
            assert Sandbox(cluster.api, each["id"]).sh("echo ok") == "ok\n"
        delete_all_and_expect(cluster, start)

    # A delete need not wait for its create.
    for _ in range(5):
        accepted = cluster.api.post("/v1/sandboxes", {"template": "base"}).expect(202)
        Sandbox(cluster.api, accepted["sandbox_id"]).delete()
    delete_all_and_expect(cluster, start)


def test_a_vmm_that_dies_or_hangs_fails_its_sandbox(make_cluster):
    cluster = make_cluster("--guest-silence", "4s", pool=0)
    start = settled_host_state(cluster)
    resting, _ = create_with_vmm(cluster)
    resting.act("pause")
    killed, killed_vmm = create_with_vmm(cluster)
    hung, hung_vmm = create_with_vmm(cluster)
    crashed, _ = create_with_vmm(cluster)

    with killed.command(["sleep", "600"]) as events:
        next(events)
        os.kill(killed_vmm, signal.SIGKILL)
        assert "process_exited" not in [event.type for event in events]
    os.kill(hung_vmm, signal.SIGSTOP)
    crash = ["sh", "-c", "echo c > /proc/sysrq-trigger"]
    cluster.api.post(f"{crashed.path}/exec", {"command": crash, "user": "root"})

    assert "killed by signal 9" in wait_for_state(killed, "failed")["failure_message"]
    assert "stopped answering" in wait_for_state(hung, "failed")["failure_message"]
    assert "Kernel panic" in wait_for_state(crashed, "failed")["failure_message"]
    wait_until(lambda: len(vm_folders(cluster)) == 1, "their folders to go")

    # Silence is no fault in a paused guest.
    assert resting.act("resume")["state"] == "succeeded"
    (last_vmm,) = cluster.vmms()
    os.kill(cluster.pid("worker-1"), signal.SIGSTOP)
    os.kill(last_vmm, signal.SIGKILL)
    wait_until(lambda: not cluster.vmms(), "the VMM to exit")
    cluster.kill("worker-1")
    assert "while its worker was away" in wait_for_state(resting, "failed")["failure_message"]
    delete_all_and_expect(cluster, start)


def test_deadlines_hold_while_the_broker_is_away(make_cluster):
    cluster = make_cluster(pool=0)
    busy, busy_vmm = create_with_vmm(cluster, idle_timeout="3s")
    with busy.command(["sleep", "600"]) as events:
        next(events)
        first_deadline = busy.info()["expires_at"]
        dozing, dozing_vmm = create_with_vmm(cluster, idle_timeout="2s", idle_action="pause")
        idle, idle_vmm = create_with_vmm(cluster, idle_timeout="4s")

        os.kill(cluster.pid("broker"), signal.SIGSTOP)
        try:
            wait_until(lambda: not process_is_alive(idle_vmm), "the idle sandbox to end")
        finally:
            cluster.kill("broker")
        assert cluster.vmms() == {busy_vmm, dozing_vmm}
        wait_until(lambda: cluster.api.get(idle.path).status == 404, "the broker to hear of it")
        wait_for_state(dozing, "paused")
        wait_until(lambda: busy.info()["expires_at"] > first_deadline, "use to be reported")
    wait_until(lambda: cluster.api.get(busy.path).status == 404, "the end of use to count")

    assert dozing.act("wake")["state"] == "succeeded"
    wait_for_state(dozing, "paused")


@pytest.mark.slow
def test_a_worker_killed_again_and_again_under_load(make_cluster):
    cluster = make_cluster(pool=0)
    start = settled_host_state(cluster)

    def churn():
        for _ in range(15):
            with cluster.api.create() as sandbox:
                assert sandbox.act("pause")["state"] == "succeeded"
                assert sandbox.act("resume")["state"] == "succeeded"
                assert sandbox.sh("echo ok") == "ok\n"

    with ThreadPoolExecutor(4) as threads:
        clients = [threads.submit(churn) for _ in range(4)]
        for _ in range(5):
            old = vm_folders(cluster)
            wait_until(
                lambda: vm_folders(cluster) - old or all(each.done() for each in clients),  # noqa: B023
                "a new VM",
            )
            cluster.kill("worker-1")
        for client in clients:
            client.result()
    delete_all_and_expect(cluster, start)
