"""What commands do inside a sandbox, above all when they misbehave. See docs/commands.md."""

import base64
import hashlib
import json
import time
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from harness import output_of, wait_until

MIB = 1 << 20


def start(sandbox, script, **body):
    """Starts a shell script, and returns its events from `process_started` on, and its session."""
    events = sandbox.command(["sh", "-c", script], **body)
    return events, events.until("process_started")[0].data["command"]


def process_path(sandbox, session):
    return f"{sandbox.path}/processes/{session['process_id']}"


def listed(sandbox):
    processes = sandbox.api.get(f"{sandbox.path}/processes").expect(200)["data"]
    return [process["process_id"] for process in processes]


def has_exited(sandbox, session):
    return sandbox.api.get(process_path(sandbox, session)).expect(200).get("state") == "exited"


def is_running(sandbox, pattern):
    return sandbox.exec(["pgrep", "-f", pattern]).exit_code == 0


def refusal(sandbox, command, **body):
    response = sandbox.api.post(f"{sandbox.path}/exec", {"command": command, **body})
    return response.status, response.body.decode()


def take(sandbox, action):
    operation = sandbox.act(action)
    assert operation["state"] == "succeeded", operation


class Socket:
    """A command's WebSocket."""

    def __init__(self, connection):
        self.connection = connection
        self.output = b""
        self.sequence = 0

    def send(self, kind, **fields):
        self.sequence += 1
        self.connection.send(json.dumps({"type": kind, "seq": self.sequence, **fields}))

    def write(self, data):
        self.send("input", data_base64=base64.b64encode(data).decode())

    def receive(self):
        frame = json.loads(self.connection.recv(timeout=120))
        self.output += base64.b64decode(frame.get("data_base64", ""))
        return frame

    def until(self, kind):
        while (frame := self.receive())["type"] != kind:
            assert frame["type"] not in ("error", "closed"), frame
        return frame

    def until_output(self, text):
        while text not in self.output:
            self.until("stdout")


@contextmanager
def attached(sandbox, command, **body):
    session = sandbox.api.post(f"{sandbox.path}/commands", {"command": command, **body}).expect(201)
    url = sandbox.api.url.replace("http", "ws", 1) + f"/v1/sessions/{session['session_id']}/attach"
    headers = {"Authorization": f"Bearer {session['attach']['token']}"}
    with connect(url, additional_headers=headers, proxy=None) as connection:
        socket = Socket(connection)
        socket.until("process_started")
        yield socket


class TestStarting:
    @pytest.mark.parametrize(
        ("command", "body", "status", "named"),
        [
            (["no-such-program"], {}, 404, "no-such-program"),
            (["true"], {"env": {"PATH": "/nowhere:/root"}}, 404, "true"),
            (["true"], {"cwd": "/no/such/folder"}, 404, "/no/such/folder"),
            (["true"], {"cwd": "/root"}, 403, "/root"),
            (["true"], {"user": "nobody-at-all"}, 400, "nobody-at-all"),
            (["/etc/passwd"], {}, 403, "/etc/passwd"),
        ],
    )
    def test_a_failure_names_its_cause(self, shared_sandbox, command, body, status, named):
        got_status, message = refusal(shared_sandbox, command, **body)
        assert (got_status, f"`{named}`" in message) == (status, True), message

    def test_the_command_wins_over_the_sandbox_which_wins_over_the_defaults(self, make_sandbox):
        sandbox = make_sandbox(env={"A": "sandbox", "B": "sandbox", "HOME": "/tmp"})
        output = sandbox.sh("echo $A $B $HOME $USER $LANG $PWD", env={"B": "command"})
        assert output == "sandbox command /tmp user C.UTF-8 /home/user\n"

    def test_a_user_added_a_moment_ago_has_their_groups(self, sandbox):
        assert sandbox.sh("id -un") == "user\n"
        sandbox.sh("useradd -G user ada && usermod -aG ada user", user="root")
        assert sandbox.sh("id -Gn; pwd", user="ada") == "ada user\n/\n"
        assert "ada" in sandbox.sh("id -Gn").split()

    def test_it_inherits_nothing_from_the_agent(self, shared_sandbox):
        assert shared_sandbox.sh("ls /proc/$$/fd; :").split() == ["0", "1", "2"]
        masks = shared_sandbox.exec(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).stdout
        assert [int(mask, 16) for mask in masks.split()[1::2]] == [0, 0]

    def test_output_is_bytes_and_can_be_opened_by_name(self, shared_sandbox):
        script = r"printf '\0\377' > /dev/stdout; cat /dev/stdin > /dev/stderr"
        result = shared_sandbox.exec(["sh", "-c", script], stdin=b"\x80\n")
        assert (result.stdout, result.stderr) == (b"\0\xff", b"\x80\n")

    @pytest.mark.parametrize(
        ("script", "status", "code"),
        [("exit 255", "exited", 255), ("exit 137", "exited", 137), ("kill $$", "signaled", 143)],
    )
    def test_exits_are_exact(self, shared_sandbox, script, status, code):
        result = shared_sandbox.exec(["sh", "-c", script])
        assert (result.status, result.exit_code) == (status, code)
        assert not result.json.get("out_of_memory")

    def test_a_repeat_never_runs_again_even_after_the_record_has_gone(self, sandbox):
        def repeat():
            body = {"command": ["sh", "-c", "echo ran >> runs"]}
            return sandbox.api.post(f"{sandbox.path}/exec", body, headers={"Idempotency-Key": "k"})

        first = repeat().expect(200)
        assert repeat().expect(200) == first
        for _ in range(127):
            sandbox.exec(["true"])
        sandbox.api.get(process_path(sandbox, first)).expect(200)
        sandbox.exec(["true"])
        sandbox.api.get(process_path(sandbox, first)).expect(404)

        repeat().expect(409)
        assert sandbox.sh("cat runs") == "ran\n"


class TestBackgroundChildren:
    def test_a_silent_one_does_not_hang_the_command(self, sandbox):
        assert sandbox.sh("sleep 300 & echo up") == "up\n"
        assert is_running(sandbox, "^sleep 300")

    def test_one_that_keeps_writing_neither_blocks_nor_dies(self, sandbox):
        chatter = "while [ ! -e go ]; do echo t; sleep 0.05; done"
        script = f"({chatter}; head -c 4M /dev/zero && touch wrote) & echo up"
        assert "up" in sandbox.sh(script).split()
        sandbox.sh("touch go")
        wait_until(lambda: sandbox.exec(["test", "-e", "wrote"]).exit_code == 0)

    def test_a_flood_does_not_hang_the_command(self, sandbox):
        assert sandbox.exec(["sh", "-c", "yes & sleep 0.2"]).exit_code == 0
        assert is_running(sandbox, "^yes")

    def test_orphans_are_reaped(self, shared_sandbox):
        pid = shared_sandbox.sh("sleep 0.1 > /dev/null 2>&1 & echo $!").strip()
        wait_until(lambda: shared_sandbox.exec(["test", "-e", f"/proc/{pid}"]).exit_code == 1)


class TestLargeOutput:
    SCRIPT = "seq 1 5000000; echo END; exit 3"

    @pytest.fixture(scope="class")
    @classmethod
    def expected(cls):
        return b"".join(b"%d\n" % number for number in range(1, 5000001)) + b"END\n"

    @pytest.mark.parametrize("reader", ["fast", "slow"])
    def test_a_stream_has_every_byte_in_order(self, shared_sandbox, expected, reader):
        events, session = start(shared_sandbox, self.SCRIPT)
        if reader == "slow":
            is_blocked = "grep -q pipe_write /proc/$(pgrep -x seq)/wchan"
            wait_until(lambda: shared_sandbox.exec(["sh", "-c", is_blocked]).exit_code == 0)
            assert not has_exited(shared_sandbox, session)
        with events:
            received = events.until("process_exited")

        assert hashlib.sha256(output_of(received)).digest() == hashlib.sha256(expected).digest()
        assert [event.data["seq"] for event in received[:-1]] == list(range(1, len(received)))
        assert (received[-1].data["exit_code"], received[-1].data["output_truncated"]) == (3, False)

    def test_a_buffered_view_keeps_head_and_tail(self, shared_sandbox, expected):
        result = shared_sandbox.exec(["sh", "-c", self.SCRIPT])
        assert result.exit_code == 3
        assert (result.stdout[:6], result.stdout[-12:]) == (b"1\n2\n3\n", b"5000000\nEND\n")
        assert len(result.stdout) + result.json["stdout_dropped_bytes"] == len(expected)

    def test_without_a_reader_it_runs_on_and_a_late_one_is_told_of_the_gap(self, shared_sandbox):
        script = "read go; head -c 20M /dev/zero; echo END"
        with attached(shared_sandbox, ["sh", "-c", script], stdin=True) as socket:
            session = {"process_id": listed(shared_sandbox)[0]}
            socket.write(b"\n")
            socket.until("input_accepted")
            socket.send("close")
        wait_until(lambda: has_exited(shared_sandbox, session))

        events = list(shared_sandbox.api.events(process_path(shared_sandbox, session) + "/events"))
        assert "resync_required" in [event.type for event in events]
        assert output_of(events).endswith(b"\0END\n")
        assert 7 * MIB < len(output_of(events)) <= 8 * MIB


class TestInput:
    def test_by_default_there_is_none(self, shared_sandbox):
        assert shared_sandbox.sh("cat; readlink /proc/self/fd/0") == "/dev/null\n"

    def test_a_process_waits_for_it_until_it_is_closed(self, shared_sandbox):
        with attached(shared_sandbox, ["wc", "-c"], stdin=True) as socket:
            socket.write(b"12345")
            socket.until("input_accepted")
            assert is_running(shared_sandbox, "^wc -c")
            socket.send("close_stdin")
            assert socket.until("process_exited")["exit_code"] == 0
            assert socket.output == b"5\n"

    def test_sending_to_a_process_without_it_is_a_clear_error(self, sandbox):
        with attached(sandbox, ["sleep", "300"]) as socket:
            socket.write(b"x")
            assert "stdin" in socket.until("error")["message"]

    def test_megabytes_pass_through_a_filter_that_writes_as_it_reads(self, shared_sandbox):
        data = bytes(range(256)) * (3 * MIB // 256)
        result = shared_sandbox.exec(["sh", "-c", "tee /dev/stderr | sha256sum"], stdin=data)
        assert result.stdout.split()[0].decode() == hashlib.sha256(data).hexdigest()

    def test_a_process_may_leave_it_unread(self, shared_sandbox):
        assert shared_sandbox.exec(["head", "-c", "1"], stdin=b"x" * 2 * MIB).stdout == b"x"

    def test_a_terminal_has_a_size_and_delivers_its_last_line(self, shared_sandbox):
        with attached(shared_sandbox, ["sh"], pty={"cols": 120, "rows": 40}) as socket:
            socket.write(b"stty size\n")
            socket.until_output(b"40 120")
            socket.connection.send(json.dumps({"type": "resize", "cols": 90, "rows": 30}))
            socket.write(b"stty size; seq 1 20000; exit 4\n")
            assert socket.until("process_exited")["exit_code"] == 4
            assert b"30 90" in socket.output
            assert socket.output.endswith(b"19999\r\n20000\r\n")


class TestEnding:
    SERVER = "socat TCP-LISTEN:8123,reuseaddr,fork /dev/null & wait"

    @staticmethod
    def port_is_open(sandbox):
        return sandbox.exec(["socat", "/dev/null", "TCP:127.0.0.1:8123"]).exit_code == 0

    def test_a_timeout_ends_the_whole_pipeline(self, sandbox):
        result = sandbox.exec(["sh", "-c", "sh -c 'sleep 200; touch late' | cat"], timeout="1s")
        assert (result.status, result.exit_code) == ("timed_out", 124)
        wait_until(lambda: not is_running(sandbox, "sleep 200"), timeout=60)
        assert sandbox.sh("ls") == ""

    def test_a_timeout_ends_the_tree_with_no_client_attached(self, sandbox):
        events, session = start(sandbox, self.SERVER, timeout="2s")
        events.close()
        wait_until(lambda: has_exited(sandbox, session))
        assert listed(sandbox) == []
        assert not self.port_is_open(sandbox)

    def test_a_server_stays_listed_across_a_pause_until_it_is_killed(self, sandbox):
        events, session = start(sandbox, f"echo $$; {self.SERVER}")
        pid = int(events.until("stdout")[-1].output)
        events.close()
        wait_until(lambda: self.port_is_open(sandbox))
        take(sandbox, "pause")
        take(sandbox, "wake")
        assert listed(sandbox) == [session["process_id"]]

        with sandbox.api.events(process_path(sandbox, session) + "/events") as again:
            assert int(again.until("stdout")[-1].output) == pid
            sandbox.api.post(process_path(sandbox, session) + ":kill").expect(200)
            assert sandbox.exec(["test", "-e", f"/proc/{pid}"]).exit_code == 1
            assert again.until("process_exited")[-1].data["exit_code"] == 137
        assert not self.port_is_open(sandbox)

    def test_a_kill_reaches_other_groups_of_the_session_but_no_other_session(self, sandbox):
        events, session = start(sandbox, "timeout 900 sleep 301 & setsid sleep 302 & wait")
        with events:
            wait_until(lambda: is_running(sandbox, "^sleep 301"))
            wait_until(lambda: is_running(sandbox, "^sleep 302"))
            sandbox.api.post(process_path(sandbox, session) + ":kill").expect(200)
            events.until("process_exited")
        wait_until(lambda: not is_running(sandbox, "^sleep 301"), timeout=60)
        assert is_running(sandbox, "^sleep 302")

    def test_a_signal_can_be_caught(self, shared_sandbox):
        script = "trap 'exit 7' USR1; echo ready; while :; do sleep 1; done"
        events, session = start(shared_sandbox, script)
        with events:
            events.until("stdout")
            path = process_path(shared_sandbox, session) + ":signal"
            shared_sandbox.api.post(path, {"signal": 10}).expect(200)
            assert events.until("process_exited")[-1].data["exit_code"] == 7


class TestExhaustion:
    def test_a_process_that_eats_all_memory_is_told_why_it_died(self, sandbox):
        result = sandbox.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=420M", "count=1"])
        assert (result.exit_code, result.json["out_of_memory"]) == (137, True)
        after = sandbox.exec(["nproc"])
        assert (after.stdout, after.json.get("out_of_memory", False)) == (b"1\n", False)

    @pytest.mark.slow
    def test_a_crowd_that_eats_all_memory_is_blamed_and_nobody_else(self, sandbox):
        with attached(sandbox, ["cat"], stdin=True) as bystander:
            hog = "dd if=/dev/zero bs=64M count=1 | sleep 20"
            result = sandbox.exec(["sh", "-c", f"for i in $(seq 32); do {hog} & done; wait"])
            assert result.json["out_of_memory"]
            bystander.send("close_stdin")
            ending = bystander.until("process_exited")
            assert (ending["exit_code"], ending.get("out_of_memory", False)) == (0, False)
        assert sandbox.sh("echo ok; nproc") == "ok\n1\n"

    def test_a_command_that_hogs_the_cpu_does_not_starve_the_next(self, sandbox):
        spinners = "for i in $(seq 100); do (read go < gate; while :; do :; done) & done"
        events, _ = start(sandbox, f"mkfifo gate; {spinners}; echo ready; wait")
        with events:
            events.until("stdout")
            sandbox.sh("yes '' | head -100 > gate")
            own, waited, _ = map(int, sandbox.sh("cat /proc/self/schedstat").split())
        assert waited < 20 * own

    def test_one_command_cannot_take_every_pid(self, shared_sandbox):
        limits = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat pids.max ../pids.max"
        output = shared_sandbox.sh(f"{limits} /proc/sys/kernel/threads-max; ulimit -p").split()
        assert int(output[0]) < int(output[1]) < int(output[2])
        assert output[3] == "unlimited"

    def test_with_no_pid_left_a_start_fails_clearly_and_a_kill_still_works(self, sandbox):
        script = "echo 1 > /sys/fs/cgroup/workload/pids.max; echo ready; exec sleep 300"
        events, session = start(sandbox, script, user="root")
        with events:
            events.until("stdout")
            status, message = refusal(sandbox, ["true"])
            assert (status, "run out of processes" in message) == (429, True), message
            sandbox.api.post(process_path(sandbox, session) + ":kill").expect(200)
        assert sandbox.sh("echo ok") == "ok\n"

    def test_a_full_disk_stops_only_writes(self, make_sandbox, shared_sandbox):
        sandbox = make_sandbox(resources={"disk_mib": 64})
        assert b"No space left" in sandbox.exec(["sh", "-c", "cat /dev/zero > big"]).stderr
        assert sandbox.sh("echo ok") == "ok\n"
        upload = sandbox.api.request("PUT", f"{sandbox.path}/files/content?path=a", data=bytes(MIB))
        assert (upload.status, b"No space left" in upload.body) == (412, True), upload
        assert shared_sandbox.sh("echo ok > /tmp/ok; cat /tmp/ok") == "ok\n"

        take(sandbox, "pause")
        take(sandbox, "wake")
        assert sandbox.sh("rm big; echo ok > small; cat small") == "ok\n"


class TestRestoredGuests:
    @staticmethod
    def check_clock(sandbox):
        before = time.time()
        guest = float(sandbox.sh("date +%s.%N"))
        assert before - 1 < guest < time.time() + 1

    def test_the_clock_is_right_after_a_create_and_after_a_pause(self, sandbox):
        self.check_clock(sandbox)
        # As after a long pause, or from an old template, but without the wait.
        sandbox.sh("date -s '1 hour ago'", user="root")
        take(sandbox, "pause")
        take(sandbox, "wake")
        self.check_clock(sandbox)

    def test_siblings_share_no_randomness_and_no_name(self, api):
        script = (
            "head -c 16 /dev/urandom | base64; "
            "cat /etc/machine-id /proc/sys/kernel/random/boot_id /etc/hostname"
        )
        values = []
        for _ in range(10):
            with api.create() as sandbox:
                values += sandbox.sh(script).split()
                assert values[-1] == sandbox.id.replace("_", "-")
        assert len(set(values)) == 40

    def test_the_warm_up_leaves_no_trace(self, sandbox):
        assert listed(sandbox) == []
        assert sandbox.sh("grep ^127.0.1.1 /etc/hosts | cut -f2") == sandbox.sh("hostname")


class TestSystem:
    @pytest.mark.parametrize("disk_mib", [64, 1000, 10240, 131072])
    def test_the_disk_has_the_size_asked_for(self, make_sandbox, disk_mib):
        sandbox = make_sandbox(resources={"disk_mib": disk_mib})
        script = "echo kept > /tmp/a; sync; df -m --output=size / /tmp | tail -2; cat /tmp/a"
        root, tmp, content = sandbox.sh(script).split()
        assert 0.95 * disk_mib <= int(root) <= disk_mib
        assert (tmp, content) == (root, "kept")
        assert sandbox.sh("cat /sys/fs/ext4/vdb/errors_count") == "0\n"

    def test_modules_load_on_demand(self, sandbox):
        assert "tun " not in sandbox.sh("cat /proc/modules")
        sandbox.sh("ip tuntap add t0 mode tun && ip link add b0 type bridge", user="root")
        loaded = {line.split()[0] for line in sandbox.sh("cat /proc/modules").splitlines()}
        assert loaded >= {"tun", "bridge"}

    def test_it_is_an_ordinary_linux_inside(self, sandbox):
        program = """
import multiprocessing, os, socket
open("file", "w").close()
os.setxattr("file", "user.colour", b"red")
assert os.getxattr("file", "user.colour") == b"red"
multiprocessing.Lock()
for family, host in [(socket.AF_INET, "localhost"), (socket.AF_INET6, "::1")]:
    with socket.create_server((host, 80), family=family):
        socket.create_connection((host, 80)).close()
socket.gethostbyname(socket.gethostname())
"""
        result = sandbox.exec(["python3", "-c", program])
        assert result.exit_code == 0, result
        assert sandbox.sh("bash -c 'cat <(unshare -Urpf --mount-proc id -u)'") == "0\n"
        sandbox.sh("sed -i '$a 192.0.2.1 a.test' /etc/hosts; getent hosts a.test", user="root")


def test_a_command_does_not_inherit_the_agents_scheduling(shared_sandbox):
    assert "SCHED_OTHER" in shared_sandbox.sh("chrt -p $$")
