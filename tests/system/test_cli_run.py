"""`warren run` and `warren exec`: a command behaves as if it ran here."""

import base64
import json
import os
import random
import signal
import subprocess
from subprocess import DEVNULL, PIPE

import pytest

from cli_tools import Relay, fail, running_commands, started, succeed
from harness import SANITIZED, resident_kib, wait_until

MIB = 1 << 20

# Output travels as server-sent events without stdin, and over a WebSocket with it.
each_transport = pytest.mark.parametrize("flags", [[], ["-i"]], ids=["events", "websocket"])


@pytest.fixture
def box(shared_sandbox):
    yield shared_sandbox.id
    wait_until(lambda: not running_commands(shared_sandbox), "the test's commands to end")


def sandboxes_named(cluster, name):
    return json.loads(succeed(cluster, "ls", "--json", "--name", name))


def test_run_streams_and_deletes(cluster):
    script = "echo out; echo err >&2; exit 3"
    result = cluster.cli("run", "--name", "cli-run", "--", "sh", "-c", script, stdin=DEVNULL)
    assert (result.returncode, result.stdout, result.stderr) == (3, b"out\n", b"err\n")
    assert sandboxes_named(cluster, "cli-run") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_run_deletes_after_a_signal(cluster, number):
    with started(cluster, "run", "--name", "cli-sig", "sh", "-c", "echo; exec sleep 300") as cli:
        cli.stdout.readline()
        cli.send_signal(number)
        assert cli.wait() == 128 + number
    assert sandboxes_named(cluster, "cli-sig") == []


def test_run_deletes_after_a_failure_or_a_closed_pipe(cluster):
    assert "absent" in fail(cluster, "run", "--name", "cli-gone", "absent", status=127)
    fail(cluster, "run", "-d", "--name", "cli-gone", "absent", status=127)
    with started(cluster, "run", "--name", "cli-gone", "yes") as cli:
        cli.stdout.readline()
        cli.stdout.close()
        assert (cli.wait(), cli.stderr.read()) == (128 + signal.SIGPIPE, b"")
    assert sandboxes_named(cluster, "cli-gone") == []


def test_run_keeps_its_sandbox_only_while_it_lives(cluster):
    flags = ["--name", "cli-idle", "--idle-timeout", "2"]
    with started(cluster, "run", *flags, "sh", "-c", "sleep 5; echo alive; sleep 300") as cli:
        assert cli.stdout.readline() == b"alive\n"
    wait_until(lambda: not sandboxes_named(cluster, "cli-idle"), interval=0.5)


def test_run_detached_keeps_the_sandbox(cluster):
    sandbox_id = succeed(cluster, "run", "-d", "echo", "hello").strip()
    assert succeed(cluster, "logs", "-f", sandbox_id) == "hello\n"
    succeed(cluster, "rm", sandbox_id)


def test_flags_reach_the_command(cluster, box):
    flags = ["-u", "root", "-w", "/etc", "-e", "A=x=y", "-e", "MINE", "-e", "UNSET"]
    script = 'echo "$(id -un) $PWD $A $MINE ${UNSET-none} $1"'
    env = {**cluster.client_env, "MINE": "日本"}
    output = succeed(cluster, "exec", *flags, box, "sh", "-c", script, "sh", "--json", env=env)
    assert output == "root /etc x=y 日本 none --json\n"


@each_transport
def test_exit_statuses(cluster, box, flags):
    def stderr_of(*arguments, status):
        return fail(cluster, "exec", *flags, box, *arguments, status=status, stdin=DEVNULL)

    assert stderr_of("sh", "-c", "exit 255", status=255) == ""
    assert stderr_of("sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1) == ""
    assert "--timeout" in stderr_of("--timeout", "0.2", "sleep", "300", status=124)
    assert "nobody-here" in stderr_of("-u", "nobody-here", "true", status=126)
    assert "/etc/passwd" in stderr_of("/etc/passwd", status=126)
    assert "/absent" in stderr_of("-w", "/absent", "true", status=126)
    assert "absent" in stderr_of("absent", status=127)


def test_stdin_and_output_are_exact(cluster, box, tmp_path):
    data = random.randbytes(8 * MIB + 1)
    piped = cluster.cli("exec", box, "tee", "/dev/stderr", input=data)
    assert piped.returncode == 0 and piped.stdout == data and piped.stderr == data
    (tmp_path / "file").write_bytes(b"12345")
    with (tmp_path / "file").open("rb") as file:
        assert succeed(cluster, "exec", box, "wc", "-c", stdin=file) == "5\n"
    assert succeed(cluster, "exec", box, "wc", "-c", stdin=DEVNULL) == "0\n"
    assert succeed(cluster, "exec", box, "wc", "-c", preexec_fn=lambda: os.close(0)) == "0\n"


def test_a_command_need_not_read_its_stdin(cluster, box):
    with subprocess.Popen(["yes"], stdout=PIPE) as endless:
        script = "head -1; exec <&-; sleep 0.5; echo done"
        output = succeed(cluster, "exec", box, "sh", "-c", script, stdin=endless.stdout)
    assert output == "y\ndone\n"
    with started(cluster, "exec", box, "true", stdin=PIPE) as cli:
        assert cli.wait() == 0


@each_transport
def test_a_slow_reader_holds_the_command_back(cluster, shared_sandbox, box, flags):
    size = 48 * MIB
    with started(cluster, "exec", *flags, box, "head", "-c", str(size), "/dev/zero") as cli:
        assert cli.stdout.read(1) == b"\0"
        before = resident_kib(cli.pid)
        counts = []

        def has_stalled():
            counts.append(shared_sandbox.sh("grep wchar /proc/$(pgrep -x head)/io"))
            return counts[-2:] == [counts[-1]] * 2

        wait_until(has_stalled, interval=0.3)
        assert SANITIZED or resident_kib(cli.pid, "VmHWM") - before < 8 * 1024
        assert len(cli.stdout.read()) == size - 1
        assert cli.wait() == 0


@each_transport
def test_a_dropped_connection_loses_and_repeats_nothing(cluster, box, flags):
    with Relay(cluster, limit=MIB) as relay:
        arguments = ["exec", "--url", relay.url, *flags, box, "seq", "600000"]
        output = succeed(cluster, *arguments, stdin=DEVNULL)
    assert relay.drops >= 3
    assert output.split() == [str(number) for number in range(1, 600001)]


def test_stdin_goes_on_after_a_drop(cluster, box):
    script = "echo DROP; cat"
    with (
        Relay(cluster, fatal_word=base64.b64encode(b"DROP\n")) as relay,
        started(cluster, "exec", "--url", relay.url, box, "sh", "-c", script, stdin=PIPE) as cli,
    ):
        assert cli.stdout.readline() == b"DROP\n"
        assert cli.communicate(b"more") == (b"more", b"")
        assert (cli.returncode, relay.drops) == (0, 1)


def test_stdin_in_doubt_is_a_failure(cluster, box):
    with (
        Relay(cluster, fatal_word=b"input_accepted") as relay,
        started(cluster, "exec", "--url", relay.url, box, "wc", stdin=PIPE) as cli,
    ):
        cli.stdin.write(b"once")
        cli.stdin.flush()
        assert cli.wait() == 125
        assert b"stdin may have been lost" in cli.stderr.read()


def test_a_second_interrupt_kills(cluster, box):
    script = "trap 'echo caught' INT; echo ready; while :; do sleep 1; done"
    with started(cluster, "exec", box, "sh", "-c", script) as cli:
        assert cli.stdout.readline() == b"ready\n"
        cli.send_signal(signal.SIGINT)
        assert cli.stdout.readline() == b"caught\n"
        cli.send_signal(signal.SIGINT)
        assert cli.wait() == 128 + signal.SIGKILL


def test_signals_pass_a_stalled_reader(cluster, shared_sandbox, box):
    with started(cluster, "exec", box, "yes") as cli:
        cli.stdout.readline()
        cli.send_signal(signal.SIGTERM)
        wait_until(lambda: not running_commands(shared_sandbox))
        cli.send_signal(signal.SIGTERM)
        assert cli.wait() > 128


def test_a_command_waits_out_a_pause_but_not_a_deletion(cluster, sandbox):
    with started(cluster, "exec", sandbox.id, "sh", "-c", "echo; cat", stdin=PIPE) as cli:
        cli.stdout.readline()
        sandbox.act("pause")
        sandbox.act("resume")
        cli.stdin.write(b"awake\n")
        cli.stdin.flush()
        assert cli.stdout.readline() == b"awake\n"
        sandbox.delete()
        assert cli.wait() == 125


def test_json_is_one_object(cluster, box):
    result = cluster.cli("exec", "--json", box, "sh", "-c", r"printf 'a\377'; echo b >&2; exit 2")
    assert result.returncode == 2
    expected = {
        "sandbox_id": box,
        "exit_code": 2,
        "status": "exited",
        "stdout": "a\ufffd",
        "stdout_base64": "Yf8=",
        "stderr": "b\n",
        "output_truncated": False,
    }
    assert expected.items() <= json.loads(result.stdout).items()
