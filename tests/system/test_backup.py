"""`warren backup` and `warren restore`."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from harness import BIN, Cluster, Sandbox, wait_until
from harness.cluster import inherited_env


def warren(*words):
    command = [BIN / "warren", *map(str, words)]
    return subprocess.run(command, env=inherited_env(), capture_output=True, text=True)


def succeed(*words):
    result = warren(*words)
    assert result.returncode == 0, result.stderr
    return result


def refusal(*words):
    result = warren(*words)
    assert result.returncode == 125, result
    return result.stderr


def files_of(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@contextmanager
def blobs_held(cluster):
    """As docs/operations.md has it for an external store."""
    command = ["redis-cli", "-s", "redis.sock", "SUBSCRIBE", "warren:backup"]
    with subprocess.Popen(command, cwd=cluster.data_dir / "run", stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"subscribe\n"
            yield
        finally:
            holder.kill()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_restored_backup_wakes_a_suspended_sandbox(make_cluster, tmp_path):
    old = make_cluster(pool=0)
    sleeper, running = old.api.create(), old.api.create()
    sleeper.sh("echo kept > note; setsid sleep 9999 >/dev/null 2>&1 & echo $! > pid")
    assert sleeper.act("suspend")["state"] == "succeeded"
    wait_until(lambda: sleeper.info()["durable"], "the upload", 400)
    succeed("backup", "--data-dir", old.data_dir, tmp_path / "backup")

    # What the saved Redis names stays for as long as a backup is being copied.
    [stored] = (old.data_dir / "blobs/snapshots").iterdir()
    with blobs_held(old):
        sleeper.delete()
        wait_until(lambda: "a backup is being made" in old.log("broker"), "a removal to be held")
        assert stored.exists()
    wait_until(lambda: not stored.exists(), "the removal")
    running.delete()
    old.close()
    shutil.rmtree(old.data_dir / "blobs")

    new = make_cluster(pool=0, start=False)
    succeed("restore", "--data-dir", new.data_dir, tmp_path / "backup")
    shutil.rmtree(tmp_path / "backup")
    new.start()
    assert new.api.key == old.api.key
    woken = Sandbox(new.api, sleeper.id)
    assert woken.act("wake")["state"] == "succeeded"
    assert woken.sh("kill -0 $(cat pid) && cat note") == "kept\n"
    wait_until(lambda: Sandbox(new.api, running.id).info()["state"] == "failed", "the lost one")
    woken.delete()


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    """Of a cluster that has a finished job."""
    folder = tmp_path_factory.mktemp("backed-up")
    with Cluster(folder, pool=0) as cluster:
        job = cluster.cli("job", "submit", "--", "echo", "stored").stdout.decode().strip()
        assert cluster.cli("job", "wait", job).returncode == 0
        (folder / "job").write_text(job)
        made = folder / "backup"
        succeed("backup", "--data-dir", cluster.data_dir, f"{made}/")
        assert "already exists" in refusal("backup", "--data-dir", cluster.data_dir, made)
        assert "stop it first" in refusal("restore", "--data-dir", cluster.data_dir, made)
    assert "running cluster" in refusal("backup", "--data-dir", cluster.data_dir, folder / "late")
    assert not list(folder.glob("late*"))
    return made


def test_sha256sum_checks_a_backup_and_nobody_else_reads_it(backup):
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=backup, check=True)
    assert {"key", "secrets-key", "redis.rdb", "blobs"} <= {p.name for p in backup.iterdir()}
    assert [p for p in [backup, *backup.rglob("*")] if p.stat().st_mode & 0o077] == []


def test_a_restore_sets_aside_what_it_replaces(backup, make_cluster):
    cluster = make_cluster(pool=0, start=False)
    (cluster.data_dir / "redis").mkdir(parents=True)
    (cluster.data_dir / "redis/dump.rdb").write_text("other records")
    assert "--replace" in refusal("restore", "--data-dir", cluster.data_dir, backup)
    result = succeed("restore", "--replace", "--data-dir", cluster.data_dir, backup)
    [aside] = cluster.data_dir.glob("replaced-*")
    assert str(aside) in result.stderr
    assert (aside / "redis/dump.rdb").read_text() == "other records"
    cluster.start()
    assert cluster.cli("job", "logs", (backup.parent / "job").read_text()).stdout == b"stored\n"


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


def link_key(backup):
    (backup / "key").rename(backup.parent / "key")
    (backup / "key").symlink_to(backup.parent / "key")


DAMAGE = {
    "redis.rdb is damaged": lambda backup: rewrite(backup / "redis.rdb", lambda data: data[:-1]),
    "cannot open blobs/cluster": lambda backup: (backup / "blobs/cluster").unlink(),
    "SHA256SUMS is damaged": lambda backup: rewrite(
        backup / "SHA256SUMS", lambda data: data.splitlines(keepends=True)[0]
    ),
    "leads out of its folder": lambda backup: rewrite(
        backup / "SHA256SUMS", lambda data: data.replace(b"  key", b"  ../copy/key")
    ),
    "cannot open key": link_key,
    "knows only `warren-backup 1`": lambda backup: (backup / "format").write_text(
        "warren-backup 2"
    ),
    "is not a backup": lambda backup: (backup / "format").unlink(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_backup_changes_nothing(backup, tmp_path, cause):
    copy, data = shutil.copytree(backup, tmp_path / "copy"), tmp_path / "data"
    DAMAGE[cause](copy)
    data.mkdir()
    (data / "key").write_text("mine")
    before = files_of(data)
    assert cause in refusal("restore", "--replace", "--data-dir", data, copy)
    assert files_of(data) == before
