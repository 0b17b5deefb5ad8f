"""A Redis at its memory limit takes no new work, and stops nothing that exists."""

from harness import wait_until
from harness.api import WAIT
from leaks import await_no_more_than, holdings
from native import new_key
from template_tools import new_tenant

JOB = {"command": ["true"]}
BUILD = {"name": "built", "dockerfile": "FROM template://base"}


def assert_is_refused(answer):
    assert answer.status == 503 and b"maxmemory" in answer.body, answer


def test_new_work_is_refused_and_the_rest_goes_on(make_cluster):
    cluster = make_cluster(pool=0)
    member = new_tenant(cluster.api, requests_per_second=1000)
    with member.create() as first:
        first.sh("true")
    wait_until(lambda: not any(cluster.data_dir.glob("workers/*/vms/*")), "its files to go")
    before = holdings(cluster)
    sandbox = member.create()
    session = member.post(f"{sandbox.path}/process-sessions", {"command": ["true"]}).expect(201)

    cluster.redis("CONFIG", "SET", "maxmemory", "1")
    wait_until(lambda: "maxmemory" in cluster.log("broker"), "the broker to notice")
    for headers in ({}, new_key()):
        assert_is_refused(member.post("/v1/sandboxes", {"template": "base"}, headers=headers))
        assert_is_refused(member.post("/v1/jobs", JOB, headers=headers))
        assert_is_refused(member.post("/v1/builds", BUILD, headers=headers))
    assert_is_refused(member.post(f"{sandbox.path}/process-sessions", {"command": ["true"]}))
    saved = member.finish(member.post(f"{sandbox.path}/snapshots", {}))
    assert "maxmemory" in saved["terminal_error"]["message"]

    member.request("PUT", f"{sandbox.path}/files/content?path=/tmp/a", data=b"kept").expect(200)
    assert sandbox.act("suspend")["state"] == "succeeded"
    cluster.kill("broker")
    assert sandbox.act("wake")["state"] == "succeeded"
    assert sandbox.sh("cat /tmp/a") == "kept"
    member.delete(f"{sandbox.path}/sessions/{session['id']}").expect(200)
    deleted = member.finish(member.delete(sandbox.path, headers={**WAIT, **new_key()}))
    assert deleted["state"] == "succeeded"
    await_no_more_than(cluster, before)
    assert "starting afresh" not in cluster.log("broker")

    cluster.redis("CONFIG", "SET", "maxmemory", "0")
    wait_until(lambda: "room again" in cluster.log("broker"), "the broker to notice")
    job = member.post("/v1/jobs", JOB, headers=new_key()).expect(202)["job_id"]
    wait_until(lambda: member.get(f"/v1/jobs/{job}").expect(200)["state"] == "succeeded", "the job")
