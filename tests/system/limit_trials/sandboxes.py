"""What describes a sandbox, and what one may have."""

import os
import signal

from harness import Sandbox, wait_until
from harness.api import WAIT

from .table import KIB, MIB, SETTING, assert_refusal, counted, edge, elsewhere, split, tried

RULES = "api-gateway/cluster/rules.h"


def create(rig, **body):
    """The answer, once the operation has succeeded, if there is one."""
    answer = rig.api.post("/v1/sandboxes", {"template": "base", **body}, headers=WAIT)
    if answer.status == 202:
        rig.created = rig.cleanup.enter_context(Sandbox(rig.api, answer.json["sandbox_id"]))
        assert rig.api.finish(answer)["state"] == "succeeded"
    return answer


@edge("A sandbox's `name`", "LABEL_MAX", 400)
def name(rig, size):
    answer = create(rig, name="n" * size)
    assert answer.status != 202 or rig.created.info()["name"] == "n" * size
    return answer


def with_env(rig, env):
    answer = rig.api.post(f"{rig.box.path}/exec", {"command": ["true"], "env": env})
    if answer.status == 200:
        seen = rig.box.exec(["env"], env=env).stdout.decode().splitlines()
        assert {f"{name}={value}" for name, value in env.items()} <= set(seen)
    else:
        assert create(rig, env=env).json["message"] == answer.json["message"]
    return answer


@edge("Variables in an `env`", "ENV_COUNT_MAX", 400, far=100)
def env_count(rig, count):
    return with_env(rig, {f"V{n}": "1" for n in range(count)})


@edge("A variable's name", "ENV_NAME_MAX", 400)
def env_name(rig, size):
    return with_env(rig, {"V" * size: "1"})


@edge("A variable's value", "ENV_VALUE_MAX", 400)
def env_value(rig, size):
    return with_env(rig, {"V": "x" * size})


def entries_of(total, piece):
    """Names and values of `total` bytes. A small remainder goes to the last two."""
    sizes = split(total, piece - 10)
    sizes[-2:] = [sum(sizes[-2:]) // 2, (sum(sizes[-2:]) + 1) // 2]
    return {f"V{n:03}": "x" * (size - 4) for n, size in enumerate(sizes)}


@edge("An `env` in all", "ENV_TOTAL_MAX", 400)
def env_total(rig, size):
    return with_env(rig, entries_of(size, 8 * KIB))


def with_metadata(rig, metadata):
    before = rig.box.info()["metadata"]
    answer = rig.api.request("PATCH", rig.box.path, {"metadata": metadata}, headers=WAIT)
    assert rig.box.info()["metadata"] == (metadata if answer.status == 202 else before)
    return answer


@edge("Entries in `metadata`", f"{RULES}:METADATA_COUNT_MAX", 400, far=1000)
def metadata_count(rig, count):
    return with_metadata(rig, {f"k{n}": n for n in range(count)})


@edge("A key in `metadata`", f"{RULES}:METADATA_KEY_MAX", 400)
def metadata_key(rig, size):
    return with_metadata(rig, {"k" * size: True})


@edge("A value in `metadata`", f"{RULES}:METADATA_VALUE_MAX", 400)
def metadata_value(rig, size):
    return with_metadata(rig, {"k": "\1" * size})


@edge("`metadata` in all", f"{RULES}:METADATA_TOTAL_MAX", 400)
def metadata_total(rig, size):
    entries = entries_of(size, KIB)
    return with_metadata(rig, {key: "\1" * len(value) for key, value in entries.items()})


def assert_passed_to_placement(rig, limit, body_of, step=1):
    """No host of the tests fits what is at the limit, but it is the hosts that turn it down."""
    for value in (limit + step, 100 * limit):
        assert_refusal(create(rig, **body_of(value)), 400, limit)
    answer = create(rig, **{"node_labels": {"no": "host"}, **body_of(limit)})
    assert answer.expect(503)["code"] == "capacity_unavailable"


@tried("`node_labels`", "api-gateway/cluster/rules.c:NODE_LABELS_MAX")
def node_labels(rig, limit):
    assert_passed_to_placement(
        rig, limit, lambda count: {"node_labels": {f"l{n}": "v" for n in range(count)}}
    )


@tried("A sandbox's vCPUs", "VCPUS_MAX")
def vcpus(rig, limit):
    assert_passed_to_placement(rig, limit, lambda count: {"resources": {"vcpu": count}})


@tried("A sandbox's memory, of at least 256 MiB", "MEMORY_MIB_MAX")
def memory(rig, limit):
    assert_passed_to_placement(
        rig, limit, lambda size: {"resources": {"memory_mib": size // MIB}}, step=MIB
    )


@edge("A sandbox's disk", "DISK_MIB_MAX", 400, step=MIB, slow=True)
def disk(rig, size):
    answer = create(rig, resources={"disk_mib": size // MIB})
    if answer.status == 202:
        assert int(rig.created.sh("df -B1 --output=size / | tail -1")) > 0.9 * size
    return answer


@edge("Stages of an idle policy", "IDLE_STAGES_MAX", 400)
def idle_stages(rig, count):
    stages = [{"condition_set": "a", "at": f"{n + 1}h", "action": "pause"} for n in range(count)]
    sets = {"a": {"kind": "inactivity", "activity_source": "access"}}
    change = {"mode": "set", "policy": {"condition_sets": sets, "stages": stages}}
    return rig.api.request("PATCH", rig.box.path, {"auto_lifecycle": change}, headers=WAIT)


elsewhere(
    "Idleness of a sandbox that has no policy",
    SETTING,
    "system/test_idle.py::test_by_default_it_is_suspended_and_stays_so",
)


@tried("Operations that wait on one sandbox", "broker/operations.c:QUEUE_MAX", slow=True)
def operations(rig, limit):
    cluster = rig.start("--vmm-timeout=10m", "--guest-silence=10m")
    sandbox = cluster.api.create()
    [vmm] = cluster.vmms()

    def ask(index):
        action = "resume" if index % 2 else "pause"
        return cluster.api.post(f"{sandbox.path}:{action}", headers={"Prefer": "wait=0"})

    os.kill(vmm, signal.SIGSTOP)
    try:
        accepted = [ask(index) for index in range(limit)]
        assert_refusal(ask(limit), 429, limit)
    finally:
        os.kill(vmm, signal.SIGCONT)
    assert {cluster.api.finish(answer)["state"] for answer in accepted} == {"succeeded"}
    wait_until(lambda: sandbox.info()["state"] == "running")


elsewhere(
    "A sandbox's streams: output, transfers, watches, ports",
    "STREAMS_PER_SANDBOX_MAX",
    "system/test_worker_guards.py::test_the_stream_limit_binds_one_sandbox_over_all_links",
)


@counted("A sandbox's opened ports", "PORT_EXPOSURES_MAX", 429)
def ports(rig, index):
    return rig.api.post(f"{rig.own_box.path}/ports/{index + 1}/open", {})


@edge("Children of one fork", "FORK_COUNT_MAX", 400, slow=True)
def children(rig, count):
    """A quota keeps all but one of them from taking the machine's memory."""
    tenant = rig.tenant.get("/v1/keys/current").expect(200)["tenant"]
    rig.api.request("PUT", f"/v1/tenants/{tenant}", {"limits": {"sandboxes": 2}}).expect(200)
    with rig.tenant.create() as parent:
        answer = rig.tenant.post(f"{parent.path}:fork", {"count": count})
        if answer.status == 202:
            results = rig.tenant.finish(answer)["result"]["results"]
            [child] = [each["sandbox_id"] for each in results if each.get("sandbox_id")]
            Sandbox(rig.tenant, child).delete()
            assert len(results) == count
    return answer


@edge("A snapshot's name", "api-gateway/cluster/rules.c:TEMPLATE_NAME_MAX", 400, slow=True)
def snapshot_name(rig, size):
    answer = rig.api.post(f"{rig.own_box.path}/snapshots", {"name": "s" * size})
    if answer.status == 202:
        assert rig.api.finish(answer)["state"] == "succeeded"
        rig.api.delete(f"/v1/snapshots/{'s' * size}").expect(200)
    return answer
