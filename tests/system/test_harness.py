"""The guarantees that every other test leans on."""

import socket


def test_the_only_network_is_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with open("/proc/self/net/route") as routes:
        assert routes.readlines()[1:] == []
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
