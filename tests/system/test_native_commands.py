"""The native API's exec, and its commands over server-sent events."""

import hashlib
import random
import socket
import subprocess

import pytest

from harness import BIN, SANITIZED, Api, output_of, resident_kib, wait_until
from native import (
    UNKNOWN_UUID,
    Socket,
    conforms,
    details_of,
    follow,
    make_command,
    nested_refusal,
    new_key,
    pages,
    refusal,
    token_header,
)

MIB = 1024 * 1024

BAD_COMMANDS = [
    ({"command": None}, "command"),
    ({"command": "echo hi"}, "command"),
    ({"command": []}, "command"),
    ({"command": [""]}, "command"),
    ({"command": ["echo", 1]}, "command"),
    ({"command": ["echo", "a\0"]}, "command"),
    ({"command": ["a"] * 4097}, "command"),
    ({"command": ["a" * 262145]}, "command"),
    ({"cwd": "C:\\work"}, "cwd"),
    ({"env": {"1A": ""}}, "env"),
    ({"timeout": 30}, "timeout"),
    ({"stdin": "yes"}, "stdin"),
    ({"pty": {"cols": 0, "rows": 1}}, "pty"),
    ({"pty": {"cols": 80}}, "pty"),
]


def numbers(count):
    return b"".join(b"%d\n" % number for number in range(1, count + 1))


def running(sandbox):
    return sandbox.api.get(f"{sandbox.path}/processes").expect(200)["data"]


def test_bad_commands_name_their_field(api, shared_sandbox):
    for route in ["exec", "commands"]:
        for fields, field in BAD_COMMANDS:
            answer = api.post(f"{shared_sandbox.path}/{route}", {"command": ["true"], **fields})
            assert refusal(answer, 400, "invalid_request") == {"field": field}
    answer = api.post(f"{shared_sandbox.path}/exec", {"command": ["cat"], "stdin_base64": "a"})
    assert refusal(answer, 400, "invalid_request") == {"field": "stdin_base64"}
    body = {"command": ["sh"], "pty": {"cols": 80, "rows": 24}}
    answer = api.post(
        f"{shared_sandbox.path}/commands", body, headers={"Accept": "text/event-stream"}
    )
    assert refusal(answer, 400, "invalid_request") == {"field": "pty"}


def test_a_command_at_every_limit_runs(shared_sandbox):
    arguments = ["x" * 63] * 4092
    env = {f"V{i:03}": "y" * 252 for i in range(256)}
    result = shared_sandbox.exec(["sh", "-c", "echo $# ${#V255}", "sh", *arguments], env=env)
    assert result.stdout == b"4092 252\n"


def test_exec_returns_bytes_and_the_exit(shared_sandbox):
    script = 'printf "\\377\\0$A"; pwd >&2; id -un >&2; exit 3'
    result = shared_sandbox.exec(["sh", "-c", script], env={"A": "é"}, cwd="/tmp", user="root")
    conforms(result.json, "ExecResult")
    assert (result.stdout, result.stderr) == (b"\xff\0" + "é".encode(), b"/tmp\nroot\n")
    assert (result.status, result.exit_code, result.json["output_truncated"]) == (
        "exited",
        3,
        False,
    )
    result = shared_sandbox.exec(["sleep", "600"], timeout="0.2s")
    assert (result.status, result.exit_code) == ("timed_out", 124)


def test_exec_feeds_stdin(shared_sandbox):
    data = random.Random(1).randbytes(3 * MIB)
    assert shared_sandbox.exec(["cat"], stdin=data).stdout == data
    assert shared_sandbox.exec(["head", "-c", "5"], stdin=data).stdout == data[:5]
    assert shared_sandbox.exec(["cat"]).stdout == b""


def test_exec_keeps_head_and_tail(shared_sandbox):
    whole = numbers(1_000_000) + b"END\n"
    result = shared_sandbox.exec(["sh", "-c", "seq 1000000; echo END; echo e >&2; exit 3"])
    assert result.stdout == whole[: 2 * MIB] + whole[-2 * MIB :]
    assert (result.stderr, result.exit_code, result.json["output_truncated"]) == (b"e\n", 3, True)
    assert result.json["stdout_dropped_bytes"] == len(whole) - 4 * MIB
    assert result.json["stderr_dropped_bytes"] == 0


def test_exec_kills_its_process_when_the_client_leaves(api, shared_sandbox):
    connection = api.send("POST", f"{shared_sandbox.path}/exec", {"command": ["sleep", "600"]})
    wait_until(lambda: running(shared_sandbox), "the process to start")
    connection.close()
    wait_until(lambda: not running(shared_sandbox), "the process to be killed")


def test_a_repeated_exec_runs_once(api, shared_sandbox):
    key, body = new_key(), {"command": ["sh", "-c", "echo x >> /tmp/once; cat /tmp/once"]}
    first, second = (api.post(f"{shared_sandbox.path}/exec", body, headers=key) for _ in range(2))
    assert first.expect(200) == second.expect(200)
    assert shared_sandbox.sh("cat /tmp/once") == "x\n"


@pytest.mark.slow
def test_a_repeat_does_not_rerun_an_exec_that_the_guest_has_forgotten(api, sandbox):
    key, body = new_key(), {"command": ["sh", "-c", "echo x >> /tmp/once"]}
    first = api.post(f"{sandbox.path}/exec", body, headers=key).expect(200)

    def is_forgotten():
        sandbox.exec(["true"])
        return api.get(f"{sandbox.path}/processes/{first['process_id']}").status == 404

    wait_until(is_forgotten, "later processes to push its record out", interval=0)
    refusal(api.post(f"{sandbox.path}/exec", body, headers=key), 409, "conflict")
    assert sandbox.sh("cat /tmp/once") == "x\n"


def test_a_missing_program_is_named_on_every_route(api, shared_sandbox):
    body = {"command": ["no-such-program"]}
    answer = api.post(f"{shared_sandbox.path}/exec", body)
    assert refusal(answer, 404, "not_found") == {"resource": "program"}
    assert "no-such-program" in answer.json["message"]

    command = api.post(f"{shared_sandbox.path}/commands", body).expect(201)
    answer = api.get(command["attach"]["events_url"], headers=token_header(command))
    assert not nested_refusal(answer, 404, "not_found")["retryable"]

    events = list(shared_sandbox.command(body["command"]))
    assert [event.type for event in events] == ["command", "error", "closed"]
    assert details_of(events[1].data) == {"resource": "program"}


def test_the_one_request_form(shared_sandbox):
    stream = shared_sandbox.command(["sh", "-c", "cat; echo out; echo err >&2"], stdin=True)
    assert (stream.response.status, stream.response.headers["Cache-Control"]) == (201, "no-cache")
    events = list(stream)
    assert [event.type for event in events[:3]] == ["command", "attached", "process_started"]
    assert events[0].id is None
    conforms(events[0].data["command"], "Command")
    assert (output_of(events), output_of(events, "stderr")) == (b"out\n", b"err\n")
    assert events[-1].data == {"type": "closed", "reason": "backend_closed"}


def test_a_process_starts_at_the_first_attach_and_only_once(api, shared_sandbox):
    key, script = new_key(), "echo x >> /tmp/starts; cat /tmp/starts"
    first = make_command(shared_sandbox, script, key)
    refusal(api.get(f"{shared_sandbox.path}/processes/{first['process_id']}"), 404, "not_found")
    assert output_of(follow(api, first)) == b"x\n"
    replay = make_command(shared_sandbox, script, key)
    assert replay["session_id"] == first["session_id"]
    assert replay["attach"]["token"] != first["attach"]["token"]
    assert output_of(follow(api, replay)) == b"x\n"


def test_a_token_opens_only_its_session(cluster, api, shared_sandbox):
    command, other = (make_command(shared_sandbox, "true") for _ in range(2))
    url, token = command["attach"]["events_url"], command["attach"]["token"]
    own = token_header(command)
    for path, headers, status, code in [
        (url, {"Authorization": None}, 401, "unauthorized"),
        (url, {"Authorization": f"Bearer dpt_{'0' * 64}"}, 401, "unauthorized"),
        (url, {}, 400, "invalid_request"),
        (url, token_header(other), 403, "forbidden"),
        (url, {**own, "Last-Event-ID": str(2**63)}, 400, "invalid_request"),
        (f"{url}?token={token}", own, 400, "invalid_request"),
        (f"/v1/sessions/proc_{UNKNOWN_UUID}/events", own, 404, "not_found"),
        ("/v1/sessions/7/events", own, 400, "invalid_request"),
    ]:
        nested_refusal(api.get(path, headers=headers), status, code)
    refusal(api.get(shared_sandbox.path, headers=own), 401, "unauthorized")
    assert token.encode() not in cluster.redis("KEYS", "*")


def test_resuming_after_every_few_events_loses_and_repeats_nothing(api, shared_sandbox):
    script = "for i in $(seq 30); do seq 20000; echo $i >&2; done"
    command = make_command(shared_sandbox, script)
    chance, pieces, has_exited = random.Random(2), [], False
    while not has_exited:
        with follow(api, command, pieces[-1].id if pieces else None) as stream:
            wanted = len(pieces) + chance.randint(0, 8)
            stream.until("process_started")
            while len(pieces) < wanted and not has_exited:
                event = next(stream)
                has_exited = event.type == "process_exited"
                if not has_exited:
                    assert event.type in ("stdout", "stderr")
                    pieces.append(event)
    assert output_of(pieces) == numbers(20000) * 30
    assert output_of(pieces, "stderr") == numbers(30)
    ids = [int(piece.id) for piece in pieces]
    assert ids == sorted(set(ids))


def test_an_id_beyond_the_end_replays_from_the_start(api, shared_sandbox):
    command = make_command(shared_sandbox, "echo all")
    assert output_of(follow(api, command)) == b"all\n"
    events = list(follow(api, command, str(2**63 - 1)))
    assert events[2].data == {"type": "resync_required", "reason": "cursor_out_of_window"}
    assert output_of(events) == b"all\n"


def test_a_stalled_reader_holds_only_its_own_process_back(cluster, shared_sandbox):
    size = 64 * MIB
    before = resident_kib(cluster.pid("gateway"))
    with shared_sandbox.command(["head", "-c", str(size), "/dev/zero"]) as stream:
        stream.until("process_started")
        for _ in range(5):
            assert shared_sandbox.sh("sleep 0.2; echo ok") == "ok\n"
        assert running(shared_sandbox)
        assert SANITIZED or resident_kib(cluster.pid("gateway")) - before < 16 * 1024
        digest = hashlib.sha256(output_of(stream)).digest()
    assert digest == hashlib.sha256(bytes(size)).digest()


def test_many_may_watch_a_process(api, shared_sandbox):
    script = "echo one; until [ -e /tmp/watched ]; do sleep 0.05; done; echo two"
    with shared_sandbox.command(["sh", "-c", script]) as owner:
        events = owner.until("stdout")
        path = f"{shared_sandbox.path}/processes/{events[0].data['command']['process_id']}/events"
        so_far = list(api.events(f"{path}?follow=false"))
        assert [event.type for event in so_far] == ["process_started", "stdout", "closed"]
        watchers = [api.events(path), api.events(path, headers={"Last-Event-ID": events[-1].id})]
        shared_sandbox.sh("touch /tmp/watched")
        assert [output_of(watcher) for watcher in watchers] == [b"one\ntwo\n", b"two\n"]
    assert list(api.events(f"{path}?follow=false"))[-2].type == "process_exited"
    refusal(api.get(f"{shared_sandbox.path}/processes/absent/events"), 404, "not_found")


def test_processes_come_in_pages(api, sandbox):
    ids = []
    for _ in range(3):
        with sandbox.command(["sleep", "600"]) as stream:
            ids.append(stream.until("process_started")[-1].data["process_id"])
    found = pages(api, f"{sandbox.path}/processes", limit=2)
    assert [[process["process_id"] for process in page] for page in found] == [ids[:2], ids[2:]]
    for body in [{}, {"signal": 0}, {"signal": 65}, {"signal": "KILL"}]:
        refusal(api.post(f"{sandbox.path}/processes/{ids[0]}:signal", body), 400, "invalid_request")


def test_a_stream_outlasts_a_pause_and_ends_with_its_sandbox(sandbox):
    script = "until [ -e /tmp/go ]; do sleep 0.05; done; echo after; sleep 600"
    with sandbox.command(["sh", "-c", script]) as stream:
        stream.until("process_started")
        sandbox.act("pause")
        sandbox.act("wake")
        sandbox.sh("touch /tmp/go")
        assert output_of(stream.until("stdout")) == b"after\n"
        sandbox.delete()
        error, closed = list(stream)[-2:]
    assert (error.type, error.data["retryable"], closed.type) == ("error", False, "closed")


def start_second_gateway(cluster):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = [f"--listen={listen}", "--redis=unix://redis.sock", "--brokers=ipc://broker.sock"]
    return subprocess.Popen([BIN / "warren-gateway", *flags], cwd=cluster.data_dir / "run"), listen


def test_a_session_has_one_client_across_gateways(cluster, api, sandbox):
    gateway, listen = start_second_gateway(cluster)
    second = Api(f"http://{listen}", api.key)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(second.address) == 0

    try:
        wait_until(is_listening, "the second gateway")
        command = make_command(sandbox, "echo up; sleep 600")
        with follow(second, command) as holder:
            holder.until("stdout")
            answer = api.get(command["attach"]["events_url"], headers=token_header(command))
            assert nested_refusal(answer, 409, "conflict")["retryable"]
            gateway.kill()
            with follow(api, command) as successor:
                assert output_of(successor.until("stdout")) == b"up\n"
    finally:
        gateway.kill()
        gateway.wait()


def test_streams_survive_the_death_of_each_daemon(make_cluster):
    cluster = make_cluster(pool=0)
    sandbox = cluster.api.create()
    command = make_command(sandbox, "seq 3000000")
    with follow(cluster.api, command) as stream:
        events = stream.until("stdout")
        for name in ["broker", "redis", "worker-1"]:
            cluster.kill(name)
        events += stream.until("backend_reconnected") + stream.until("stdout")
        cluster.kill("gateway")
    events += follow(cluster.api, command, events[-1].id)
    assert "resync_required" not in {event.type for event in events}
    assert hashlib.sha256(output_of(events)).digest() == hashlib.sha256(numbers(3000000)).digest()
    assert events[-2].data["exit_code"] == 0

    with Socket(cluster.api, make_command(sandbox, "cat", stdin=True)) as websocket:
        websocket.write(b"before ")
        websocket.until("input_accepted")
        cluster.kill("worker-1")
        websocket.until("backend_reconnected")
        websocket.write(b"after")
        websocket.send("close_stdin")
        websocket.until("process_exited")
        assert websocket.output == b"before after"
