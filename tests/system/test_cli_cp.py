"""`warren cp`. What it does with hostile archives is in tests/unit/cli/copy_test.c."""

import io
import json
import os
import pty
import random
import signal
import tarfile
import uuid
from contextlib import suppress

import pytest

from cli_tools import Relay, fail, started, succeed
from harness import wait_until

MIB = 1 << 20
ODD_NAME = 'données 日本 🙂 +%20#&".txt'


@pytest.fixture
def folder(shared_sandbox, tmp_path, monkeypatch):
    """An empty folder in the sandbox. The test runs in an empty local one."""
    monkeypatch.chdir(tmp_path)
    path = f"/home/user/{uuid.uuid4()}"
    shared_sandbox.sh(f"mkdir {path}")
    return path


@pytest.fixture
def remote(shared_sandbox, folder):
    return f"{shared_sandbox.id}:{folder}"


def describe(root):
    def facts(path):
        if path.is_symlink():
            return os.readlink(path)
        return oct(path.stat().st_mode), path.is_file() and path.read_bytes()

    return {str(path.relative_to(root)): facts(path) for path in root.rglob("*")}


@pytest.mark.parametrize("size", [0, 12 * MIB + 1])
def test_a_file_goes_there_and_back(cluster, remote, tmp_path, size):
    data = random.randbytes(size)
    (tmp_path / ODD_NAME).write_bytes(data)
    (tmp_path / ODD_NAME).chmod(0o750)
    assert succeed(cluster, "cp", ODD_NAME, remote) == ""
    result = json.loads(succeed(cluster, "cp", "--json", f"{remote}/{ODD_NAME}", "back"))
    assert result["transferred_bytes"] == size
    assert describe(tmp_path) == dict.fromkeys([ODD_NAME, "back"], ("0o100750", data))
    assert cluster.cli("cp", f"{remote}/{ODD_NAME}", "-").stdout == data


def test_a_folder_goes_there_and_back(cluster, remote, tmp_path):
    tree = tmp_path / "tree"
    (tree / "empty").mkdir(parents=True)
    (tree / ("long" * 50)).mkdir()
    (tree / ("long" * 50) / ODD_NAME).write_bytes(random.randbytes(3 * MIB))
    (tree / "tool").write_text("#!/bin/sh\n")
    (tree / "tool").chmod(0o755)
    (tree / "link").symlink_to("../nowhere")
    succeed(cluster, "cp", "tree", remote)
    succeed(cluster, "cp", f"{remote}/tree", "back")
    assert describe(tmp_path / "back") == describe(tree)


def test_the_rules_are_dockers(cluster, shared_sandbox, folder, remote, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/f").write_text("f")
    succeed(cluster, "cp", "src", f"{remote}/new")
    succeed(cluster, "cp", "src", f"{remote}/new")
    succeed(cluster, "cp", "src/.", remote)
    succeed(cluster, "cp", "src/f", f"{remote}/renamed")
    files = shared_sandbox.sh("find . -type f -user user | sort", cwd=folder).split()
    assert files == ["./f", "./new/f", "./new/src/f", "./renamed"]

    (tmp_path / "out").mkdir()
    relative = f"{shared_sandbox.id}:{os.path.basename(folder)}"
    shared_sandbox.sh("ln -s new/src link", cwd=folder)
    for source in ("new/src", "link/.", "renamed", "link"):
        succeed(cluster, "cp", f"{relative}/{source}", "out")
    assert sorted(describe(tmp_path / "out")) == ["f", "link", "link/f", "renamed", "src", "src/f"]

    assert "onto the file" in fail(cluster, "cp", "src", f"{remote}/f")
    assert "onto the file" in fail(cluster, "cp", remote, "src/f")
    assert "no folder" in fail(cluster, "cp", "src/f", f"{remote}/absent/")
    assert "no folder" in fail(cluster, "cp", f"{remote}/f", "absent/")
    assert "no such file" in fail(cluster, "cp", "absent", remote)
    assert "no such file" in fail(cluster, "cp", f"{remote}/absent", ".")
    assert "SANDBOX:PATH" in fail(cluster, "cp", "src", "out")


def test_a_dash_is_a_tar(cluster, shared_sandbox, folder, remote):
    shared_sandbox.sh("mkdir a; echo hi > a/f", cwd=folder)
    tar = cluster.cli("cp", f"{remote}/a", "-").stdout
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        assert archive.getnames() == ["f"]
    succeed(cluster, "cp", "-", f"{remote}/b", input=tar)
    assert shared_sandbox.sh("cat b/f", cwd=folder) == "hi\n"


def test_an_upload_has_an_owner_or_a_cause(cluster, shared_sandbox, tmp_path):
    (tmp_path / "big").write_bytes(bytes(8 * MIB))
    target = f"{shared_sandbox.id}:/opt"
    assert "/proc" in fail(cluster, "cp", tmp_path / "big", f"{shared_sandbox.id}:/proc")
    succeed(cluster, "cp", "--user", "root", tmp_path / "big", target)
    assert shared_sandbox.sh("stat -c %U /opt/big") == "root\n"


@pytest.mark.parametrize("source", ["big", "."])
def test_a_broken_download_leaves_the_old_file(
    cluster, shared_sandbox, folder, remote, tmp_path, source
):
    shared_sandbox.sh("truncate -s 4G big", cwd=folder)
    (tmp_path / "big").write_text("old")
    before = describe(tmp_path)
    with Relay(cluster, limit=MIB) as relay:
        stderr = fail(cluster, "cp", "--url", relay.url, f"{remote}/{source}", ".")
    assert "lost the connection" in stderr
    assert describe(tmp_path) == before

    with started(cluster, "cp", f"{remote}/{source}", ".") as cli:
        wait_until(lambda: list(tmp_path.glob(".warren-*")), "the download to begin")
        cli.send_signal(signal.SIGINT)
        assert cli.wait() == 128 + signal.SIGINT
    assert describe(tmp_path) == before


def test_a_terminal_shows_progress(cluster, shared_sandbox, folder, remote):
    shared_sandbox.sh("truncate -s 4G big", cwd=folder)
    ours, theirs = pty.openpty()
    with started(cluster, "cp", f"{remote}/big", "/dev/null", stderr=theirs):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while b" of 4 GiB, " not in shown:
                shown += terminal.read(1024)
        assert b" of 4 GiB, " in shown
