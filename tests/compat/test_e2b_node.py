"""The npm SDK, whose tests are in node/, and E2B's command line."""

import json
import os
import pty
import re
import select
import subprocess

import pytest
from e2b import Sandbox

from harness import wait_until
from node_clients import CLI, NODE, SCRIPTS, node_env, run


@pytest.fixture
def cli(cluster):
    def call(*arguments, **options):
        return run([NODE, CLI, *arguments], node_env(cluster), cwd=cluster.folder, **options)

    return call


def test_the_npm_sdk(cluster):
    report = run([NODE, "--test-reporter=spec", SCRIPTS / "sdk.test.cjs"], node_env(cluster))
    assert re.search(r" pass [1-9]", report)


def test_the_command_line(cli):
    created = cli("sandbox", "create", "base", "--detach", "--timeout", "600")
    sandbox_id = re.search(r"\b[0-9a-f]{32}\b", created)[0]
    try:
        assert json.loads(cli("sandbox", "info", sandbox_id, "--format", "json"))["name"] == "base"
        script = "tr a-z A-Z; exit 3"
        assert "HI\n" in cli("sandbox", "exec", sandbox_id, script, input="hi\n", status=3)
        assert "Sandbox created from base" in cli("sandbox", "logs", sandbox_id)
        assert "cpuCount" in cli("sandbox", "metrics", sandbox_id, "--format", "json")
        cli("sandbox", "pause", sandbox_id)
        assert sandbox_id in cli("sandbox", "list", "--state", "paused")
        cli("sandbox", "resume", sandbox_id)
        cli("sandbox", "snapshot", "create", sandbox_id)
        [snapshot] = Sandbox.list_snapshots(sandbox_id=sandbox_id).next_items()
        assert Sandbox.delete_snapshot(snapshot.snapshot_id)
        cli("sandbox", "kill", sandbox_id)
    finally:
        was_left = Sandbox.kill(sandbox_id)
    assert not was_left


def test_the_command_lines_terminal(cluster, plain):
    ours, theirs = pty.openpty()
    command = [NODE, CLI, "sandbox", "connect", plain.sandbox_id]
    screen = bytearray()

    def shows(text):
        if select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return text in screen

    env = node_env(cluster)
    with subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as client:
        try:
            wait_until(lambda: shows(b"$ "), "the prompt")
            os.write(ours, b"echo $((6 * 7))x; exit\n")
            wait_until(lambda: shows(b"42x"), "the answer")
            assert client.wait(60) == 0
        finally:
            client.kill()
            os.close(ours)
            os.close(theirs)
