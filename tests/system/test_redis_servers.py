"""Servers that are set up otherwise than Warren's own Redis. No host is needed."""

import re
from contextlib import suppress

from harness import wait_until
from harness.fleet import HUB, REDIS_PORT


def start_redis(make_fleet, *flags):
    fleet = make_fleet(hosts=0)
    fleet.commands["redis"] += flags
    fleet.start("redis")
    wait_until(lambda: "PONG" in fleet.redis("PING"), "Redis")
    return fleet


def test_a_redis_that_evicts_is_warned_of(make_fleet):
    fleet = start_redis(make_fleet, "--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")
    fleet.start("broker-1")
    wait_until(lambda: "maxmemory-policy is volatile-lru" in fleet.log("broker-1"), "the warning")
    wait_until(fleet.leader, "it to lead all the same")


def test_a_redis_cluster_is_named(make_fleet):
    fleet = start_redis(make_fleet, "--cluster-enabled", "yes")
    fleet.start("broker-1")
    wait_until(lambda: "part of a Redis Cluster" in fleet.log("broker-1"), "the refusal")


def test_a_script_that_was_refused_unread_is_sent_whole_again(make_fleet):
    fleet = start_redis(make_fleet, "--min-replicas-to-write", "1")
    fleet.start("broker-1")

    def refusals():
        found = re.search(r"NOREPLICAS:count=(\d+)", fleet.redis("INFO", "errorstats"))
        return int(found[1]) if found else 0

    wait_until(lambda: refusals() >= 3, "three tries")
    fleet.redis("CONFIG", "SET", "min-replicas-to-write", "0")
    wait_until(fleet.leader, "it to lead")
    assert "NOSCRIPT" not in fleet.redis("INFO", "errorstats")
    assert fleet.log("broker-1").count("standing by: Redis refused") == 1


def test_a_user_with_the_documented_rights_is_enough(make_fleet):
    fleet = start_redis(make_fleet)
    rights = "on >secret ~warren:* &warren:* +@all -@dangerous +role +info"
    assert "OK" in fleet.redis("ACL", "SETUSER", "warren", *rights.split())
    fleet.env["WARREN_REDIS"] = f"redis://warren:secret@{HUB}:{REDIS_PORT}"
    fleet.start("broker-1", "gateway-1")
    wait_until(fleet.leader, "it to lead")

    def serves():
        with suppress(OSError):
            return fleet.api.get("/v1/nodes").status == 200

    wait_until(serves, "the gateway")
    fleet.api.get("/v1/jobs").expect(200)
    assert fleet.redis("ACL", "LOG").strip() == ""
