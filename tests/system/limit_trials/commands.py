"""Commands, their output and their sessions."""

import base64

import pytest
from websockets.exceptions import ConnectionClosed

from harness import output_of, wait_until
from native import Socket, follow, make_command

from .rig import padded
from .table import KIB, MIB, SETTING, assert_refusal, edge, elsewhere, split, tried, untried

PROCESS = "workers/guest/process/process.c"
SESSIONS = "api-gateway/sessions/store"


def echoed(rig, arguments):
    answer = rig.api.post(f"{rig.box.path}/exec", {"command": ["echo", *arguments]})
    if answer.status == 200:
        assert base64.b64decode(answer.json["stdout_base64"]).decode().split() == arguments
    return answer


@edge("Arguments", "ARGV_COUNT_MAX", 400)
def argument_count(rig, count):
    return echoed(rig, ["a"] * (count - 1))


@edge("Arguments in all; Linux allows 128 KiB for one", "ARGV_TOTAL_MAX", 400, far=50)
def arguments_total(rig, size):
    return echoed(rig, ["a" * each for each in split(size - len("echo"), 100 * KIB)])


@edge(
    "The body of an `exec`, with `stdin_base64`",
    "api-gateway/native/exec.c:EXEC_BODY_MAX",
    413,
    slow=True,
    far=5,
)
def exec_body(rig, size):
    body = {"command": ["wc", "-c"], "stdin_base64": base64.b64encode(bytes(17 * MIB)).decode()}
    answer = rig.api.post(f"{rig.box.path}/exec", data=padded(body, size))
    assert answer.status != 200 or int(base64.b64decode(answer.json["stdout_base64"])) == 17 * MIB
    return answer


@tried("Each of stdout and stderr, in an `exec`'s or a cell's answer", SETTING, slow=True)
def exec_output(rig, limit):
    for size in (limit, limit + 1, 10 * limit):
        result = rig.box.exec(["head", "-c", str(size), "/dev/zero"])
        assert result.stdout == bytes(limit)
        assert result.json.get("stdout_dropped_bytes", 0) == size - limit


def start_unwatched(box, *command):
    with box.command(command) as stream:
        return stream.until("process_started")[-1].data["process_id"]


@tried("Running commands in a sandbox", "PROCESSES_PER_SANDBOX_MAX", slow=True)
def running_commands(rig, limit):
    box = rig.cleanup.enter_context(rig.api.create(resources={"memory_mib": 1024}))
    processes = [start_unwatched(box, "sleep", "3600") for _ in range(limit)]
    assert_refusal(rig.api.post(f"{box.path}/exec", {"command": ["true"]}), 429, limit)
    rig.api.post(f"{box.path}/processes/{processes[0]}:kill").expect(200)
    wait_until(lambda: rig.api.post(f"{box.path}/exec", {"command": ["true"]}).status == 200)


def replayed(box, size):
    """What a late reader gets of that much output, and whether it is told of a gap."""
    process = box.exec(["head", "-c", str(size), "/dev/zero"]).json["process_id"]
    return replay(box, process)


def replay(box, process):
    with box.api.events(f"{box.path}/processes/{process}/events") as stream:
        events = stream.until("process_exited")
    return len(output_of(events)), any(event.type == "resync_required" for event in events)


@tried(
    "Output that a guest keeps of a command",
    "workers/guest/process/journal.h:JOURNAL_HISTORY",
    slow=True,
)
def journal(rig, limit):
    within = limit * 9 // 10  # each piece has an overhead
    assert replayed(rig.own_box, within) == (within, False)
    kept, has_gap = replayed(rig.own_box, 5 * limit)
    assert has_gap and within < kept <= limit


@tried(
    "Output that it keeps of all, or 1/16 of its memory if less",
    "workers/guest/sandbox/workload.c:JOURNAL_BUDGET_MAX",
    slow=True,
)
def journals(rig, limit):
    budget, size = min(limit, 512 * MIB // 16), 6 * MIB
    command = ["head", "-c", str(size), "/dev/zero"]
    processes = [rig.own_box.exec(command).json["process_id"] for _ in range(2 * budget // size)]
    replays = [replay(rig.own_box, process) for process in reversed(processes)]
    assert replays[0] == (size, False)
    assert replays[-1][1]
    assert sum(kept for kept, _ in replays) <= budget


@tried("How long a command waits for a reader that has dropped", f"{PROCESS}:HOLD_GRACE_MS", True)
def grace(rig, limit):
    script = f"a=$(date +%s%3N); head -c {20 * MIB} /dev/zero; echo $(($(date +%s%3N) - a)) > took"
    start_unwatched(rig.own_box, "sh", "-c", script)
    took = wait_until(lambda: rig.own_box.exec(["cat", "took"]).stdout, interval=0.5)
    assert int(took) > limit * 0.9


@tried("How long output is kept after a command's end", f"{PROCESS}:JOURNAL_RETENTION_MS", True)
def journal_retention(rig, limit):
    process = rig.own_box.exec(["echo", "kept"]).json["process_id"]
    assert replay(rig.own_box, process) == (len("kept\n"), False)
    rig.own_box.exec(["sleep", str(limit // 1000)])
    wait_until(lambda: replay(rig.own_box, process) == (0, True), interval=1)


@tried("Ended commands that a guest remembers", f"{PROCESS}:RECORDS_MAX", slow=True)
def records(rig, limit):
    box = rig.own_box
    first = f"{box.path}/processes/{box.exec(['true']).json['process_id']}"
    for _ in range(limit - 1):
        box.exec(["true"])
    rig.api.get(first).expect(200)
    box.exec(["true"])
    rig.api.get(first).expect(404)


untried("How long it remembers one", f"{PROCESS}:RECORD_RETENTION_MS", "it would take 15 minutes")
untried(
    "Older commands that a repeat cannot start again",
    f"{PROCESS}:SPENT_IDS_MAX",
    "so many commands take a quarter of an hour under emulation",
)


@tried(
    "Open files of a process, which it may raise to 1,048,576",
    "workers/guest/boot/tuning.c:OPEN_FILES_SOFT",
    slow=True,
)
def open_files(rig, limit):
    script = "import os\ntry:\n while 1: n = os.dup(0)\nexcept OSError as e: print(n, e.errno)"
    assert rig.box.exec(["python3", "-c", script]).stdout.split() == [b"%d" % (limit - 1), b"24"]


@tried("A WebSocket's message", "api-gateway/sessions/attachment.c:CLIENT_FRAME_MAX")
def frame(rig, limit):
    with Socket(rig.api, make_command(rig.box, "read line", stdin=True)) as socket:
        socket.until("process_started")
        socket.connection.send(padded({"type": "heartbeat", "seq": 1}, limit).decode())
        socket.until("control_accepted")
        with rig.refusing(), pytest.raises(ConnectionClosed) as closed:
            socket.connection.send(" " * (limit + 1))
            socket.receive()
        assert closed.value.rcvd.code == 1009


@tried("A sandbox's sessions", f"{SESSIONS}.c:SESSIONS_PER_SANDBOX_MAX", slow=True)
def sessions(rig, limit):
    """All but the first and the last are written straight into Redis's index."""
    box = rig.own_box
    make_command(box, "true")
    [index] = rig.cluster.redis("KEYS", f"warren:*sessions*{box.id}*").decode().split()
    fill = "for n = 1, ARGV[1] do redis.call('ZADD', KEYS[1], 0, 'f' .. n) end"
    rig.cluster.redis("EVAL", fill, "1", index, str(limit - 1))  # a create prunes one
    last = make_command(box, "echo last")
    assert_refusal(rig.api.post(f"{box.path}/commands", {"command": ["true"]}), 429, limit)
    assert output_of(follow(rig.api, last)) == b"last\n"


untried("A session's life", f"{SESSIONS}.h:SESSION_LIFETIME_MS", "it would take a day")
elsewhere(
    "An attach token's life after its last use",
    f"{SESSIONS}.h:TOKEN_LIFETIME_MS",
    "system/test_gateway_limits.py::test_an_expired_token_opens_nothing_and_a_repeat_gives_a_new_one",
)
