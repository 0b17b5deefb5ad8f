"""Commands: their input, output and ends."""

import base64
import json

from websockets.sync.client import ClientConnection, connect

from harness import Api, output_of
from harness.waiting import DEADLINE_SECONDS

from ..client import Interrupted
from ..kills import BROKER, GATEWAY, REDIS, WORKER
from ..turn import Turn, bearer, encoded, path_of

PATH_OF_A_SOCKET = (GATEWAY, WORKER, BROKER, REDIS)


def exec_with_input(turn: Turn) -> None:
    data = turn.some_bytes(500_000)
    code = turn.chance.randrange(100)
    script = f"cat; printf %s $WORD >&2; exit {code}"
    result = turn.exec(
        turn.some_sandbox(), script, stdin_base64=encoded(data), env={"WORD": turn.name}
    )
    assert (result["status"], result["exit_code"]) == ("exited", code), result["status"]
    assert base64.b64decode(result["stdout_base64"]) == data
    assert base64.b64decode(result["stderr_base64"]).decode() == turn.name


def stream_output(turn: Turn) -> None:
    """It runs once, and each byte arrives once, whoever breaks the stream."""
    sandbox = turn.some_sandbox()
    runs = f"{turn.folder(sandbox)}/runs"
    lines = turn.chance.randrange(1, 20_000)
    script = f"echo ran >> {runs}; for round in 1 2 3; do seq {lines}; sleep 0.3; done"
    session = turn.session(sandbox, "commands", {"command": ["sh", "-c", script]})
    events = turn.client.follow(
        session["attach"]["events_url"],
        "process_exited",
        bearer(session),
        hang_up_after=turn.chance.randrange(6),
    )
    assert events[-1].data["exit_code"] == 0, events[-1]
    assert output_of(events).decode() == 3 * "".join(f"{n + 1}\n" for n in range(lines))
    assert turn.read(sandbox, runs) == b"ran\n"


def attach(api: Api, session_id: str, headers: dict[str, str]) -> ClientConnection:
    url = f"{api.url.replace('http', 'ws', 1)}/v1/sessions/{session_id}/attach"
    return connect(
        url,
        additional_headers=headers,
        max_size=None,
        open_timeout=DEADLINE_SECONDS,
        ping_interval=None,
    )


def talk_over_websocket(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    data = turn.some_bytes(50_000)
    # Input that was under way at a kill may or may not have arrived, so each attempt has a process.
    body = {"command": ["cat"], "stdin": True, "timeout": "60s"}

    def talk() -> bytes:
        session = turn.session(sandbox, "process-sessions", body)
        output = b""
        with attach(turn.client.api, session["id"], bearer(session)) as socket:
            socket.send(json.dumps({"type": "input", "seq": 1, "data_base64": encoded(data)}))
            socket.send(json.dumps({"type": "close_stdin", "seq": 2}))
            while (frame := json.loads(socket.recv(DEADLINE_SECONDS)))["type"] != "process_exited":
                if frame["type"] == "error":
                    raise Interrupted(frame, PATH_OF_A_SOCKET)
                if frame["type"] == "stdout":
                    output += base64.b64decode(frame["data_base64"])
        assert frame["exit_code"] == 0, frame
        return output

    assert turn.client.persist(talk, PATH_OF_A_SOCKET) == data


def kill_process(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    session = turn.session(sandbox, "process-sessions", {"command": ["sleep", "1000"]})
    events = turn.client.follow(session["attach"]["events_url"], "process_started", bearer(session))
    process = f"{path_of(sandbox)}/processes/{events[-1].data['process_id']}"
    turn.client.request("POST", f"{process}:kill").expect(200)
    ended = turn.client.follow(f"{process}/events", "process_exited")[-1].data
    assert (ended["status"], ended["exit_code"]) == ("signaled", 137), ended
    turn.client.request("DELETE", f"{path_of(sandbox)}/sessions/{session['id']}").expect(200)
