"""Orders that meet work which is still under way, or a host that has changed since it began."""

import os
import signal

import pytest

from harness import wait_until
from harness.lone_worker import LoneWorker, Refusal
from policy_tools import allowing, put_secret, sending
from snapshot_tools import COUNT, START_COUNTER
from template_tools import await_output, submit


@pytest.mark.slow
def test_a_build_has_lost_a_secret_or_a_right_by_the_time_of_the_answer(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    put_secret(api, "key", "the-value")
    policy = allowing("one.test", network_credential_rules=[sending("one.test", secret="key")])
    dockerfile = "FROM template://base\nRUN echo begun; sleep 9999"
    build_id = submit(api, "app", dockerfile=dockerfile, network_policy=policy)
    ceiling = {"egress": {"allow": ["two.test"]}}
    changes = [
        ("DELETE", "/v1/secrets/key"),
        ("PUT", "/v1/tenants/default/network-ceiling", ceiling),
    ]
    line = 0
    for change in changes:
        line = await_output(api, build_id, "begun", after=line)
        (vmm,) = cluster.vmms()
        put_secret(api, f"unused-{line}", "the-value")
        assert cluster.vmms() == {vmm}
        api.request(*change).expect(200)
        assert vmm not in cluster.vmms()
    await_output(api, build_id, "begun", after=line)
    api.post(f"/v1/builds/{build_id}:cancel").expect(200)


@pytest.mark.slow
def test_an_upload_that_outlives_its_broker_and_its_snapshot_leaves_nothing(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    copies = cluster.data_dir / "workers/worker-1/snapshots"
    sandbox = api.create()
    assert sandbox.act("suspend")["state"] == "succeeded"
    wait_until(lambda: any(copies.glob("upload.*")), "the upload to begin", interval=0.002)
    worker = cluster.pid("worker-1")
    os.kill(worker, signal.SIGSTOP)
    try:
        (key,) = cluster.redis("KEYS", "warren:snapshot:*").decode().split()
        record = cluster.redis("GET", key)
        cluster.kill("broker", wait=False)
        wait_until(lambda: api.get("/v1/nodes").status == 200, "the next broker")
        sandbox.delete()
        wait_until(lambda: cluster.redis("GET", key) != record, "the snapshot to be discarded")
    finally:
        os.kill(worker, signal.SIGCONT)
    wait_until(lambda: not cluster.redis("GET", key).strip(), "its record to go")
    wait_until(lambda: not any(copies.iterdir()), "the upload to end, and the copy to go")
    assert not any(cluster.data_dir.glob("blobs/snapshots/*"))


def test_a_rollback_that_is_refused_leaves_the_sandbox_running(tmp_path):
    with LoneWorker(tmp_path) as worker:
        sandbox = worker.create()
        assert worker.sh(sandbox, START_COUNTER + COUNT) == "1\n"
        snapshot = worker.snapshot(sandbox)
        worker.kill()
        worker.command.append(f"--min-free-disk-mib={2**30}")
        worker.start()
        with pytest.raises(Refusal, match=r"NO_CAPACITY.*free disk"):
            worker.restore(snapshot, sandbox, replace=True)
        worker.order("UPDATE", sandbox_id=sandbox)  # answered once it has been adopted
        assert worker.sh(sandbox, COUNT) == "2\n"
