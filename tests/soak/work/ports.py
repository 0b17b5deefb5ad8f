"""Servers in a guest, by each way in."""

import json

from harness.waiting import DEADLINE_SECONDS

from ..client import CARRIERS, Interrupted, check_available
from ..turn import Turn, bearer, path_of
from .commands import PATH_OF_A_SOCKET, attach

WEB_PORT, ECHO_PORT = 8000, 9000
# It answers a request with its path.
WEB_SERVER = rb"""
read -r method path rest
while read -r line && [ ${#line} -gt 1 ]; do :; done
printf 'HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s' ${#path} "$path"
"""
# A second start finds the ports taken, and ends.
START_SERVERS = f"""
setsid socat -t 100 TCP-LISTEN:{WEB_PORT},fork,reuseaddr 'EXEC:sh /tmp/web' >/dev/null 2>&1 &
setsid socat -t 100 TCP-LISTEN:{ECHO_PORT},fork,reuseaddr EXEC:cat >/dev/null 2>&1 &
for port in {WEB_PORT:04X} {ECHO_PORT:04X}; do
    until grep -q ":$port 0*:0000 0A" /proc/net/tcp; do sleep 0.1; done
done
touch /tmp/serving
"""


def _with_servers(turn: Turn) -> str:
    sandbox = turn.some_sandbox()
    marker = {"path": "/tmp/serving"}
    if turn.client.request("POST", f"{path_of(sandbox)}/files:stat", marker).status == 404:
        turn.write(sandbox, "/tmp/web", WEB_SERVER)
        turn.sh(sandbox, START_SERVERS)
    return sandbox


def by_http(turn: Turn) -> None:
    sandbox = _with_servers(turn)
    client = turn.client

    def fetch(prefix: str, headers: dict[str, str | None]) -> tuple[int, str]:
        answer = client.persist(
            lambda: check_available(client.api.get(f"{prefix}/{turn.name}", headers=headers)),
            CARRIERS,
        )
        return answer.status, answer.body.decode()

    session = turn.session(sandbox, "port-sessions", {"port": WEB_PORT, "protocol": "http"})
    assert fetch(session["attach"]["url"], {**bearer(session)}) == (200, f"/{turn.name}")

    port = f"{path_of(sandbox)}/ports/{WEB_PORT}"
    opened = client.once("POST", f"{port}/open", {"visibility": "public"}).expect(200)
    by_name = {"Authorization": None, "Host": opened["exposure"]["url"].removeprefix("http://")}
    assert fetch("", by_name) == (200, f"/{turn.name}")
    client.once("POST", f"{port}/close").expect(200)
    assert fetch("", by_name)[0] == 403


def by_tcp(turn: Turn) -> None:
    sandbox = _with_servers(turn)
    session = turn.session(sandbox, "port-sessions", {"port": ECHO_PORT, "protocol": "tcp"})
    data = turn.some_bytes(100_000)

    def echo() -> None:
        received = b""
        with attach(turn.client.api, session["id"], bearer(session)) as socket:
            while len(received) < len(data):
                message = socket.recv(DEADLINE_SECONDS)
                if isinstance(message, bytes):
                    received += message
                elif json.loads(message)["type"] == "attached":
                    socket.send(data)
                else:
                    raise Interrupted(message, PATH_OF_A_SOCKET)
        assert received == data

    turn.client.persist(echo, PATH_OF_A_SOCKET)
