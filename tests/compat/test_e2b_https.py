"""The clients as in production: HTTPS, HTTP/2, and a host name for each sandbox's port.

A second gateway of the cluster serves TLS. The clients' only name server is the test's own, which
answers every name with loopback.
"""

import json
import re
import socket
import socketserver
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import BIN, wait_until
from node_clients import NODE, SCRIPTS, node_env, run

DOMAIN = "warren.test"
NAME_SERVER = "127.0.0.153"


class LoopbackNames(socketserver.BaseRequestHandler):
    HEADER_SIZE = 12
    TYPE_A = 1

    def handle(self):
        query, server = self.request
        name_end = query.index(0, self.HEADER_SIZE) + 1
        question = query[self.HEADER_SIZE : name_end + 4]
        wants_ipv4 = struct.unpack_from(">H", query, name_end)[0] == self.TYPE_A
        header = query[:2] + struct.pack(">5H", 0x8180, 1, wants_ipv4, 0, 0)
        answer = struct.pack(">HHHIH4B", 0xC00C, self.TYPE_A, 1, 60, 4, 127, 0, 0, 1)
        server.sendto(header + question + answer * wants_ipv4, self.client_address)


@pytest.fixture(scope="module")
def with_own_names(tmp_path_factory):
    """What to put before a command, so that it asks our name server."""
    folder = tmp_path_factory.mktemp("etc")
    (folder / "resolv.conf").write_text(f"nameserver {NAME_SERVER}\n")
    (folder / "nsswitch.conf").write_text("hosts: dns\n")
    script = 'for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}"; done; exec "$@"'
    with socketserver.UDPServer((NAME_SERVER, 53), LoopbackNames) as server:
        threading.Thread(target=server.serve_forever).start()
        yield ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, folder]
        server.shutdown()


def make_certificates(folder):
    def openssl(name, *arguments):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        command = ["openssl", "req", "-x509", *key, *files, *arguments]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    openssl("ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    openssl("server", *signed, "-addext", f"subjectAltName=DNS:*.{DOMAIN}")


@pytest.fixture(scope="module")
def run_client(cluster, with_own_names, tmp_path_factory):
    folder = tmp_path_factory.mktemp("https")
    make_certificates(folder)
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = placeholder.getsockname()
    domain = f"{DOMAIN}:{address[1]}"
    command = [
        BIN / "warren-gateway",
        f"--listen=127.0.0.1:{address[1]}",
        f"--domain={domain}",
        "--redis=unix://redis.sock",
        "--brokers=ipc://broker.sock",
        f"--tls-certificate={folder}/server.pem",
        f"--tls-key={folder}/server.key",
    ]
    env = {
        **node_env(cluster),
        "E2B_API_URL": f"https://api.{domain}",
        "E2B_VOLUME_API_URL": f"https://api.{domain}",
        "E2B_DOMAIN": domain,
        "NODE_EXTRA_CA_CERTS": f"{folder}/ca.pem",
        "SSL_CERT_FILE": f"{folder}/ca.pem",
    }
    del env["E2B_SANDBOX_URL"]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    with subprocess.Popen(command, cwd=cluster.data_dir / "run", env=cluster.base_env) as gateway:
        try:
            wait_until(is_listening, "the gateway")
            yield lambda *client: run([*with_own_names, *client], env)
            assert gateway.poll() is None
        finally:
            gateway.kill()


def test_npm(run_client):
    protocols = json.loads(run_client(NODE, SCRIPTS / "over_https.cjs").splitlines()[-1])
    assert (protocols["api"], protocols["49983"]) == ("h2", "h2")


def test_python(run_client):
    url = run_client(sys.executable, Path(__file__).with_name("over_https.py"))
    assert re.match(rf"https://49983-[0-9a-f]{{32}}\.{DOMAIN}:\d+/files\?", url)
