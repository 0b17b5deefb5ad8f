"""`warren port-forward`."""

import json
import random
import signal
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from cli_tools import fail, started, succeed
from harness import wait_until

ECHO_PORT = 7000
HTTP_PORT = 8000
CLOSED_PORT = 9000

# The echo's last word comes only after the client's half-close.
SERVERS = f"""
import http.server, socketserver, threading
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)
        self.request.sendall(b"bye")
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\nends with the connection")
socketserver.TCPServer.request_queue_size = 128
echo = socketserver.ThreadingTCPServer(("127.0.0.1", {ECHO_PORT}), Echo)
page = socketserver.TCPServer(("127.0.0.1", {HTTP_PORT}), Page)
threading.Thread(target=echo.serve_forever).start()
print("listening", flush=True)
page.serve_forever()
"""


@pytest.fixture(scope="module")
def box(cluster, shared_sandbox):
    succeed(cluster, "exec", "-d", shared_sandbox.id, "python3", "-c", SERVERS)
    wait_until(lambda: succeed(cluster, "logs", shared_sandbox.id), interval=0.5)
    return shared_sandbox.id


@contextmanager
def forwarding(cluster, box, *ports):
    with started(cluster, "port-forward", "--json", box, *(f":{port}" for port in ports)) as cli:
        mappings = [json.loads(cli.stdout.readline()) for _ in ports]
        yield cli, *((mapping["address"], mapping["local_port"]) for mapping in mappings)


def echo(address, data):
    with socket.create_connection(address) as connection, ThreadPoolExecutor(1) as pool:
        answer = pool.submit(connection.makefile("rb").read)
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return answer.result()


def test_many_connections_each_get_their_own_bytes(cluster, box):
    messages = [random.randbytes(size) for size in [0, 8 << 20, *[20000] * 30]]
    with forwarding(cluster, box, ECHO_PORT, HTTP_PORT) as (cli, echo_address, (host, port)):
        assert host == "127.0.0.1"
        with ThreadPoolExecutor(len(messages)) as pool:
            answers = pool.map(lambda message: echo(echo_address, message), messages)
            assert [a == m + b"bye" for a, m in zip(answers, messages, strict=True)] == [True] * 32
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http://{host}:{port}/").read() == b"ends with the connection"
        cli.send_signal(signal.SIGINT)
        assert (cli.wait(), cli.stderr.read()) == (0, b"")


def test_a_closed_port_fails_only_its_own_connection(cluster, box):
    with forwarding(cluster, box, CLOSED_PORT, ECHO_PORT) as (cli, closed, listening):
        with socket.create_connection(closed) as connection, pytest.raises(ConnectionResetError):
            connection.recv(1)
        assert f"nothing listens on port {CLOSED_PORT}" in cli.stderr.readline().decode()
        assert echo(listening, b"hi") == b"hibye"


def test_a_local_port_in_use_is_named(cluster, box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in fail(cluster, "port-forward", box, f"{port}:80")


def test_it_ends_with_the_sandbox(cluster, sandbox):
    with forwarding(cluster, sandbox.id, ECHO_PORT) as (cli, address):
        sandbox.delete()
        with socket.create_connection(address):
            assert cli.wait() == 125
        assert b"deleted" in cli.stderr.read()
