"""Clients that leave in the middle. The census finds whatever that leaves behind."""

import socket
import struct
from http.client import HTTPConnection

from harness import wait_until

from ..client import CARRIERS, RETRY_SECONDS, Interrupted
from ..kills import BROKER, GATEWAY, REDIS, WORKER
from ..turn import Turn, path_of


def _leave(turn: Turn, connection: HTTPConnection | socket.socket) -> None:
    """In order, or with a reset."""
    bare = connection if isinstance(connection, socket.socket) else connection.sock
    if bare is not None and turn.chance.random() < 0.5:
        bare.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def half_a_request(turn: Turn) -> None:
    api = turn.client.api
    request = (
        f"POST /v1/sandboxes HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {api.key}\r\n"
        'Content-Length: 100\r\n\r\n{"template": "base"}'
    ).encode()

    def send_a_part() -> None:
        with api.connect() as connection:
            connection.sendall(request[: turn.chance.randrange(len(request) + 1)])
            _leave(turn, connection)

    for _ in range(10):
        turn.client.persist(send_a_part)


def half_an_upload(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    folder = turn.folder(sandbox)
    turn.write(sandbox, f"{folder}/file", b"old")
    route = f"{path_of(sandbox)}/files/content?path={folder}/file"
    data = turn.some_bytes(1_000_000)
    promise = {"Content-Length": str(len(data) + 1)}

    def send_a_part() -> None:
        connection = turn.client.api.send("PUT", route, data=data, headers=promise)
        assert turn.read(sandbox, f"{folder}/file") == b"old"
        _leave(turn, connection)

    turn.client.persist(send_a_part, (*CARRIERS, BROKER, REDIS))
    assert turn.sh(sandbox, f"ls -A {folder}; cat {folder}/file") == "file\nold"


def unread_download(turn: Turn) -> None:
    route = f"{path_of(turn.some_sandbox())}/files/content?path=/usr/bin/python3"

    def read_a_part() -> None:
        connection = turn.client.api.send("GET", route)
        with connection.getresponse() as response:
            if response.status in (502, 503):
                raise Interrupted(response.read(), (WORKER, BROKER, REDIS))
            assert response.status == 200, response.read()
            response.read(turn.chance.randrange(200_000))
            _leave(turn, connection)

    turn.client.persist(read_a_part, CARRIERS)


def unwanted_exec(turn: Turn) -> None:
    """Its process is killed, unless the daemon that would do so is killed first."""
    sandbox = turn.some_sandbox()
    body = {"command": ["sleep", "1000"], "tag": turn.name, "timeout": "150s"}

    def running() -> list[str]:
        processes = turn.client.get(f"{path_of(sandbox)}/processes")["data"]
        return [process["process_id"] for process in processes if process["tag"] == turn.name]

    def wait_for_process(is_running: bool) -> None:
        def is_so() -> bool:
            if turn.world.kills.since(turn.began, (GATEWAY, WORKER, BROKER, REDIS)):
                return True
            return bool(running()) == is_running

        wait_until(
            is_so, f"the process to {'start' if is_running else 'end'}", interval=RETRY_SECONDS
        )

    route = f"{path_of(sandbox)}/exec"
    connection = turn.client.persist(lambda: turn.client.api.send("POST", route, body))
    wait_for_process(is_running=True)
    _leave(turn, connection)
    wait_for_process(is_running=False)
