"""Snapshots, forks, and pauses that keep only the disk."""

import uuid

import pytest
from e2b import Sandbox, SandboxException, SandboxState

from harness import wait_until

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_a_snapshot_starts_sandboxes(sdk, create):
    sandbox = create(envs={"A": "1"})
    sandbox.files.write("/dev/shm/note", "saved")
    name = uuid.uuid4().hex
    snapshot = sandbox.create_snapshot(name=name)
    assert snapshot.snapshot_id == f"default/{name}:default"
    sandbox.files.write("/dev/shm/note", "changed")
    assert sandbox.list_snapshots().next_items() == [snapshot]

    made = create(template=snapshot.snapshot_id)
    assert sdk.delete_snapshot(snapshot.snapshot_id)
    assert not sdk.delete_snapshot(snapshot.snapshot_id)
    shown = made.commands.run("echo $A $E2B_SANDBOX_ID; cat /dev/shm/note").stdout
    assert shown == f"1 {made.sandbox_id}\nsaved"
    with pytest.raises(SandboxException, match="404"):
        sdk.create(template=snapshot.snapshot_id)


def test_forks_have_the_processes_and_tokens_of_their_own(make):
    sandbox = make()
    command = sandbox.commands.run("sleep 600", background=True, timeout=0)
    children = sandbox.fork(count=2, timeout=300)
    try:
        assert len({member._envd_access_token for member in [sandbox, *children]}) == 3
        for child in children:
            assert [process.pid for process in child.commands.list()] == [command.pid]
            assert child.commands.run("echo $E2B_SANDBOX_ID").stdout == f"{child.sandbox_id}\n"
    finally:
        for child in children:
            child.kill()
    assert command.kill()
    sandbox.pause()
    with pytest.raises(SandboxException, match="paused"):
        sandbox.fork()


def test_a_pause_without_memory_boots_afresh(make):
    sandbox = make()
    boot = sandbox.commands.run(f"echo kept > note; {BOOT_ID}").stdout
    assert sandbox.pause(keep_memory=False)
    assert sandbox.get_info().state == SandboxState.PAUSED
    sandbox.connect()
    assert sandbox.files.read("note") == "kept\n"
    assert sandbox.commands.run(BOOT_ID).stdout != boot


@pytest.mark.slow
def test_an_auto_pause_without_memory_boots_afresh(make):
    sandbox = make(lifecycle={"on_timeout": {"action": "pause", "keep_memory": False}})
    boot = sandbox.commands.run(BOOT_ID).stdout
    sandbox.set_timeout(1)
    wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED, "the auto-pause")
    assert Sandbox.connect(sandbox.sandbox_id).commands.run(BOOT_ID).stdout != boot
