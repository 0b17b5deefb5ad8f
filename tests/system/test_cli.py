"""The `warren` command: help, finding the server, and managing sandboxes."""

import json
import re
import socket
import subprocess

import pytest

from cli_tools import Relay, fail, running_commands, started, succeed
from harness import ROOT, Cluster, wait_until


@pytest.fixture
def offline(tmp_path):
    """Good only for running `warren` where it can find no server."""
    cluster = Cluster(tmp_path, env={"HOME": str(tmp_path)})
    cluster.env = {}
    return cluster


def test_every_command_and_flag_has_help_and_docs(offline):
    manual = (ROOT / "docs/cli.md").read_text()
    commands = re.findall(r"^  ([a-z-]+)  ", succeed(offline, "--help"), re.M)
    assert {"run", "cp", "version"} <= set(commands)
    for command in commands:
        text = succeed(offline, command, "--help")
        assert text.startswith(f"Usage: warren {command}")
        assert text == succeed(offline, "help", command)
        assert f"warren {command}" in manual
        if command != "up":
            flags = re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.M)
            assert [flag for flag in flags if flag not in manual] == []


def test_mistakes_get_the_nearest_name(offline):
    assert "did you mean `exec`?" in fail(offline, "exce")
    assert "did you mean --memory?" in fail(offline, "run", "--memroy", "1g", "true")
    assert "warren exec --help" in fail(offline, "exec", "box")
    assert json.loads(fail(offline, "--json", "exce"))["error"]["code"] == "invalid_request"
    assert json.loads(succeed(offline, "version", "--json"))["version"]


def test_says_how_to_start_a_server(offline):
    assert "`warren up`" in fail(offline, "ls")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        offline.env = {"WARREN_URL": url, "WARREN_API_KEY": "key"}
        assert f"nothing is running at {url}" in fail(offline, "run", "true")


def test_finds_a_local_server_and_ignores_proxies(cluster, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = {**cluster.base_env, "HOME": str(tmp_path), "http_proxy": address, "no_proxy": ""}
        assert succeed(cluster, "run", "cat", env=env, input=b"hi") == "hi"
        assert "no key for" in fail(cluster, "ls", "--url", address, env=env)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_a_wrong_key_is_named(cluster):
    env = {**cluster.client_env, "WARREN_API_KEY": "e2b_00"}
    assert "refused the key" in fail(cluster, "ls", env=env)


def test_a_sandbox_from_create_to_rm(cluster):
    flags = ["--name", "cli-life", "-l", "team=a&b", "-e", "A=1", "--idle-timeout", "5m"]
    sandbox_id = succeed(cluster, "create", *flags, "--memory", "0.5g", "--cpus", "1").strip()
    for reference in (sandbox_id, "cli-life", sandbox_id[:30], sandbox_id[4:30]):
        info = json.loads(succeed(cluster, "inspect", reference))
        assert (info["id"], info["idle_timeout"]) == (sandbox_id, "300s")
    assert succeed(cluster, "exec", "cli-life", "printenv", "A") == "1\n"
    assert succeed(cluster, "ls", "-q", "--metadata", "team=a&b") == f"{sandbox_id}\n"
    assert "is taken" in fail(cluster, "create", "--name", "cli-life")
    row = succeed(cluster, "ls", "--name", "cli-life").splitlines()[1]
    assert re.fullmatch(rf"{sandbox_id} +cli-life +running +base\S* +1 +512 MiB +\w+ ago", row)

    for waking in ("resume", "wake"):
        assert succeed(cluster, "pause", "cli-life") == "cli-life\n"
        assert sandbox_id in succeed(cluster, "ls", "-q", "--state", "paused")
        assert "`warren wake`" in fail(cluster, "exec", "cli-life", "true")
        woken = json.loads(succeed(cluster, waking, "--json", "cli-life"))
        assert woken == [{"id": sandbox_id, "state": "running"}]

    assert "did you mean `cli-life`?" in fail(cluster, "rm", "cli-lfie", "cli-life")
    assert succeed(cluster, "ls", "--json", "--name", "cli-life") == "[]\n"
    assert succeed(cluster, "rm", "-f", "cli-life", sandbox_id) == ""


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--template", "absent"], "absent"),
        (["--memory", "lots"], "--memory: `lots`"),
        (["--memory", "1m"], "memory"),
        (["--cpus", "0.5"], "--cpus"),
        (["-l", "novalue"], "KEY=VALUE"),
        (["-e", b"A=\xff"], "not UTF-8"),
    ],
)
def test_bad_input_leaves_no_sandbox(cluster, flags, cause):
    assert cause in fail(cluster, "run", "--name", "cli-bad", *flags, "true")
    assert succeed(cluster, "ls", "-q", "--name", "cli-bad") == ""


def test_a_lost_answer_makes_no_second_sandbox(cluster):
    with Relay(cluster, fatal_word=b"sandbox_id") as relay:
        created = succeed(cluster, "create", "--url", relay.url, "--name", "cli-once")
    assert relay.drops == 1
    assert succeed(cluster, "ls", "-q", "--name", "cli-once") == created
    succeed(cluster, "rm", "cli-once")


def test_ps_logs_and_kill(cluster, sandbox):
    script = "trap 'echo bye; exit' TERM; echo out; echo err >&2; sleep 300 & wait"
    process = succeed(cluster, "exec", "-d", sandbox.id, "sh", "-c", script).strip()
    table = succeed(cluster, "ps", sandbox.id, "--json")
    (listed,) = json.loads(table)
    assert listed["process_id"] == process

    with started(cluster, "logs", "-f", sandbox.id) as follower:
        assert follower.stdout.readline() == b"out\n"
        assert follower.stderr.readline() == b"err\n"
        so_far = cluster.cli("logs", sandbox.id, process)
        assert (so_far.returncode, so_far.stdout, so_far.stderr) == (0, b"out\n", b"err\n")
        succeed(cluster, "kill", "-s", "term", sandbox.id, str(listed["pid"]))
        assert follower.stdout.read() == b"bye\n"
        assert follower.wait() == 0

    wait_until(lambda: not running_commands(sandbox))
    events = [json.loads(line) for line in succeed(cluster, "logs", "--json", sandbox.id).split()]
    assert events[-1]["type"] == "process_exited"
    assert "no running process" in fail(cluster, "kill", sandbox.id, str(listed["pid"]))


def test_tables_cannot_steer_the_terminal(cluster, sandbox):
    succeed(cluster, "exec", "-d", sandbox.id, "sh", "-c", "sleep 300", "\033[2J\n")
    assert succeed(cluster, "ps", sandbox.id).endswith("sh -c sleep 300 \\x1b[2J\\n\n")


def test_a_full_disk_is_no_success(cluster):
    with open("/dev/full", "wb") as full:
        options = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        assert "No space left" in fail(cluster, "ls", "--json", **options)
        assert "No space left" in fail(cluster, "run", "echo", **options)
