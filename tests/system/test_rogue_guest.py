"""A guest that breaks the protocol of its channel costs only its own sandbox."""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import IncompleteRead

import pytest

import harness.cluster
from harness import BUILD, SANITIZED, Cluster, reset_peak_kib, resident_kib, wait_until
from harness.api import WAIT
from harness.messages import encode
from leaks import await_no_more_than, holdings
from native import conforms
from rogue import (
    ANSWERS_PINGS,
    CLOSE,
    CREDIT,
    FOR_EVER,
    HELLO,
    OPEN,
    PART,
    PART_MAX,
    RESET,
    close,
    frame,
    header,
    obliges,
    on,
    part,
    program,
    raw_part,
    reply,
    take_over,
)

pytestmark = pytest.mark.skipif(
    "WARREN_FIRECRACKER" in os.environ, reason="the rogue knows only QEMU's channel"
)
slow = pytest.mark.slow

SILENCE_SECONDS = 12
GROWTH_KIB_MAX = 48 * 1024
LOG_LINES_MAX = 200  # an exec whose link keeps breaking attaches twice a second, for a minute
DAEMONS = ("worker-1", "gateway")
LARGEST = 2**64 - 1
GARBAGE = random.Random(0).randbytes(64 * 1024)
NAMED = part("PROCESS", id="p", pid=2)
ENDLESS_CREDIT = frame(CREDIT, encode("stream_credit", {"bytes": LARGEST}))


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A cluster, and an honest sandbox in it."""
    flags = ["--guest-silence", f"{SILENCE_SECONDS}s"]
    cluster = Cluster(tmp_path_factory.mktemp("rogues"), *flags, pool=0)
    with cluster, cluster.api.create() as neighbour:
        neighbour.sh("true")
        yield cluster, neighbour
    shutil.rmtree(cluster.data_dir / "workers")
    shutil.rmtree(cluster.data_dir / "blobs")


@pytest.fixture
def rogue_of(town):
    """rogue_of(script) gives a sandbox, and then checks that nobody else has paid for it."""
    cluster, neighbour = town

    @contextmanager
    def run(script):
        held = holdings(cluster)
        sizes = {name: reset_peak_kib(cluster.pid(name)) for name in DAEMONS}
        lines = {name: cluster.log(name).count("\n") for name in DAEMONS}
        with cluster.api.create() as sandbox:
            take_over(sandbox, script)
            yield sandbox
            assert neighbour.sh("echo well") == "well\n"
        cluster.check()
        await_no_more_than(cluster, held)
        for name in DAEMONS:
            growth = resident_kib(cluster.pid(name), "VmHWM") - sizes[name]
            assert SANITIZED or growth < GROWTH_KIB_MAX, name
            assert cluster.log(name).count("\n") - lines[name] < LOG_LINES_MAX, name

    return run


def run_true(sandbox):
    return sandbox.api.post(f"{sandbox.path}/exec", {"command": ["true"]})


def stat(sandbox):
    return sandbox.api.post(f"{sandbox.path}/files:stat", {"path": "/"})


def failure_of(sandbox):
    wait_until(lambda: sandbox.info()["state"] == "failed", "the sandbox to fail")
    return sandbox.info()["failure_message"]


def flood_of(one_frame):
    """As the arguments of a rule."""
    return one_frame * (32 * 1024 // len(one_frame) + 1), FOR_EVER


# What the guest writes, how often, and why the sandbox then fails.
NO_FRAME, UNASKED = "bytes that are no frame", "that nobody asked for"
BREACHES = {
    "garbage": (GARBAGE, FOR_EVER, NO_FRAME),
    "zeros": (bytes(4096), 1, NO_FRAME),
    "a length of 4 GiB": (header(PART, 2**32 - 1), 1, NO_FRAME),
    "a length that is too short": (header(PART, 4) + bytes(64), 1, NO_FRAME),
    "a length that is too long": (header(PART, PART_MAX), 1, "stopped answering"),
    "another session": (frame(HELLO).replace(b"SESSION>", b"12345678"), 1, NO_FRAME),
    "a close that is no message": (frame(CLOSE, GARBAGE[:99]), 1, "broke the protocol"),
    "a credit that is no message": (frame(CREDIT, b"\xdf\xff\xff\xff\xff"), 1, "the protocol"),
    "silence": (b"", FOR_EVER, 1, "stopped answering"),
    "a flood of pongs": (*flood_of(frame(HELLO)), UNASKED),
    "a flood of unknown frames": (*flood_of(frame(200, bytes(60000))), UNASKED),
    "a flood of new streams": (*flood_of(frame(OPEN, stream=999)), UNASKED),
    "a flood on no stream": (*flood_of(frame(PART, bytes(999), 2, stream=999)), UNASKED),
    "a flood of credit": (*flood_of(ENDLESS_CREDIT), UNASKED),
}
QUICK = ["garbage", "a flood on no stream"]


@pytest.mark.parametrize(
    "breach", [pytest.param(name, marks=[] if name in QUICK else slow) for name in BREACHES]
)
def test_a_breach_fails_the_sandbox_and_its_caller_is_told_why(rogue_of, breach):
    *rule, cause = BREACHES[breach]
    with rogue_of(ANSWERS_PINGS + on("ATTACH", *rule)) as sandbox:
        assert cause in run_true(sandbox).expect(409)["message"]
        assert cause in failure_of(sandbox)


@slow
def test_output_beyond_its_credit_is_not_kept_for_a_client_that_does_not_read(rogue_of):
    script = on("ATTACH", NAMED) + on("ATTACH", raw_part("STDOUT", GARBAGE), FOR_EVER)
    with rogue_of(ANSWERS_PINGS + script) as sandbox, sandbox.command(["true"]):
        assert "more than its credit" in failure_of(sandbox)


@slow
def test_a_guest_that_grants_credit_and_pongs_but_never_reads(rogue_of):
    script = on("WRITE_FILE", ENDLESS_CREDIT) + on("WRITE_FILE", frame(HELLO), FOR_EVER, pause=1)
    with rogue_of(ANSWERS_PINGS + script) as sandbox, ThreadPoolExecutor(1) as thread:
        path = f"{sandbox.path}/files/content?path=/big"
        upload = thread.submit(sandbox.api.request, "PUT", path, data=[GARBAGE] * 4096)
        assert "stopped reading" in failure_of(sandbox)
        assert isinstance(upload.exception(), OSError) or upload.result().status >= 400


def test_wrong_answers_are_errors_of_their_requests_alone(rogue_of):
    script = [
        on("ATTACH", raw_part("STDOUT", b"whose?")),
        on("STAT_FILE", raw_part("REPLY", b"\xdd\xff\xff\xff\xff") + close()),
        on("MAKE_FOLDER", close()),
        on("GET_STATS", raw_part("REPLY", GARBAGE) + close()),
        on("LIST_PROCESSES", raw_part("PROCESS", GARBAGE)),
        on("PACK", close()),
        # Only the host may say these things.
        on("REMOVE_FILE", close("NO_SANDBOX", message="it is gone")),
        on("MOVE_FILE", close("UNAUTHORIZED", message="your key is wrong")),
        on("SIGNAL", close("NOT_RUNNING", message="it sleeps", detail="suspended")),
        on("READ_FILE", part("SPAN", size=1, length=LARGEST)),
    ]
    requests = [
        ("POST", "exec", {"command": ["true"]}),
        ("POST", "files:stat", {"path": "/"}),
        ("POST", "files:mkdir", {"path": "/a"}),
        ("GET", "stats", None),
        ("GET", "processes", None),
        ("GET", "files/archive?path=/a", None),
        ("POST", "files:remove", {"path": "/a"}),
        ("POST", "files:rename", {"old_path": "/a", "new_path": "/b"}),
        ("POST", "processes/p:kill", None),
        ("GET", "files/content?path=/a", None),
    ]
    with rogue_of(ANSWERS_PINGS + b"".join(script)) as sandbox:
        answers = {
            path: sandbox.api.request(method, f"{sandbox.path}/{path}", body).status
            for method, path, body in requests
        }
        assert answers == dict.fromkeys(answers, 502)
        assert sandbox.info()["state"] == "running"


@slow
def test_answers_with_impossible_values_still_make_sound_json(rogue_of):
    numbers = dict.fromkeys(["type", "size", "mode", "modified_at", "uid", "link_count"], LARGEST)
    entry = {"path": '/\x01"', **numbers}
    ending = dict.fromkeys(["status", "exit_code", "signal", "ended_at"], LARGEST)
    process = {"id": "\n", "pid": LARGEST, "started_at": LARGEST, "exit": ending}
    script = [
        on("STAT_FILE", reply("STAT_FILE", **entry) + close()),
        on("LIST_FILES", part("ENTRY", **entry) + part("ENTRY") + close()),
        on("ATTACH", part("PROCESS", **process) + part("EXIT", **ending)),
        on("LIST_PROCESSES", part("PROCESS", **process) + part("PROCESS") + close()),
        on("GET_STATS", reply("GET_STATS", memory_used=LARGEST, cpu_used_us=LARGEST) + close()),
        on("REMOVE_FILE", close(code=LARGEST, message="\x1b[2J\r\nx: y")),
    ]
    with rogue_of(ANSWERS_PINGS + b"".join(script)) as sandbox:
        api, path = sandbox.api, sandbox.path
        assert stat(sandbox).expect(200)["entry"]["path"] == entry["path"]
        assert len(api.post(f"{path}/files:list", {"path": "/"}).expect(200)["entries"]) == 2
        assert "exit_code" in run_true(sandbox).expect(200)
        assert len(api.get(f"{path}/processes").expect(200)["data"]) == 2
        assert api.get(f"{path}/stats").expect(200)["memory_current"] > 0
        conforms(api.post(f"{path}/files:remove", {"path": "/a"}).expect(500), "Error")


@slow
def test_a_download_has_the_length_that_was_announced_or_is_cut_off(rogue_of):
    def says(length):
        data = raw_part("DATA", b"fourHTTP/1.1 200 OK\r\n\r\n")
        return ANSWERS_PINGS + on(
            "READ_FILE", part("SPAN", size=99, length=length) + data + close()
        )

    with rogue_of(says(4)) as sandbox, sandbox.api.connect() as client:
        client.sendall(
            f"GET {sandbox.path}/files/content?path=/a HTTP/1.1\r\nHost: a\r\n"
            f"Authorization: Bearer {sandbox.api.key}\r\nConnection: close\r\n\r\n".encode()
        )
        assert client.makefile("rb").read().endswith(b"\r\n\r\nfour")
    with rogue_of(says(99)) as sandbox, pytest.raises((IncompleteRead, ConnectionError)):
        sandbox.api.get(f"{sandbox.path}/files/content?path=/a")


@slow
def test_an_endless_list_is_cut_off(rogue_of):
    entries = part("ENTRY", path="/" + "x" * 999) * 32
    with rogue_of(ANSWERS_PINGS + on("LIST_FILES", entries, FOR_EVER, pause=0.01)) as sandbox:
        assert sandbox.api.post(f"{sandbox.path}/files:list", {"path": "/"}).status >= 400
        assert "broke the protocol" in failure_of(sandbox)


@slow
def test_a_guest_that_answers_only_pings_keeps_no_caller_for_ever(rogue_of, monkeypatch):
    monkeypatch.setattr("harness.api.DEADLINE_SECONDS", 20 * SILENCE_SECONDS)
    with rogue_of(ANSWERS_PINGS) as sandbox, ThreadPoolExecutor(2) as threads:
        for answer in threads.map(lambda ask: ask(sandbox), [run_true, stat]):
            assert "has not answered" in answer.expect(502)["message"]


@slow
def test_a_guest_that_keeps_losing_its_session(rogue_of):
    with rogue_of(ANSWERS_PINGS + on("ATTACH", frame(RESET))) as sandbox:
        assert "link to the sandbox was lost" in run_true(sandbox).expect(503)["message"]


# ---- In the worker's own calls ----

IN_A_CALL = {
    "garbage": (GARBAGE, FOR_EVER, NO_FRAME),
    "silence": (b"", FOR_EVER, 1, "stopped answering"),
    "a flood": (*flood_of(frame(HELLO)), UNASKED),
    "a flood of parts": (*flood_of(raw_part("DATA", bytes(999))), "broke the protocol"),
    "a refusal": (close("INTERNAL", message="I will not"), "I will not"),
    "a refusal that feigns a lost link": (close("DISCONNECTED", message="not I"), "not I"),
}


@slow
@pytest.mark.parametrize("breach", IN_A_CALL)
def test_a_breach_during_a_suspend(rogue_of, breach):
    *rule, cause = IN_A_CALL[breach]
    with rogue_of(ANSWERS_PINGS + on("FREEZE", *rule) + obliges("SET_CLOCK")) as sandbox:
        assert cause in sandbox.act("suspend")["terminal_error"]["message"]
        if "refusal" in breach:
            assert sandbox.info()["state"] == "running"
        else:
            assert cause in failure_of(sandbox)


@slow
@pytest.mark.parametrize("breach", IN_A_CALL)
def test_a_breach_at_the_bind_of_a_wake_or_a_create(rogue_of, breach):
    *rule, cause = IN_A_CALL[breach]
    with rogue_of(ANSWERS_PINGS + obliges("FREEZE") + on("BIND", *rule)) as sandbox:
        api = sandbox.api
        assert sandbox.act("suspend")["state"] == "succeeded"
        assert cause in sandbox.act("wake")["terminal_error"]["message"]
        assert sandbox.info()["state"] == "suspended"
        fork = api.finish(api.post(f"{sandbox.path}:fork", {"count": 1}, headers=WAIT))
        assert cause in fork["terminal_error"]["message"]


@slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "script, cause",
    [
        (ANSWERS_PINGS + on("WARM_UP", GARBAGE), NO_FRAME),
        (on(HELLO, GARBAGE, FOR_EVER), NO_FRAME),
        (on(HELLO, *flood_of(frame(200, bytes(999)))), UNASKED),
        (on(HELLO, frame(200), FOR_EVER, pause=1), "stopped answering"),
    ],
    ids=["garbage", "garbage for a greeting", "a flood for a greeting", "all but a greeting"],
)
def test_a_breach_at_boot_is_the_hosts_problem(make_cluster, tmp_path, monkeypatch, script, cause):
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, tmp_path / folder)
    (tmp_path / "share").symlink_to(BUILD / "share")
    (tmp_path / "bin/warren-guest").write_bytes(program(script))
    monkeypatch.setattr(harness.cluster, "BIN", tmp_path / "bin")
    cluster = make_cluster(start=False)
    cluster.launch()
    wait_until(lambda: "did not boot" in cluster.log("up"), "the boot to fail", timeout=400)
    assert cause in cluster.log("up")
