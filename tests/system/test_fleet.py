"""Several hosts: who may talk to whom, placement, and operators' controls."""

import json
import shutil
import signal
import socket
import ssl
import subprocess

import pytest

from harness import BIN, wait_until
from harness.fleet import HUB

# What a REQ socket says first. A REP socket answers with its own greeting.
GREETING = b"\0SP\0\0\x30\0\0"
STREAM_HELLO = (
    b"WRN1\x01\0\0\0" + bytes(8) + (1).to_bytes(8, "little") + (2**64 - 2).to_bytes(8, "little")
)


def is_let_in(host, port, credentials, greeting=GREETING):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if credentials:
        context.load_cert_chain(credentials / "certificate.pem", credentials / "key.pem")
    with socket.create_connection((host, port), 30) as plain:
        try:
            with context.wrap_socket(plain) as secured:
                secured.sendall(greeting)
                return secured.recv(3) == greeting[:3]
        except (ssl.SSLError, ConnectionError):
            return False


def test_each_address_admits_one_role(make_fleet):
    fleet = make_fleet()
    fleet.start_all()
    certs = fleet.folder / "certs"
    subprocess.run([BIN / "warren", "certs", fleet.folder / "other"], check=True)
    callers = {
        "broker": certs / "broker",
        "gateway": certs / "gateway",
        "worker": certs / "nodes" / "host-1",
        "another cluster's broker": fleet.folder / "other" / "broker",
        "nobody": None,
    }
    worker = fleet.address("host-1")
    doors = [
        (HUB, 7100, GREETING, "gateway"),
        (HUB, 7200, GREETING, "worker"),
        (worker, 7300, GREETING, "broker"),
        (worker, 7400, STREAM_HELLO, "gateway"),
    ]
    for host, port, greeting, role in doors:
        admitted = [who for who, own in callers.items() if is_let_in(host, port, own, greeting)]
        assert admitted == [role], port
    with fleet.api.create() as sandbox:
        assert sandbox.sh("echo still serving") == "still serving\n"


def test_a_worker_cannot_pass_for_another(make_fleet):
    fleet = make_fleet(hosts=2)
    fleet.commands["host-2"].append("--node-name=host-1")
    fleet.start("redis", "broker-1", "gateway-1", "host-2")
    wait_until(lambda: "token is not that of the node" in fleet.log("host-2"), "the refusal")
    assert fleet.nodes() == {}

    # Even with the other's token, its certificate names itself, so it gets no orders.
    nodes = fleet.folder / "certs" / "nodes"
    shutil.copy(nodes / "host-1" / "token", nodes / "host-2" / "token")
    fleet.restart("host-2")
    wait_until(lambda: "no inventory from host-1" in fleet.log("broker-1"), "the broker's attempt")
    assert not fleet.nodes()["host-1"]["ready"]
    assert fleet.api.post("/v1/sandboxes", {"template": "base"}).status == 503

    fleet.commands["broker-1"].append("--revoked-nodes=host-9,host-1")
    fleet.restart("broker-1")
    wait_until(lambda: "refuses the node `host-1`" in fleet.log("host-2"), "the revocation")


@pytest.mark.parametrize(
    "command",
    [
        ["warren-broker", "--gateway-listen=tcp://127.0.0.1:7100", "--worker-listen=ipc://w"],
        ["warren-gateway", "--listen=127.0.0.1:0", "--brokers=tcp://127.0.0.1:7100"],
        [
            "warren-worker",
            "--join=tcp://127.0.0.1:7200",
            "--order-listen=tcp://127.0.0.1:7300",
            "--stream-listen=tcp://127.0.0.1:7400",
        ],
    ],
    ids=lambda command: command[0],
)
def test_a_bus_on_tcp_refuses_to_start_without_certificates(command, tmp_path):
    result = subprocess.run(
        [BIN / command[0], *command[1:]], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1
    assert "warren certs" in result.stderr


def test_certs_adds_nodes_and_replaces_nothing(tmp_path):
    def certs(*nodes):
        return subprocess.run([BIN / "warren", "certs", tmp_path, *nodes], capture_output=True)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    assert certs("a").returncode == 0
    before = contents()
    assert all(path.stat().st_mode & 0o077 == 0 for path in before)
    assert b"no name for a node" in certs("b", "../c").stderr
    assert contents() == before
    assert certs("a", "b").returncode == 0
    assert before.items() < contents().items()
    assert not (tmp_path / "nodes" / "b" / "node-secret").exists()
    shutil.rmtree(tmp_path / "authority")
    assert b"authority is missing" in certs("c").stderr


def test_labels_cordon_drain_and_a_full_cluster(make_fleet):
    fleet = make_fleet(hosts=2)
    fleet.env["WARREN_MAX_SANDBOXES"] = "1"
    fleet.start_all()

    def refusal(**body):
        answer = fleet.api.post("/v1/sandboxes", {"template": "base", **body})
        assert answer.status == 503
        assert int(answer.headers["Retry-After"]) >= 1
        return answer.json["message"]

    second = fleet.api.create(node_labels={"host": "host-2"})
    assert second.info()["node"] == "host-2"
    assert second.sh("echo far") == "far\n"
    assert "labels" in refusal(node_labels={"host": "none"})
    assert "full" in refusal(node_labels={"host": "host-2"})

    assert fleet.cli("node", "cordon", "host-1").returncode == 0
    fleet.restart("broker-1")
    fleet.wait_until_serving()
    assert "cordoned" in refusal(node_labels={"host": "host-1"})
    assert fleet.cli("node", "drain", "-d", "host-2").returncode == 0
    rows = [line.split()[:2] for line in fleet.cli("node", "ls").stdout.splitlines()[1:]]
    assert sorted(rows) == [["host-1", "cordoned"], ["host-2", "draining"]]
    assert second.sh("echo on") == "on\n"
    second.delete()
    assert json.loads(fleet.cli("node", "drain", "--json", "host-2").stdout)["sandboxes"] == 0

    assert "still connected" in fleet.cli("node", "rm", "host-2").stderr
    fleet.kill("host-2")
    wait_until(lambda: fleet.cli("node", "rm", "host-2").returncode == 0, "the host to be away")
    assert list(fleet.nodes()) == ["host-1"]
    assert fleet.cli("node", "uncordon", "host-1").returncode == 0
    with fleet.api.create() as sandbox:
        assert sandbox.info()["node"] == "host-1"


def test_a_host_low_on_disk_takes_no_work(make_fleet):
    fleet = make_fleet()
    fleet.env["WARREN_MIN_FREE_DISK_MIB"] = str(2**30)
    fleet.start(*fleet.commands)
    problem = wait_until(lambda: fleet.nodes().get("host-1", {}).get("problem"), "its report")
    assert "disk" in problem
    assert fleet.api.post("/v1/sandboxes", {"template": "base"}).status == 503


def test_a_lost_host_fails_its_sandboxes_and_is_cleaned_on_return(make_fleet):
    fleet = make_fleet()
    fleet.env["WARREN_NODE_TIMEOUT"] = "5s"
    fleet.start_all()
    sandbox = fleet.api.create()
    fleet.cut_off("host-1")
    wait_until(lambda: sandbox.info()["state"] == "failed", "the host to count as lost")
    assert "host-1 was lost" in sandbox.info()["failure_message"]
    assert len(fleet.vmms()) == 1
    fleet.reconnect("host-1")
    wait_until(lambda: not fleet.vmms(), "its VM to be ended")
    sandbox.delete()
    fleet.wait_until_serving()
    with fleet.api.create() as fresh:
        assert fresh.sh("echo back") == "back\n"


def test_a_standby_takes_over_and_the_old_broker_changes_nothing(make_fleet):
    fleet = make_fleet(brokers=2)
    fleet.start_all()
    old = fleet.leader()
    (standby,) = set(fleet.brokers) - {old}
    first = fleet.api.create()

    fleet.processes[old].send_signal(signal.SIGSTOP)
    # The lease's own expiry bounds the wait, and this request reaches the frozen broker first.
    assert 0 < int(fleet.redis("PTTL", "warren:lease")) <= 3000
    assert first.act("pause")["state"] == "succeeded"
    assert fleet.leader() == standby
    assert first.act("resume")["state"] == "succeeded"
    fleet.wait_until_serving()
    second = fleet.api.create()
    epoch = fleet.redis("HGET", "warren:cluster", "epoch")

    fleet.processes[old].send_signal(signal.SIGCONT)
    wait_until(lambda: "standing by" in fleet.log(old).partition("no longer")[2], "it to stand by")
    assert fleet.leader() == standby
    assert fleet.redis("HGET", "warren:cluster", "epoch") == epoch
    assert [first.sh("echo 1"), second.sh("echo 2")] == ["1\n", "2\n"]
    assert len(fleet.vmms()) == 2
