"""`warren port-forward`."""

import select
import socket
from contextlib import ExitStack

from cli_tools import fail, succeed
from harness import wait_until
from harness.waiting import DEADLINE_SECONDS
from test_cli_port_forward import forwarding

from .table import tried

FORWARDER = "cli/commands/port_forward.c"
PORT = 7000
GREETER = f"""
import asyncio
async def greet(reader, writer):
    writer.write(b"!")
    await reader.read()
    writer.close()
async def serve():
    server = await asyncio.start_server(greet, "127.0.0.1", {PORT}, backlog=1000)
    print("listening", flush=True)
    await server.serve_forever()
asyncio.run(serve())
"""


def forward(rig, count):
    """The local address of each of `count` ways to a server that greets."""
    cluster, box = rig.cluster, rig.own_box.id
    succeed(cluster, "exec", "-d", box, "python3", "-c", GREETER)
    wait_until(lambda: succeed(cluster, "logs", box), interval=0.5)
    _, *addresses = rig.cleanup.enter_context(forwarding(cluster, box, *[PORT] * count))
    return addresses


@tried("Ports of one `warren port-forward`", f"{FORWARDER}:MAPPINGS_MAX", slow=True)
def ports(rig, limit):
    for count in (limit + 1, 100 * limit):
        words = fail(rig.cluster, "port-forward", rig.own_box.id, *[f":{PORT}"] * count)
        assert f"at most {limit} ports" in words
    for address in forward(rig, limit):
        with socket.create_connection(address, DEADLINE_SECONDS) as connection:
            assert connection.recv(1) == b"!"


@tried("Connections that it relays at once", f"{FORWARDER}:TUNNELS_MAX", slow=True)
def tunnels(rig, limit):
    [address] = forward(rig, 1)
    with ExitStack() as held:

        def connect():
            return held.enter_context(socket.create_connection(address, DEADLINE_SECONDS))

        served = []
        for _ in range(limit):
            served.append(connect())
            assert served[-1].recv(1) == b"!"
        waiting = [connect() for _ in range(100)]
        while waiting:
            assert select.select(waiting, [], [], 0)[0] == []
            served.pop().close()
            assert waiting.pop(0).recv(1) == b"!"
