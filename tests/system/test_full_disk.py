"""The disk under the whole data directory fills: the workers' files, the blobs, Redis, the logs."""

import errno
import os
import re
import shutil
import subprocess

import pytest

from harness import Cluster, wait_until
from harness.images import sha256
from leaks import await_no_more_than, holdings
from private_cache import private_cache
from snapshot_tools import COUNT, START_COUNTER
from template_tools import follow, submit
from vmm_tools import folder_of

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

BUILD = {"dockerfile": "FROM template://base\nRUN echo made > /made"}
JOB = {"command": ["echo", "done"], "max_attempts": 1}
CONTENT = os.urandom(1 << 20)


@pytest.fixture
def disk(tmp_path):
    """A cluster's folder, whose data directory is an ext4 of its own."""
    image, folder = tmp_path / "image", tmp_path / "data"
    folder.mkdir()
    with image.open("wb") as file:
        file.truncate(3 << 30)
    subprocess.run(
        ["mkfs.ext4", "-q", "-m0", "-E", "assume_storage_prezeroed=1", image], check=True
    )
    if subprocess.run(["mount", "-o", "loop", image, folder], capture_output=True).returncode != 0:
        pytest.skip("cannot mount a loop device")
    image.unlink()
    (folder / "lost+found").rmdir()
    folder.chmod(0o700)
    yield tmp_path
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(cluster):
    """Takes every free block, and may be called again to take what has been freed since."""
    with (cluster.data_dir / "filler").open("ab") as filler:
        for size in (64 << 20, 1 << 20, 4096):
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                while True:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, size)
    wait_until(lambda: cluster.api.nodes()[0]["free_disk_mib"] < 16, "the worker to notice")


def make_room(cluster):
    (cluster.data_dir / "filler").unlink()
    wait_until(lambda: cluster.api.nodes()[0]["free_disk_mib"] > 1024, "the worker to notice")


def assert_names_the_cause(error):
    print(error)
    assert "disk" in error["message"] or os.strerror(errno.ENOSPC) in error["message"], error


def error_of(api, answer):
    """Whether it is refused at once or its operation fails."""
    return api.finish(answer)["terminal_error"] if answer.status == 202 else answer.json


def job_state(api, job):
    return api.get(f"/v1/jobs/{job}").expect(200)["state"]


def restart(cluster, name):
    """Cluster.kill waits for a pid file, for which there is no room."""
    cluster.kill(name, wait=False)
    wait_until(lambda: f"restarting {name}" in cluster.log("up"), f"{name} to be restarted")


@pytest.mark.parametrize("reserve", ["1024", "0"], ids=["foreseen", "at the first write"])
def test_nothing_is_lost_and_deleting_works(disk, reserve):
    with Cluster(disk, "--min-free-disk-mib", reserve, pool=0) as cluster:
        api = cluster.api
        running, sleeping, doomed = api.create(), api.create(), api.create()
        for sandbox in (running, sleeping):
            assert sandbox.sh(START_COUNTER + COUNT + "; echo kept > note; sync") == "1\n"
        assert sleeping.act("suspend")["state"] == "succeeded"
        wait_until(lambda: sleeping.info()["durable"], "the upload")
        before = holdings(cluster)
        upload_path = f"{running.path}/files/content?path=big"

        fill(cluster)
        # More than the last block of Redis's log can hold.
        for _ in range(50):
            api.post(f"{running.path}:set_timeout", {"timeout": "1h"}).expect(200)
        assert_names_the_cause(error_of(api, api.post("/v1/sandboxes", {"template": "base"})))
        assert_names_the_cause(api.request("PUT", upload_path, data=b"a").expect(412))
        assert_names_the_cause(api.request("PUT", f"/v1/uploads/{sha256(b'a')}", data=b"a").json)
        assert_names_the_cause(running.act("suspend")["terminal_error"])
        assert_names_the_cause(sleeping.act("wake")["terminal_error"])
        assert running.sh(COUNT) == "2\n"
        assert running.exec(
            ["dd", "if=/dev/urandom", "of=lost", "count=9999", "conv=fsync"]
        ).exit_code
        job = api.post("/v1/jobs", JOB).expect(202)["job_id"]
        built = submit(api, "built", **BUILD)
        if reserve == "0":
            assert_names_the_cause(follow(api, built)[0]["error"])
            wait_until(lambda: job_state(api, job) == "failed", "the job to fail")
            assert_names_the_cause(api.get(f"/v1/jobs/{job}").json["error"])
        else:
            assert "disk" in api.nodes()[0]["problem"]
            assert job_state(api, job) == "queued"
        await_no_more_than(cluster, before, but="key .*(job|build|object)")

        for name in ("worker-1", "broker"):
            restart(cluster, name)
        wait_until(lambda: api.nodes()[0]["connected"], "the worker")
        assert running.sh(COUNT) == "3\n"
        doomed.delete()
        assert not re.search("starting afresh|made again", cluster.log("up"))

        claim = folder_of(cluster, running) / "claim"
        unwritten = claim.read_bytes()
        make_room(cluster)
        wait_until(lambda: claim.read_bytes() != unwritten, "its record to be brought up to date")
        if reserve != "0":
            assert follow(api, built)[0]["state"] == "succeeded"
            wait_until(lambda: job_state(api, job) == "succeeded", "the job that waited")
        api.request("PUT", upload_path, data=CONTENT).expect(200)
        assert running.act("suspend")["state"] == "succeeded"
        for sandbox, count in ((running, 4), (sleeping, 2)):
            assert sandbox.act("wake")["state"] == "succeeded"
            check = "sync; echo 3 | sudo tee /proc/sys/vm/drop_caches > /dev/null; cat note"
            assert sandbox.sh(f"{COUNT}; {check}") == f"{count}\nkept\n"
        assert api.get(upload_path).body == CONTENT
        for sandbox in (running, sleeping, api.create()):
            sandbox.delete()


def test_a_sandbox_can_be_suspended_after_the_cache_on_another_disk_is_emptied(disk):
    with (
        private_cache(disk / "cache") as cache,
        Cluster(disk, pool=0, env={"WARREN_CACHE": str(cache)}) as cluster,
        cluster.api.create() as sandbox,
    ):
        assert sandbox.sh(START_COUNTER + COUNT) == "1\n"
        shutil.rmtree(cache / "boots")
        for action in ("suspend", "wake"):
            operation = sandbox.act(action)
            assert operation["state"] == "succeeded", operation
        assert sandbox.sh(COUNT) == "2\n"
