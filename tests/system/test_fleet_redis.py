"""What happens when Redis fails over, is emptied, or is rolled back."""

import shutil

from harness import wait_until
from harness.fleet import ENCODED_PASSWORD, HUB, PASSWORD, REDIS_PORT
from harness.messages import decode

REPLICA_PORT = REDIS_PORT + 1
SENTINEL_PORT = 27379


def start_with_sentinel(fleet):
    replica = fleet.redis_command("replica", REPLICA_PORT)
    fleet.commands["replica"] = [*replica, "--replicaof", HUB, str(REDIS_PORT)]
    settings = fleet.folder / "sentinel.conf"
    settings.write_text(
        f"bind {HUB}\nport {SENTINEL_PORT}\n"
        f"sentinel monitor main {HUB} {REDIS_PORT} 1\n"
        f'sentinel auth-pass main "{PASSWORD}"\n'
        "sentinel down-after-milliseconds main 3000\n"
    )
    fleet.commands["sentinel"] = ["redis-server", str(settings), "--sentinel"]
    # Nothing listens at the first address.
    sentinels = f"{HUB}:{SENTINEL_PORT + 1},{HUB}:{SENTINEL_PORT}"
    fleet.env["WARREN_REDIS"] = f"redis+sentinel://:{ENCODED_PASSWORD}@{sentinels}/main"
    fleet.start("redis", "replica")
    wait_until(lambda: "state=online" in fleet.redis("INFO", "replication"), "the replica")
    fleet.start("sentinel", "broker-1", "gateway-1", "host-1")
    fleet.wait_until_serving()
    wait_until(lambda: "+slave" in fleet.log("sentinel"), "the sentinel to know the replica")


def test_a_sentinel_failover_loses_nothing_acknowledged(make_fleet):
    fleet = make_fleet()
    start_with_sentinel(fleet)
    sandbox = fleet.api.create()
    assert "cmdstat_wait" in fleet.redis("INFO", "commandstats")

    fleet.kill("redis")
    wait_until(lambda: "master" in fleet.redis("ROLE", port=REPLICA_PORT), "the promotion")
    fleet.wait_until_serving()
    assert sandbox.sh("echo kept") == "kept\n"
    sandbox.delete()
    with fleet.api.create() as fresh:
        assert fresh.sh("echo new") == "new\n"


def test_a_wrong_password_is_named_and_not_shown(make_fleet):
    fleet = make_fleet()
    fleet.env["WARREN_REDIS"] = f"redis://:hunter2@{HUB}:{REDIS_PORT}"
    fleet.start("redis", "broker-1")
    wait_until(lambda: "WRONGPASS" in fleet.log("broker-1"), "the refusal")
    assert "hunter2" not in fleet.log("broker-1")


def expect_spared_until_the_operator_says(fleet, vmms):
    wait_until(lambda: fleet.nodes().get("host-1", {}).get("strays") == 1, "the stray to be seen")
    # The knowledge must outlive the broker that had it, and the host must go on working.
    fleet.restart("broker-1")
    fleet.wait_until_serving()
    with fleet.api.create() as fresh:
        assert fresh.sh("echo new") == "new\n"
    assert fleet.vmms() == vmms
    assert "1 unlisted" in fleet.cli("node", "ls").stdout
    assert fleet.cli("node", "end-strays", "host-1").returncode == 0
    wait_until(lambda: len(fleet.vmms()) == len(vmms) - 1, "the stray to end")


def test_an_emptied_redis_kills_no_vm(make_fleet):
    fleet = make_fleet()
    fleet.start_all()
    fleet.api.create()
    vmms = fleet.vmms()
    assert fleet.redis("FLUSHALL") == "OK\n"
    expect_spared_until_the_operator_says(fleet, vmms)


def back_redis_up(fleet):
    fleet.kill("redis")
    shutil.copytree(fleet.folder / "redis", fleet.folder / "backup")
    fleet.start("redis")
    fleet.wait_until_serving()


def roll_redis_back(fleet):
    fleet.kill("redis")
    shutil.rmtree(fleet.folder / "redis")
    (fleet.folder / "backup").rename(fleet.folder / "redis")
    fleet.start("redis")


def test_a_rolled_back_redis_kills_no_vm(make_fleet):
    fleet = make_fleet()
    fleet.start_all()
    remembered = fleet.api.create()
    back_redis_up(fleet)
    fleet.api.create()
    vmms = fleet.vmms()
    roll_redis_back(fleet)
    expect_spared_until_the_operator_says(fleet, vmms)
    assert remembered.sh("echo kept") == "kept\n"


def known_generation(fleet):
    stored = decode("stored_record", (fleet.state_dir("host-1") / "membership").read_bytes())
    return decode("membership_record", stored["body"])["generation"]


def test_a_rollback_that_loses_only_a_snapshot_collects_nothing(make_fleet):
    fleet = make_fleet()
    fleet.start_all()
    sandbox = fleet.api.create()
    back_redis_up(fleet)
    assert sandbox.act("suspend")["state"] == "succeeded"
    copies = list(fleet.state_dir("host-1").glob("snapshots/snap_*"))
    assert copies
    wait_until(lambda: known_generation(fleet) == 2, "the worker to have counted both")
    roll_redis_back(fleet)
    wait_until(lambda: "snapshots that Redis does not list" in fleet.log("broker-1"), "the warning")
    assert all(path.exists() for path in copies)
