"""What the tests of suspends, snapshots and idle policies share."""

from harness import Sandbox, wait_until
from native import conforms

# Its count is nowhere but in its memory.
COUNTER = """
import socket
server = socket.socket(socket.AF_UNIX)
server.bind("/tmp/counter")
server.listen()
count = 0
while True:
    count += 1
    with server.accept()[0] as client:
        client.sendall(b"%d" % count)
"""


def start_counter(sandbox):
    script = 'setsid python3 -S -c "$0" >&- 2>&- & until [ -S /tmp/counter ]; do sleep 0.1; done'
    assert sandbox.exec(["sh", "-c", script, COUNTER]).exit_code == 0


def count(sandbox):
    return int(sandbox.sh("socat -u UNIX-CONNECT:/tmp/counter,retry=50,interval=0.1 -"))


def operate(sandbox, suffix, body=None):
    return conforms(sandbox.api.finish(sandbox.api.post(sandbox.path + suffix, body)), "Operation")


def succeed(sandbox, suffix, body=None):
    """The result of an operation that must succeed."""
    operation = operate(sandbox, suffix, body)
    assert operation["state"] == "succeeded", operation
    return operation["result"]


def failure(sandbox, suffix, body=None):
    """The code and message of an operation that must fail."""
    operation = operate(sandbox, suffix, body)
    assert operation["state"] == "failed", operation
    return operation["terminal_error_code"], operation["terminal_error"]["message"]


def fork(sandbox, number):
    results = succeed(sandbox, ":fork", {"count": number})["results"]
    return [Sandbox(sandbox.api, child["sandbox_id"]) for child in results]


def wait_for_state(sandbox, state):
    wait_until(lambda: sandbox.info()["state"] == state, f"{sandbox.id} to be {state}")


def wait_until_durable(sandbox):
    wait_until(lambda: sandbox.info()["durable"], "the upload", timeout=280, interval=0.2)


def events_of(sandbox):
    events = sandbox.api.get("/v1/events?limit=1000&order=desc").expect(200)["data"]
    own = sorted((e["id"], e["type"]) for e in events if e["sandbox_id"] == sandbox.id)
    return [kind.removeprefix("sandbox.") for _, kind in own]
