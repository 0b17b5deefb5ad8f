"""`warren shell`, in a terminal."""

import os
import pty
import shlex
import signal
import subprocess
import termios

import pytest

from cli_tools import running_commands, started, succeed
from harness import BIN, wait_until

# Draws the size in the bottom right corner, and the last key at the top left.
FULL_SCREEN_PROGRAM = """
import curses
def main(screen):
    key = 0
    while key != ord("q"):
        rows, columns = screen.getmaxyx()
        label = f"{columns}x{rows}"
        screen.erase()
        screen.addstr(0, 0, f"up={key == curses.KEY_UP}")
        screen.addstr(rows - 1, columns - len(label) - 1, label)
        key = screen.getch()
curses.wrapper(main)
"""


class Tmux:
    def __init__(self, socket_path, env):
        self.command = ["tmux", "-f", "/dev/null", "-S", socket_path]
        self.env = env

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], env=self.env, text=True)

    def screen(self):
        return self("capture-pane", "-p").splitlines()

    def enter(self, line):
        self("send-keys", "-l", line + "\r")

    def expect(self, text):
        wait_until(lambda: any(text in line for line in self.screen()), f"`{text}` on the screen")


@pytest.fixture
def tmux(cluster, tmp_path):
    terminal = Tmux(tmp_path / "tmux", cluster.client_env)
    terminal("new-session", "-d", "-x", "120", "-y", "40", "sh")
    yield terminal
    terminal("kill-server")


def test_a_full_screen_program_survives_a_resize(tmux, sandbox):
    sandbox.sh("cat > screen.py", stdin=FULL_SCREEN_PROGRAM.encode())
    warren = shlex.quote(str(BIN / "warren"))
    tmux.enter(f'mode=$(stty -g); {warren} shell {sandbox.id}; echo "status $?"')
    tmux.expect("user@")
    tmux.enter("python3 screen.py")
    wait_until(lambda: tmux.screen()[39] == "120x40".rjust(119), "the first size")
    tmux("resize-window", "-x", "90", "-y", "30")
    wait_until(lambda: tmux.screen()[29] == "90x30".rjust(89), "the second size")
    tmux("send-keys", "Up")
    tmux.expect("up=True")
    tmux("send-keys", "q")
    tmux.expect("user@")

    tmux.enter("sh -c 'echo sleeping $((1 + 1)); exec sleep 300'")
    tmux.expect("sleeping 2")
    tmux("send-keys", "C-c")
    tmux.enter("exit 7")
    tmux.expect("status 7")
    tmux.enter('[ "$mode" = "$(stty -g)" ]; echo "restored $?"')
    tmux.expect("restored 0")


@pytest.mark.parametrize("way_out", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, "deletion"])
def test_the_terminal_is_restored_on_every_way_out(cluster, sandbox, way_out):
    ours, theirs = pty.openpty()
    mode = termios.tcgetattr(theirs)
    with started(cluster, "shell", sandbox.id, "sleep", "300", stdin=theirs, stdout=theirs) as cli:
        wait_until(lambda: termios.tcgetattr(theirs) != mode, "raw mode")
        if way_out == "deletion":
            sandbox.delete()
        else:
            cli.send_signal(way_out)
        assert cli.wait() != 0
    assert termios.tcgetattr(theirs) == mode
    if way_out in (signal.SIGTERM, signal.SIGHUP):
        wait_until(lambda: not running_commands(sandbox), "the command to be hung up on")
    os.close(ours)
    os.close(theirs)


def test_without_a_terminal_it_reads_a_script(cluster):
    assert succeed(cluster, "shell", input=b"tty; echo $((6 * 7))") == "not a tty\n42\n"


def test_a_terminal_can_be_asked_for(cluster, sandbox):
    output = succeed(cluster, "exec", "-t", sandbox.id, "sh", "-c", "stty size; echo $TERM")
    assert output.endswith("24 80\r\nxterm-256color\r\n")


@pytest.mark.parametrize(("typed", "count"), [(b"", 0), (b"a\n", 2), (b"a\nb", 3)])
def test_piped_input_ends_on_a_terminal_too(cluster, sandbox, typed, count):
    result = cluster.cli("exec", "-t", sandbox.id, "sh", "-c", "echo =$(wc -c)", input=typed)
    assert result.stdout.endswith(b"=%d\r\n" % count), result
