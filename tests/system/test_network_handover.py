"""What a worker gives its egress gateway, and its guest. The test is that gateway."""

import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from egress_double import EgressDouble, needs_tap
from harness import wait_until
from harness.lone_worker import EGRESS_SOCKET, LoneWorker

pytestmark = needs_tap

RULES = [{"allow": True, "host": "api.test"}]
FETCH = "curl -sS https://192.0.2.1/"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker")
    gateway = EgressDouble(folder)
    with LoneWorker(folder, EGRESS_SOCKET, egress=False) as worker:
        yield worker, gateway
    gateway.close()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A CA's certificate, and a server's context for 192.0.2.1 under it."""
    folder = tmp_path_factory.mktemp("authority")

    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command = ["openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=keyCertSign")
    extensions = ["-addext", "subjectAltName=IP:192.0.2.1", "-addext", "basicConstraints=CA:FALSE"]
    issue("site", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "site.pem", folder / "site.key")
    return (folder / "ca.pem").read_text(), context


@pytest.fixture(scope="module")
def trusting(host, authority):
    return host[0].create(egress={"revision": 1, "ca_certificate": authority[0]})


@contextmanager
def site(attachment, context):
    """Answers each request over TLS with `trusted`, and gives the list of those requests."""
    requests, stop = [], threading.Event()

    def serve():
        while not stop.is_set():
            with (
                suppress(OSError),
                context.wrap_socket(attachment.accept()[0], server_side=True) as connection,
            ):
                requests.append(connection.recv(65536))
                connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 7\r\n\r\ntrusted")

    attachment.connections.settimeout(0.1)
    server = threading.Thread(target=serve)
    server.start()
    try:
        yield requests
    finally:
        stop.set()
        server.join()
        attachment.connections.settimeout(120)


def bash(worker, sandbox, script):
    return worker.sh(sandbox, f"timeout 110 bash <<'END' 2>&1 || true\n{script}\nEND")


# ---- Traffic ----


@pytest.mark.parametrize("target", [("192.0.2.7", 22), ("240.0.0.9", 65535), ("192.0.0.1", 53)])
def test_tcp_to_anywhere_reaches_the_listener_with_its_destination(host, trusting, target):
    worker, gateway = host
    bash(worker, trusting, "echo hello > /dev/tcp/{}/{}".format(*target))
    connection, destination = gateway.of(trusting).accept()
    with connection:
        assert (destination, connection.recv(100)) == (target, b"hello\n")


def test_dns_to_any_server_is_answered_in_its_name(host, trusting):
    worker, gateway = host
    queries = gateway.of(trusting).queries
    script = "exec 3<>/dev/udp/192.0.2.53/53; echo question >&3; head -n1 <&3"
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(bash, worker, trusting, script)
        question, sender = queries.recvfrom(100)
        queries.sendto(b"answer\n", sender)
        assert (question, answer.result()) == (b"question\n", "answer\n")
    assert worker.sh(trusting, "cat /etc/resolv.conf") == "nameserver 192.0.0.1\n"


@pytest.mark.parametrize(
    ("script", "refusal"),
    [
        ("exec 3<>/dev/udp/192.0.2.7/443; echo >&3; cat <&3", "No route to host"),
        ("exec 3<>/dev/udp/192.0.0.1/15053; echo >&3; cat <&3", "No route to host"),
        ("ping -c1 192.0.0.1", "Packet filtered"),
        ("echo > /dev/tcp/2001:db8::1/80", "Network is unreachable"),
    ],
)
def test_all_else_is_refused_at_once(host, trusting, script, refusal):
    assert refusal in bash(host[0], trusting, script)


def test_a_forged_source_goes_nowhere(host, trusting):
    worker, gateway = host
    script = """
        sent() { cat /sys/class/net/eth0/statistics/tx_packets; }
        sudo ip address add 192.0.2.99/32 dev eth0
        before=$(sent)
        echo forged | socat -u - UDP:192.0.0.1:53,bind=192.0.2.99
        [ "$(sent)" -gt "$before" ] && echo sent
        sudo ip address del 192.0.2.99/32 dev eth0
        echo honest > /dev/udp/192.0.0.1/53
    """
    assert bash(worker, trusting, script) == "sent\n"
    assert gateway.of(trusting).queries.recv(100) == b"honest\n"


# ---- The CA ----

PYTHON = "python3 -c 'import {0}; {0}.{1}(\"https://192.0.2.1/\")'"


@pytest.mark.parametrize(
    "client",
    [
        FETCH,
        f"env -i /usr/bin/{FETCH}",
        *(
            pytest.param(client, marks=pytest.mark.slow)
            for client in [
                "git ls-remote https://192.0.2.1/repository",
                PYTHON.format("urllib.request", "urlopen"),
                "sudo " + PYTHON.format("pip._vendor.requests", "get"),
                "sudo node -e 'fetch(\"https://192.0.2.1/\").then(r => r.text())'",
                f"sudo update-ca-certificates --fresh && {FETCH}",
            ]
        ),
    ],
)
def test_the_ca_is_trusted_with_no_flags(host, trusting, authority, client):
    worker, gateway = host
    with site(gateway.of(trusting), authority[1]) as requests:
        output = bash(worker, trusting, client)
    assert requests and requests[0].startswith(b"GET /"), output


def test_a_ca_that_comes_during_a_pause_is_trusted_once_and_survives_a_stop(host, authority):
    worker, gateway = host
    certificate, context = authority
    binding = {"revision": 1, "ca_certificate": certificate}
    sandbox = worker.create()
    with site(gateway.of(sandbox), context):
        assert "certificate problem" in bash(worker, sandbox, FETCH)
        worker.order("PAUSE", sandbox_id=sandbox)
        worker.order("SET_NETWORK", sandbox_id=sandbox, egress=binding)
        worker.order("RESUME", sandbox_id=sandbox)
        assert bash(worker, sandbox, FETCH) == "trusted"

    worker.restore(worker.snapshot(sandbox, end_sandbox=True, disk_only=True), sandbox, binding)
    assert worker.sh(sandbox, "tail -n 50 $SSL_CERT_FILE").count(certificate) == 1
    worker.destroy(sandbox)


# ---- Bindings ----


def test_a_change_is_answered_only_once_the_gateway_has_it_and_never_goes_back(host):
    worker, gateway = host
    sandbox = worker.create(egress={"revision": 5})

    def change(revision):
        worker.order("SET_NETWORK", sandbox_id=sandbox, egress={"revision": revision})

    gateway.answering.clear()
    with ThreadPoolExecutor() as threads:
        order = threads.submit(change, 7)
        wait_until(lambda: gateway.of(sandbox).binding["revision"] == 7, "the change")
        worker.sh(sandbox, "true")
        was_answered = order.done()
        gateway.answering.set()
        order.result()
    assert not was_answered
    change(6)
    assert gateway.of(sandbox).binding["revision"] == 7
    worker.destroy(sandbox)
    wait_until(lambda: sandbox not in gateway.attached, "the sandbox to be detached")


def test_a_later_worker_brings_back_the_policy_and_nothing_secret(host):
    worker, gateway = host
    header = {"name": "X-Key", "parts": [{"text": "hush-literal"}, {"secret": "token"}]}
    policy = {
        "rules": RULES,
        "credentials": [{"match": {"host": "api.test"}, "headers": [header]}],
        "proxy": {"host": "proxy.test", "port": 1080, "password": "hush-password"},
    }
    secrets = [{"name": "token", "value": "hush-value"}]
    binding = {"revision": 3, "policy": policy, "secrets": secrets, "ca_key": "hush-key"}
    sandbox = worker.create(egress=binding)
    assert str(gateway.of(sandbox).binding).count("hush") == 4

    worker.kill()
    wait_until(lambda: not gateway.attached, "the link to end")
    worker.start()

    restored = gateway.of(sandbox).binding
    assert restored["revision"] == 3 and restored["secrets_withheld"]
    assert restored["policy"]["rules"][0]["host"] == "api.test"
    records = [path for name in ("policy", "claim") for path in worker.state.glob(f"vms/*/{name}")]
    assert records and not [path for path in records if b"hush" in path.read_bytes()]
    worker.order("UPDATE", sandbox_id=sandbox)  # it takes its turn after the adoption
    bash(worker, sandbox, "echo > /dev/tcp/192.0.2.7/80")
    connection, destination = gateway.of(sandbox).accept()
    connection.close()
    assert destination == ("192.0.2.7", 80)
    worker.destroy(sandbox)
