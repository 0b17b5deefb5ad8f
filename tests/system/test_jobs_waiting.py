"""A job that has to wait loses neither its turn nor its template."""

import pytest

from harness import wait_until
from template_tools import build, new_tenant, tiny_archive, upload
from test_jobs import AWAIT_GO, finished, let_go, read, sh, submit

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

OVERTAKES_MAX = 32
SMALL = {"memory_mib": 256}
# For two small jobs, or for one of the default size and no other.
ROOM_MIB = 700


def add_tiny(api):
    build(api, "tiny", archive=upload(api, tiny_archive()), resources=SMALL)


@pytest.mark.parametrize("scarce", ["host", "quota"])
def test_small_jobs_overtake_a_large_one_only_so_often(make_cluster, scarce):
    if scarce == "host":
        env = {"WARREN_MEMORY_MIB": str(ROOM_MIB), "WARREN_MEMORY_OVERCOMMIT": "100"}
        api = make_cluster(pool=0, env=env).api
    else:
        api = new_tenant(make_cluster(pool=0).api, memory_mib=ROOM_MIB)
    holder = submit(api, sh(AWAIT_GO, resources=SMALL))
    wait_until(lambda: read(api, holder)["state"] == "running", "the first job to start")
    large = submit(api, sh("true"))
    small = [submit(api, sh("true", resources=SMALL)) for _ in range(OVERTAKES_MAX + 3)]
    for job_id in small[:OVERTAKES_MAX]:
        finished(api, job_id)
    let_go(api, holder)

    started_at = finished(api, large)["started_at"]
    later = [finished(api, job_id) for job_id in small[OVERTAKES_MAX:]]
    assert all(job["state"] == "succeeded" and job["started_at"] > started_at for job in later)


def test_a_prune_spares_the_template_of_a_job_between_attempts(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    add_tiny(api)
    job_id = submit(api, sh("exit 3", template="tiny", retry_on_failure=True, max_attempts=5))
    api.delete("/v1/templates/tiny").expect(200)

    def prune_and_read():
        api.post("/v1/templates:prune")
        return read(api, job_id)

    def is_in_last_pause():
        job = prune_and_read()
        assert job["finished_at"] is None, job
        return (job["state"], job["attempts"]) == ("queued", 4)

    wait_until(is_in_last_pause, "the fourth attempt to fail", interval=0.2)
    cluster.kill("broker")
    wait_until(lambda: prune_and_read()["finished_at"], "the last attempt", interval=0.2)
    job = read(api, job_id)
    assert (job["attempts"], job["result"]["exit_code"]) == (5, 3)
    wait_until(
        lambda: prune_and_read() and not cluster.redis("KEYS", "warren:image:*").strip(),
        "the template to go",
        interval=0.2,
    )


def test_a_job_keeps_its_template_when_a_snapshot_takes_the_name(api):
    tenant = new_tenant(api, sandboxes=1)
    add_tiny(tenant)
    with tenant.create() as sandbox:
        job_id = submit(tenant, sh("test ! -e /usr/bin/python3", template="tiny"))
        tenant.delete("/v1/templates/tiny").expect(200)
        tenant.finish(tenant.post(f"{sandbox.path}/snapshots", {"name": "tiny"}))
    assert finished(tenant, job_id)["state"] == "succeeded"
    tenant.delete("/v1/snapshots/tiny").expect(200)
