"""A running sandbox and its output, while each daemon dies in turn."""

import hashlib
from contextlib import suppress
from http.client import HTTPException

from harness import wait_until

LINES_PER_ROUND = 60_000
VICTIMS = ["gateway-1", "broker-1", "host-1", "redis", "host-1", "gateway-1"]

# Each round waits for its cue, so that output is under way at every kill.
WRITER = f"""
for round in $(seq 0 {len(VICTIMS) - 1}); do
    until [ -e /tmp/cue-$round ]; do sleep 0.1; done
    seq $((round * {LINES_PER_ROUND} + 1)) $(((round + 1) * {LINES_PER_ROUND}))
done
exit 3
"""


class Reader:
    """Follows a session as a client would, coming back with Last-Event-ID after a drop."""

    def __init__(self, api, attach):
        self.api = api
        self.attach = attach
        self.headers = {"Authorization": f"Bearer {attach['token']}"}
        self.stream = None
        self.output = bytearray()
        self.exit = None

    def reconnect(self):
        with suppress(OSError, AssertionError):
            return self.api.events(self.attach["events_url"], headers=self.headers)

    def step(self):
        self.stream = self.stream or wait_until(self.reconnect, "the session to take us back")
        try:
            event = next(self.stream)
        except (StopIteration, HTTPException, OSError, AssertionError):
            self.stream.close()
            self.stream = None
            return
        assert event.type != "resync_required"
        if event.type == "stdout":
            self.output += event.output
            self.headers["Last-Event-ID"] = event.id
        elif event.type == "process_exited":
            self.exit = event.data


def test_output_is_exact_across_the_restart_of_every_daemon(make_fleet):
    fleet = make_fleet()
    fleet.start_all()
    sandbox = fleet.api.create()
    vmms = fleet.vmms()
    session = fleet.api.post(f"{sandbox.path}/commands", {"command": ["sh", "-c", WRITER]})
    reader = Reader(fleet.api, session.expect(201)["attach"])

    for round_number, victim in enumerate(VICTIMS):
        cue = {"command": ["touch", f"/tmp/cue-{round_number}"]}
        wait_until(lambda cue=cue: fleet.api.post(f"{sandbox.path}/exec", cue).status == 200)
        while reader.output.count(b"\n") <= round_number * LINES_PER_ROUND:
            reader.step()
        fleet.restart(victim)
        fleet.wait_until_serving()
    while reader.exit is None:
        reader.step()

    expected = "".join(f"{n + 1}\n" for n in range(len(VICTIMS) * LINES_PER_ROUND)).encode()
    assert len(reader.output) == len(expected)
    assert hashlib.sha256(reader.output).digest() == hashlib.sha256(expected).digest()
    assert (reader.exit["exit_code"], reader.exit["output_truncated"]) == (3, False)
    assert fleet.vmms() == vmms
    assert sandbox.info()["state"] == "running"
