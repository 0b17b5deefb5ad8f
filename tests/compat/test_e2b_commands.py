"""Commands, terminals and git, through the Python SDK."""

import threading

import pytest
from e2b import (
    AuthenticationException,
    CommandExitException,
    InvalidArgumentException,
    NotEnoughSpaceException,
    NotFoundException,
    PtySize,
    Sandbox,
    TimeoutException,
)

from blocking import is_async
from harness import wait_until
from wire import e2b_id


def count_of(sandbox, pattern):
    return int(sandbox.commands.run(f"pgrep -cf '^{pattern}' || true").stdout)


class Screen:
    """What a terminal has shown. The synchronous SDK reads only while somebody waits."""

    def __init__(self, sandbox, open_terminal):
        self.text = b""
        if is_async(sandbox):
            self.handle = open_terminal(on_data=self.add)
            self.reader = threading.Thread(target=self.handle.wait)
        else:
            self.handle = open_terminal()
            self.reader = threading.Thread(target=self.handle.wait, kwargs={"on_pty": self.add})
        self.reader.start()

    def add(self, data):
        self.text += data

    def expect(self, text):
        wait_until(lambda: text in self.text, f"{text} on the terminal")


def test_output_and_exit_codes(shared):
    pieces = []
    result = shared.commands.run("printf 'é🙂'; echo err >&2", on_stdout=pieces.append)
    assert (result.stdout, result.stderr, result.exit_code) == ("é🙂", "err\n", 0)
    assert "".join(pieces) == "é🙂"
    with pytest.raises(CommandExitException) as failure:
        shared.commands.run("echo out; exit 3")
    exited = failure.value
    assert (exited.exit_code, exited.stdout, exited.error) == (3, "out\n", "exit status 3")


def test_user_folder_and_variables(shared):
    script = "echo $USER $PWD $A $B"
    assert shared.commands.run(script).stdout == "user /home/user sandbox sandbox\n"
    result = shared.commands.run(script, user="root", cwd="/etc", envs={"B": "command"})
    assert result.stdout == "root /etc sandbox command\n"
    with pytest.raises(AuthenticationException, match="nobody-here"):
        shared.commands.run("true", user="nobody-here")
    with pytest.raises(InvalidArgumentException, match="/no/where"):
        shared.commands.run("true", cwd="/no/where")


def test_list_and_kill(shared):
    command = shared.commands.run("sleep 301", background=True, envs={"C": "1"}, cwd="/tmp")
    [process] = [each for each in shared.commands.list() if each.pid == command.pid]
    assert (process.cmd, process.args) == ("/bin/bash", ["-l", "-c", "sleep 301"])
    assert (process.envs, process.cwd) == ({"C": "1"}, "/tmp")
    assert command.kill()
    with pytest.raises(CommandExitException) as failure:
        command.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    assert not shared.commands.kill(command.pid)
    assert not shared.files.exists(f"/proc/{command.pid}")
    with pytest.raises(NotFoundException):
        shared.commands.connect(999999)


def test_stdin(shared):
    assert shared.commands.run("cat").stdout == ""
    counter = shared.commands.run("wc -c", background=True, stdin=True)
    follower = shared.commands.connect(counter.pid)
    shared.commands.send_stdin(counter.pid, "12345")
    shared.commands.send_stdin(counter.pid, "x" * 3_000_000)
    shared.commands.close_stdin(counter.pid)
    assert counter.wait().stdout == follower.wait().stdout == "3000005\n"

    command = shared.commands.run("sleep 302", background=True)
    with pytest.raises(InvalidArgumentException, match="without stdin"):
        command.send_stdin("x")
    command.kill()


def test_a_command_runs_on_without_its_client(shared, folder):
    script = f"read; head -c 30M /dev/zero; touch {folder}/done"
    command = shared.commands.run(script, background=True, stdin=True, timeout=0)
    command.disconnect()
    shared.commands.send_stdin(command.pid, "\n")
    wait_until(lambda: shared.files.exists(f"{folder}/done"), "the command to get past its output")


def test_terminal(shared):
    size = PtySize(cols=120, rows=40)
    screen = Screen(shared, lambda **more: shared.pty.create(size, timeout=0, **more))
    pid = screen.handle.pid
    shared.pty.send_stdin(pid, b"stty size; echo $TERM\n")
    screen.expect(b"40 120\r\nxterm-256color")
    second = Screen(shared, lambda **more: shared.pty.connect(pid, timeout=0, **more))
    shared.pty.resize(pid, PtySize(cols=90, rows=30))
    shared.pty.send_stdin(pid, b"stty size\n")
    screen.expect(b"30 90")
    second.expect(b"30 90")
    shared.pty.send_stdin(pid, b"seq 1 20000; exit\n")
    screen.reader.join()
    second.reader.join()
    assert b"19999\r\n20000\r\n" in screen.text

    other = shared.pty.create(size, **({"on_data": len} if is_async(shared) else {}))
    assert shared.pty.kill(other.pid)
    assert not shared.pty.kill(other.pid)


def test_git(shared, folder):
    git, origin, first, second = shared.git, *(f"{folder}/{name}" for name in "oab")
    git.configure_user("A Tester", "tester@example.test")
    git.set_config("pull.rebase", "true")
    assert git.get_config("user.name") == "A Tester"
    git.dangerously_authenticate("name", "password", host="git.test")
    git.init(origin, bare=True, initial_branch="main")
    git.init(first, initial_branch="main")
    git.remote_add(first, "origin", origin)
    assert git.remote_get(first, "origin") == origin
    shared.files.write(f"{first}/a", "one")
    git.add(first)
    git.commit(first, "First")
    git.push(first, remote="origin", branch="main")
    git.clone(origin, second)
    git.pull(second)
    git.create_branch(second, "topic")
    git.checkout_branch(second, "main")
    assert git.branches(second).branches == ["main", "topic"]
    git.delete_branch(second, "topic")
    shared.files.write(f"{second}/a", "two")
    assert not git.status(second).is_clean
    git.restore(second, ["a"])
    git.reset(second, mode="hard")
    assert shared.files.read(f"{second}/a") == "one"


def test_a_background_child_does_not_hold_the_command(plain):
    assert plain.commands.run("sleep 303 & echo up").stdout == "up\n"
    chatty = "(while :; do echo t; echo t >> ticks; sleep 0.05; done) & echo up $! >&2"
    word, pid = plain.commands.run(chatty).stderr.split()
    assert word == "up"
    wait_until(lambda: plain.files.exists("ticks"), "the child to begin")
    size = plain.files.get_info("ticks").size
    wait_until(lambda: plain.files.get_info("ticks").size > size + 6, "the child to go on")
    plain.commands.run(f"kill {pid} && pkill -f '^sleep 303'")


@pytest.mark.parametrize("count", [500_000, pytest.param(5_000_000, marks=pytest.mark.slow)])
def test_large_output_waits_for_a_slow_reader(plain, count):
    command = plain.commands.run(f"seq 1 {count}; echo END; exit 3", background=True, timeout=0)
    assert plain.commands.run("sleep 1; echo served").stdout == "served\n"
    with pytest.raises(CommandExitException) as failure:
        command.wait()
    assert failure.value.exit_code == 3
    assert failure.value.stdout == "".join(f"{n}\n" for n in range(1, count + 1)) + "END\n"


def test_a_timeout_ends_the_whole_tree(plain):
    with pytest.raises(TimeoutException):
        plain.commands.run("sh -c 'sleep 304; touch late' | cat", timeout=1)
    plain.commands.run("sleep 304 & wait", background=True, timeout=1).disconnect()
    wait_until(lambda: plain.commands.list() == [], "the commands to be killed")
    assert count_of(plain, "sleep 304") == 0
    assert not plain.files.exists("late")


def test_a_kill_ends_the_whole_tree(plain):
    command = plain.commands.run("sleep 305 & wait", background=True, timeout=0)
    wait_until(lambda: count_of(plain, "sleep 305") == 1, "the child")
    command.kill()
    assert count_of(plain, "sleep 305") == 0


@pytest.mark.slow
def test_running_out_of_memory_is_named(make):
    sandbox = make()
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run("exec tail /dev/zero", timeout=0)
    assert failure.value.error == "signal: killed (out of memory)"
    assert sandbox.commands.run("nproc").stdout == "1\n"


def test_a_full_disk(make_sandbox):
    native = make_sandbox(resources={"disk_mib": 64})
    sandbox = Sandbox.connect(e2b_id(native))
    sandbox.commands.run("cat /dev/zero > big; echo ok")
    with pytest.raises(NotEnoughSpaceException):
        sandbox.files.write("more", b"x" * 8_000_000)
    sandbox.pause()
    sandbox.connect().files.remove("big")
    sandbox.files.write("more", "room")
    assert sandbox.files.read("more") == "room"
