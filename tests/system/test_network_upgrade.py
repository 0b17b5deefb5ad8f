"""What a release without networks left behind: VMs and snapshots with no NIC, and an old agent."""

import pytest

from harness.release import FIRST_RELEASE, as_released, build_release, history_has
from sleepers import count, fork, start_counter, succeed

INTERFACES = "ls /sys/class/net"


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_sandboxes_without_a_nic_are_adopted_woken_and_forked(make_fleet):
    if not history_has(FIRST_RELEASE):
        pytest.skip(f"the repository's history lacks the release {FIRST_RELEASE}")
    programs = build_release(FIRST_RELEASE)
    fleet = make_fleet()
    daemons = ["broker-1", "gateway-1", "host-1"]
    current = dict(fleet.commands)
    fleet.commands |= {name: as_released(current[name], programs) for name in daemons}
    fleet.start_all()
    running, suspended, stopped = (fleet.api.create() for _ in range(3))
    for sandbox in running, suspended:
        start_counter(sandbox)
        assert count(sandbox) == 1
    stopped.sh("echo kept > note")
    succeed(suspended, ":suspend")
    succeed(stopped, ":stop")

    for name in daemons:
        fleet.kill(name)
    fleet.commands = current
    fleet.start(*daemons)
    fleet.wait_until_serving()

    succeed(suspended, ":wake")
    succeed(stopped, ":start")
    assert stopped.sh("cat note") == "kept\n"
    for sandbox in running, suspended:
        (child,) = fork(sandbox, 1)
        assert [count(sandbox), count(child)] == [2, 2]
        assert child.sh(INTERFACES).split() == ["lo"]
    succeed(running, ":suspend")
    succeed(running, ":wake")
    assert count(running) == 3
    assert fleet.api.create().sh(INTERFACES).split() == ["eth0", "lo"]
