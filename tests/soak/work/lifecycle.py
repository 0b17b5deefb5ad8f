"""Sandboxes' lives. A note in /dev/shm shows that memory was kept, and one in /tmp, the disk."""

from harness import wait_until

from ..client import RETRY_SECONDS
from ..turn import Turn, path_of

NOTES = ("/dev/shm/note", "/tmp/note")


def _leave_notes(turn: Turn, sandbox: str) -> bytes:
    note = turn.some_bytes(100_000)
    for path in NOTES:
        turn.write(sandbox, path, note)
    return note


def _check_notes(turn: Turn, sandbox: str, note: bytes) -> None:
    for path in NOTES:
        assert turn.read(sandbox, path) == note, f"{path} of {sandbox} has changed"


def create_and_list(turn: Turn) -> None:
    """A create that was sent twice makes one sandbox."""
    sandbox = turn.create(env={"WORD": turn.name}, metadata={"turn": turn.name})
    listed = turn.client.get(f"/v1/sandboxes?metadata.turn={turn.name}")["data"]
    assert [each["id"] for each in listed] == [sandbox]
    assert turn.sh(sandbox, "printf $WORD") == turn.name
    turn.operate(sandbox, "", {"metadata": {"changed": turn.name}}, method="PATCH")
    assert turn.client.get(path_of(sandbox))["metadata"] == {"changed": turn.name}


def _sleep_and_wake(turn: Turn, action: str, state: str) -> None:
    sandbox = turn.create()
    note = _leave_notes(turn, sandbox)
    turn.operate(sandbox, action)
    assert turn.state(sandbox) == state
    if state == "suspended" and turn.chance.random() < 0.5:
        turn.client.wait_for(path_of(sandbox), lambda info: info["durable"])
    if turn.chance.random() < 0.8:
        turn.operate(sandbox, ":wake")
        _check_notes(turn, sandbox, note)


def pause(turn: Turn) -> None:
    _sleep_and_wake(turn, ":pause", "paused")


def suspend(turn: Turn) -> None:
    _sleep_and_wake(turn, ":suspend", "suspended")


def fork(turn: Turn) -> None:
    parent = turn.create()
    note = _leave_notes(turn, parent)
    results = turn.operate(parent, ":fork", {"count": 2})["results"]
    children = [turn.adopt(each["sandbox_id"]) for each in results if "sandbox_id" in each]
    assert len(children) == 2, results
    _leave_notes(turn, parent)
    for child in children:
        _check_notes(turn, child, note)


def snapshot(turn: Turn) -> None:
    source = turn.create()
    note = _leave_notes(turn, source)
    taken = turn.operate(source, "/snapshots", {"name": turn.name})["snapshot_id"]
    turn.cleanup.callback(turn.client.remove, f"/v1/snapshots/{taken}")
    _leave_notes(turn, source)
    if turn.chance.random() < 0.5:
        turn.operate(source, ":rollback", {"snapshot_name": turn.name})
        _check_notes(turn, source, note)
    else:
        turn.delete(source)
        _check_notes(turn, turn.create(template=turn.name), note)


def expire(turn: Turn) -> None:
    path = path_of(turn.create(idle_timeout="2s"))
    wait_until(
        lambda: turn.client.request("GET", path).status == 404,
        f"{path} to expire",
        interval=RETRY_SECONDS,
    )


def delete_at_once(turn: Turn) -> None:
    """While it is being made, or being saved."""
    accepted = turn.client.once("POST", "/v1/sandboxes", {"template": "base"}, Prefer="wait=0")
    sandbox = turn.adopt(accepted.expect(202)["sandbox_id"])
    action = turn.chance.choice([":pause", ":suspend", ":checkpoint"])
    answer = turn.client.once("POST", path_of(sandbox) + action, Prefer="wait=0")
    turn.starts_vm()
    answer.expect(202)
