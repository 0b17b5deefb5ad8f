"""The native API's sessions, and attaching to them over a WebSocket."""

import random
import signal
from contextlib import ExitStack

import pytest

from harness import output_of, wait_until
from native import (
    Socket,
    conforms,
    follow,
    make_command,
    nested_refusal,
    new_key,
    pages,
    refusal,
    token_header,
)

ANONYMOUS = {"additional_headers": {}}


@pytest.mark.parametrize("transport", ["header", "subprotocol", "first frame"])
def test_stdin_over_each_way_to_show_the_token(api, shared_sandbox, transport):
    command = make_command(shared_sandbox, "wc -c", stdin=True)
    token = command["attach"]["token"]
    options = {"header": {}, "subprotocol": {"subprotocols": [token]}, "first frame": ANONYMOUS}
    with Socket(api, command, **options[transport]) as socket:
        if transport == "first frame":
            socket.send("attach", token=token)
        socket.write(b"12345", seq=1)  # without waiting for `attached`
        socket.send("close_stdin", seq=2)
        assert socket.receive()["type"] == "attached"
        assert socket.until("input_accepted")["seq"] == 1
        assert socket.until("control_accepted")["seq"] == 2
        assert socket.until("process_exited")["exit_code"] == 0
        assert socket.receive() == {"type": "closed", "reason": "backend_closed"}
        assert socket.output == b"5\n"


def test_much_input_arrives_in_order(api, shared_sandbox):
    data, piece = random.Random(3).randbytes(6_000_000), 200_000
    with Socket(api, make_command(shared_sandbox, "cat", stdin=True)) as socket:
        for seq in range(len(data) // piece):
            socket.write(data[seq * piece : (seq + 1) * piece], seq)
            assert socket.until("input_accepted")["seq"] == seq
        socket.send("close_stdin")
        socket.until("process_exited")
        assert socket.output == data


def test_a_signal_overtakes_input_that_nobody_reads(api, shared_sandbox):
    with Socket(api, make_command(shared_sandbox, "exec sleep 600", stdin=True)) as socket:
        socket.write(bytes(1_000_000))
        socket.send("signal", seq=7, signal=signal.SIGTERM)
        assert socket.until("process_exited")["signal"] == signal.SIGTERM


def test_a_frame_that_cannot_be_obeyed_ends_nothing(api, shared_sandbox):
    with Socket(api, make_command(shared_sandbox, "exec sleep 600")) as socket:
        for seq, (frame_type, fields, code) in enumerate(
            [
                ("input", {"data_base64": "eA=="}, "input_not_supported"),
                ("input", {"data_base64": "!"}, "attach_frame_invalid"),
                ("resize", {"cols": 1, "rows": 1}, "resize_not_supported"),
                ("signal", {"signal": 99}, "attach_frame_invalid"),
                ("attach", {}, "already_attached"),
                ("dance", {}, "input_not_supported"),
            ]
        ):
            socket.send(frame_type, seq=seq, **fields)
            error = socket.until("error")
            assert (error["code"], error["seq"]) == (code, seq)
        socket.send("heartbeat", seq=9)
        assert socket.until("control_accepted")["seq"] == 9
        socket.send("signal", signal=signal.SIGKILL)
        socket.until("process_exited")


@pytest.mark.parametrize(
    ("first_frame", "code"),
    [
        ('{"type":"heartbeat"}', "attach_required"),
        ('{"type":"attach"}', "invalid_token"),
        (f'{{"type":"attach","token":"dpt_{"0" * 64}"}}', "unauthenticated"),
        ("[", "attach_frame_invalid"),
        (b"bytes", "binary_client_frames_not_supported"),
    ],
)
def test_a_bad_first_frame_closes_the_socket(api, shared_sandbox, first_frame, code):
    with Socket(api, make_command(shared_sandbox, "true"), **ANONYMOUS) as socket:
        socket.connection.send(first_frame)
        assert socket.receive()["code"] == code
        assert socket.receive() == {"type": "closed", "reason": "error"}


def test_sockets_without_a_token_are_few_and_brief(api, shared_sandbox):
    command = make_command(shared_sandbox, "true")
    with ExitStack() as stack:
        sockets = [stack.enter_context(Socket(api, command, **ANONYMOUS)) for _ in range(65)]
        codes = [socket.receive()["code"] for socket in sockets]
    assert codes == ["attach_deadline_exceeded"] * 64 + ["too_many_unauthenticated_sockets"]
    nested_refusal(api.get(command["attach"]["url"]), 400, "invalid_request")


def test_a_socket_resumes_where_it_closed(api, shared_sandbox):
    command = make_command(shared_sandbox, "cat", stdin=True)
    with Socket(api, command) as socket:
        socket.write(b"one\n")
        event_id = socket.until("stdout")["event_id"]
        socket.send("close")
        assert socket.until("closed")["reason"] == "client_closed"
    headers = {**token_header(command), "Last-Event-ID": str(event_id)}
    with Socket(api, command, additional_headers=headers) as socket:
        socket.write(b"two\n")
        socket.send("close_stdin")
        socket.until("process_exited")
        assert socket.output == b"two\n"


def test_a_terminal_has_its_size_and_follows_a_resize(api, shared_sandbox):
    body = {"size": {"cols": 120, "rows": 40}}
    session = api.post(f"{shared_sandbox.path}/terminal-sessions", body).expect(201)
    assert conforms(session, "Session")["id"].startswith("term_")
    assert (session["scopes"], session["attach"]["events_url"]) == (["terminal:connect"], None)
    with Socket(api, session) as socket:
        socket.write(b"stty size\n")
        socket.until_output(b"40 120")
        socket.send("resize", cols=0, rows=30)
        assert socket.until("error")["code"] == "invalid_resize"
        socket.send("resize", cols=90, rows=30)
        socket.write(b"stty size; seq 1 50000; exit 4\n")
        assert socket.until("process_exited")["exit_code"] == 4
        assert b"30 90" in socket.output
        assert socket.output.endswith(b"\n50000\r\n")


def test_a_pty_does_not_start_over_sse(api, shared_sandbox):
    command = make_command(shared_sandbox, "tty", pty={"cols": 80, "rows": 24})
    answer = api.get(command["attach"]["events_url"], headers=token_header(command))
    nested_refusal(answer, 400, "invalid_request")
    with Socket(api, command) as socket:
        socket.until_output(b"/dev/pts/")


def test_sessions_are_listed_and_follow_their_process(api, sandbox):
    path = f"{sandbox.path}/sessions"
    body = {"command": ["echo", "hi"]}
    made = [
        api.post(f"{sandbox.path}/{kind}-sessions", body).expect(201)
        for kind in ["process", "terminal", "process"]
    ]
    ids = [session["id"] for session in made]

    def listed(**query):
        return [[item["id"] for item in page] for page in pages(api, path, **query)]

    assert listed(limit=2) == [[ids[2], ids[1]], [ids[0]]]
    assert listed(kind="process", limit=1) == [[ids[2]], [ids[0]]]
    refusal(api.get(f"{path}?kind=other"), 400, "invalid_request")
    assert api.get(f"{path}/{ids[0]}").expect(200) == {**made[0], "attach": None}
    assert made[0]["state"] == "pending"
    assert output_of(follow(api, made[0])) == b"hi\n"
    wait_until(lambda: api.get(f"{path}/{ids[0]}").json["state"] == "closed", "it to close")


def test_revoking_disconnects_the_client_for_good(api, shared_sandbox, sandbox):
    key = new_key()
    command = make_command(sandbox, "sleep 600", key)
    session_path = f"/sessions/{command['session_id']}"
    with follow(api, command) as stream:
        stream.until("process_started")
        refusal(api.delete(shared_sandbox.path + session_path), 404, "not_found")
        assert api.get(sandbox.path + session_path).json["state"] == "open"
        assert api.delete(sandbox.path + session_path).expect(200)["state"] == "revoked"
        assert list(stream)[-1].data == {"type": "closed", "reason": "revoked"}
    answer = api.get(command["attach"]["events_url"], headers=token_header(command))
    nested_refusal(answer, 401, "unauthorized")
    replay = api.post(
        f"{sandbox.path}/commands", {"command": ["sh", "-c", "sleep 600"]}, headers=key
    )
    assert refusal(replay, 409, "conflict") == {"reason": "session_ended"}
