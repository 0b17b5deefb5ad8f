"""Suspend and wake, stop and start, and what survives a restart."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Sandbox, output_of, wait_until
from native import conforms, refusal
from sleepers import (
    count,
    events_of,
    failure,
    start_counter,
    succeed,
    wait_for_state,
    wait_until_durable,
)

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_a_suspend_frees_the_host_and_keeps_processes_and_streams(api, sandbox):
    script = "echo one; until [ -e /tmp/go ]; do sleep 0.1; done; echo two"
    with sandbox.command(["sh", "-c", script]) as stream:
        before = stream.until("stdout")
        used = api.nodes()[0]["sandboxes"]
        assert succeed(sandbox, ":suspend")["state"] == "suspended"
        assert conforms(sandbox.info(), "Sandbox")["node"] is None
        assert api.nodes()[0]["sandboxes"] == used - 1
        assert succeed(sandbox, ":suspend")["controller_response"] == {"already_completed": True}
        assert failure(sandbox, ":pause")[0] == "conflict"
        details = refusal(api.post(f"{sandbox.path}/exec", {"command": ["true"]}), 409, "conflict")
        assert (details["state"], details["wake"]) == ("suspended", f"POST {sandbox.path}:wake")

        with ThreadPoolExecutor(10) as pool:
            results = list(pool.map(lambda _: succeed(sandbox, ":wake"), range(10)))
        assert [result["controller_response"] for result in results].count(None) == 1
        earliest = time.time()
        assert earliest - 1 <= float(sandbox.sh("date +%s.%N; touch /tmp/go")) <= time.time() + 1
        assert output_of(before + list(stream)) == b"one\ntwo\n"
    assert events_of(sandbox) == ["created", "suspended", "resumed"]


@pytest.mark.parametrize("rounds", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_each_wake_has_the_newest_state_even_amid_output(sandbox, rounds):
    with sandbox.command(["yes"]) as stream:
        stream.until("stdout")
        for number in range(rounds):
            sandbox.sh(f"echo {number} >> /tmp/rounds")
            succeed(sandbox, ":suspend")
            succeed(sandbox, ":restore")
            assert sandbox.sh("cat /tmp/rounds").split() == [str(n) for n in range(number + 1)]


def test_a_stop_keeps_the_disk_alone(api, sandbox):
    boot = sandbox.sh(f"echo kept > ~/note; touch /dev/shm/lost; {BOOT_ID}")
    succeed(sandbox, ":suspend")
    assert succeed(sandbox, ":stop")["state"] == "stopped"
    assert succeed(sandbox, ":kill")["controller_response"] == {"already_completed": True}
    assert sandbox.act("wake")["terminal_error"]["wake"] == f"POST {sandbox.path}:start"
    succeed(sandbox, ":start")
    assert sandbox.sh("cat ~/note; ls /dev/shm") == "kept\n"
    assert sandbox.sh(BOOT_ID) != boot


def test_sandboxes_outlast_warren_up(make_cluster):
    cluster = make_cluster(pool=0)
    running, asleep = cluster.api.create(), cluster.api.create()
    running.sh("echo running > /dev/shm/note")
    asleep.sh("echo asleep > /dev/shm/note")
    succeed(asleep, ":suspend")
    assert cluster.stop() == 0
    assert not cluster.vmms()

    cluster.start()
    running, asleep = Sandbox(cluster.api, running.id), Sandbox(cluster.api, asleep.id)
    assert running.sh("cat /dev/shm/note") == "running\n"
    assert asleep.info()["state"] == "suspended"
    succeed(asleep, ":wake")
    assert asleep.sh("cat /dev/shm/note") == "asleep\n"
    running.delete()
    asleep.delete()


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("daemon", ["broker", "worker-1"])
def test_a_daemon_may_die_during_any_operation(make_cluster, daemon):
    cluster = make_cluster(pool=0)
    sandbox = cluster.api.create()
    start_counter(sandbox)

    def interrupted(suffix):
        accepted = cluster.api.post(sandbox.path + suffix, headers={"Prefer": "wait=0"})
        cluster.kill(daemon)
        operation = cluster.api.finish(accepted)
        assert operation["state"] == "succeeded", operation
        return operation["result"]

    assert count(sandbox) == 1
    interrupted(":suspend")
    interrupted(":wake")
    interrupted(":checkpoint")
    assert count(sandbox) == 2
    interrupted(":rollback")
    [child] = interrupted(":fork")["results"]
    with sandbox, Sandbox(cluster.api, child["sandbox_id"]) as forked:
        assert (count(sandbox), count(forked), len(cluster.vmms())) == (2, 2, 2)
    wait_until(lambda: not cluster.redis("KEYS", "warren:snapshot:*").strip(), timeout=280)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_drain_moves_a_sandbox_and_a_durable_one_outlasts_its_host(make_fleet, tmp_path):
    fleet = make_fleet(hosts=2)
    fleet.env.update(WARREN_BLOB_STORE=str(tmp_path / "blobs"))
    fleet.start_all()
    sandbox = fleet.api.create()
    start_counter(sandbox)
    assert count(sandbox) == 1
    first = sandbox.info()["node"]
    [second] = set(fleet.hosts) - {first}

    assert fleet.cli("node", "drain", first).returncode == 0
    wait_until(lambda: sandbox.info()["node"] == second, "the move", timeout=280)
    assert count(sandbox) == 2
    assert not fleet.vmms(first)

    assert fleet.cli("node", "uncordon", first).returncode == 0
    succeed(sandbox, ":suspend")
    wait_until_durable(sandbox)
    fleet.kill(second)
    wait_until(lambda: fleet.cli("node", "rm", second).returncode == 0, "the host to be away")
    succeed(sandbox, ":wake")
    assert (sandbox.info()["node"], count(sandbox)) == (first, 3)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_stored_data_is_checked_and_collected(make_cluster):
    cluster = make_cluster("--workers", "2", "--base-retention", "1s", pool=0)
    blobs = cluster.data_dir / "blobs"
    sandbox = cluster.api.create()
    sandbox.sh("echo a-secret-in-memory > /dev/shm/note")
    home = sandbox.info()["node"]
    succeed(sandbox, ":suspend")
    wait_until_durable(sandbox)
    [stored] = blobs.glob("snapshots/*")
    sound = stored.read_bytes()
    assert b"a-secret-in-memory" not in sound

    cluster.api.post(f"/v1/nodes/{home}:cordon").expect(200)
    middle = len(sound) // 2
    stored.write_bytes(sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :])
    assert "damaged" in failure(sandbox, ":wake")[1]
    stored.unlink()
    assert "missing" in failure(sandbox, ":wake")[1]
    assert sandbox.info()["state"] == "suspended"
    stored.write_bytes(sound)
    succeed(sandbox, ":wake")
    assert sandbox.sh("cat /dev/shm/note") == "a-secret-in-memory\n"

    sandbox.delete()
    wait_until(lambda: not [path for path in blobs.glob("*/*") if path.is_file()], "collection")
    assert not list(cluster.data_dir.glob(f"workers/**/{stored.name}*"))


@pytest.mark.slow
def test_nothing_is_collected_after_redis_is_emptied(make_cluster):
    cluster = make_cluster(pool=0)
    succeed(cluster.api.create(), ":suspend")
    copies = list(cluster.data_dir.glob("workers/**/snap_*"))
    assert copies
    cluster.redis("FLUSHALL")
    wait_until(lambda: "snapshots that Redis does not list" in cluster.log("broker"))
    assert all(path.exists() for path in copies)


@pytest.mark.slow
def test_the_stop_of_warren_up_is_bounded(make_cluster):
    cluster = make_cluster("--suspend-timeout", "1s", pool=0)
    sandbox = cluster.api.create()
    [vmm] = cluster.vmms()
    os.kill(vmm, signal.SIGSTOP)
    assert cluster.stop() == 0
    assert "--suspend-timeout is over" in cluster.log("up")
    wait_for_state(Sandbox(cluster.start().api, sandbox.id), "failed")
