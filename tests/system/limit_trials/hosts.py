"""What a host takes on, and how long it may be silent."""

import os

from harness import wait_until
from native import refusal

from .table import SETTING, elsewhere, tried, untried


def assert_full_after(api, count):
    sandboxes = [api.create() for _ in range(count)]
    refusal(api.post("/v1/sandboxes", {"template": "base"}), 503, "capacity_unavailable")
    sandboxes[0].delete()
    api.create()


def one_core_cluster(rig, *flags):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return rig.start(*flags)
    finally:
        os.sched_setaffinity(0, cores)


def assert_runs_just(api, count):
    job = {"command": ["sleep", "1000"]}
    ids = api.post("/v1/jobs:batch", {"jobs": [job] * (count + 2)}).expect(202)["job_ids"]

    def running():
        return [each for each in ids if api.get(f"/v1/jobs/{each}").json["state"] == "running"]

    wait_until(lambda: len(running()) >= count)
    api.create()  # there is room for others, and the broker has had time to start more
    assert len(running()) == count
    api.post(f"/v1/jobs/{running()[0]}:cancel").expect(200)
    wait_until(lambda: len(running()) == count)


@tried("A host's sandboxes", SETTING, slow=True)
def sandboxes(rig, limit):
    assert_full_after(rig.start("--max-sandboxes=2").api, 2)


@tried("Memory promised to them, of the host's", SETTING, slow=True)
def memory(rig, limit):
    assert_full_after(rig.start("--memory-mib=512").api, limit // 100)


@tried("vCPUs promised for each of the host's CPUs", SETTING, slow=True)
def vcpus(rig, limit):
    assert_full_after(one_core_cluster(rig, "--vcpus-per-core=2").api, 2)


elsewhere(
    "Disk that must stay free",
    SETTING,
    "system/test_fleet.py::test_a_host_low_on_disk_takes_no_work",
)


@tried("The part of a host that jobs may take", SETTING, slow=True)
def job_share(rig, limit):
    assert_runs_just(rig.start("--max-sandboxes=4").api, 4 * limit // 100)


@tried("Jobs' vCPUs for each of the host's CPUs", SETTING, slow=True)
def job_vcpus(rig, limit):
    assert_runs_just(one_core_cluster(rig).api, limit)


elsewhere(
    "Silence of a running guest",
    SETTING,
    "system/test_worker_recovery.py::test_a_vmm_that_dies_or_hangs_fails_its_sandbox",
)
elsewhere(
    "Time for a VMM to answer",
    SETTING,
    "system/test_firecracker_driver.py::test_a_hang_or_an_exit_ends_the_call_with_its_reason",
)
elsewhere(
    "Silence of a host",
    SETTING,
    "system/test_fleet.py::test_a_lost_host_fails_its_sandboxes_and_is_cleaned_on_return",
)
elsewhere(
    "Time for a connection to a worker's stream port to begin",
    "common/bus/link.c:GREETING_TIMEOUT_MS",
    "system/test_fleet_links.py::test_links_send_at_once_and_a_silent_stranger_is_dropped",
)
elsewhere(
    "Such silences before a guest's first word on a request, or 120 for work on a tree",
    "workers/sandboxes/splice.c:PATIENCE_TICKS",
    "system/test_rogue_guest.py::test_a_guest_that_answers_only_pings_keeps_no_caller_for_ever",
)
elsewhere(
    "A guest's frames that belong to no stream, beyond what its traffic explains",
    "common/stream/mux.c:ALLOWANCE_FIRST",
    "system/test_rogue_guest.py::test_a_breach_fails_the_sandbox_and_its_caller_is_told_why",
)
elsewhere(
    "Disk that must be free for an upload into a sandbox",
    "workers/node/capacity.c:WRITES_FREE_MIB_MIN",
    "system/test_full_disk.py::test_nothing_is_lost_and_deleting_works",
)
untried("A cluster's hosts", "NODES_MAX", "no test machine holds so many workers")
elsewhere(
    "Series of one metric",
    "common/metrics/metrics.h:METRIC_SERIES_MAX",
    "unit/metrics/text_test.c::series_past_the_limit_share_one",
)
elsewhere(
    "Addresses in a gateway's `--brokers`",
    "common/bus/client.c:PEERS_MAX",
    "unit/common/bus_test.c::the_list_of_addresses_is_limited",
)
