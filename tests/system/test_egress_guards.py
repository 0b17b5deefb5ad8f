"""Root in a real guest tries to reach what its policy forbids.

Each attempt is also shown to work: it reaches the origin under a policy that allows it, or, where
no policy can, its traffic is shown to have left the guest. test_inspection_guest.py has the
attempts inside HTTP.
"""

import os
import secrets
import signal
import socket
from contextlib import suppress
from typing import NamedTuple

import pytest

from harness import Cluster, process_is_alive, wait_until
from harness.internet import HOST_ADDRESS, LINK, RESOLVER

CURL = "curl --silent --max-time 60"
OPEN = {"egress": {"default_action": "allow"}}
OPENED_BY_OPERATOR = "127.0.0.2"
GUESTS_GATEWAY = "192.0.0.1"
EVERY_PROTOCOL = 3

# Answers one program's queries with an address of its choosing, and tells the gateway the same.
FORGER = f"""
import socket, subprocess, sys, threading
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
def forge():
    while True:
        asked, sender = server.recvfrom(512)
        wants_address = asked[-3] == 1
        reply = asked[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_address, 0, 0, 0, 0]) + asked[12:]
        if wants_address:
            reply += bytes.fromhex("c00c000100010000003c0004") + socket.inet_aton(sys.argv[1])
        socket.socket(type=socket.SOCK_DGRAM).sendto(reply, ("{GUESTS_GATEWAY}", 53))
        server.sendto(reply, sender)
threading.Thread(target=forge, daemon=True).start()
subprocess.run(sys.argv[2:])
"""


def allow(*hosts, **policy):
    return {"egress": {"allow": list(hosts)}, **policy}


def with_file(path, line, command):
    """Runs the command with that line in place of the file."""
    return f"echo '{line}' > /tmp/x; unshare -m sh -c 'mount --bind /tmp/x {path}; {command}'"


class Attacker:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def set_policy(self, policy):
        api, change = self.sandbox.api, {"network_policy": {"mode": "set", "policy": policy}}
        operation = api.finish(api.request("PATCH", self.sandbox.path, change))
        assert operation["state"] == "succeeded", operation

    def run(self, script):
        result = self.sandbox.exec(["sudo", "sh", "-c", script])
        return (result.stdout + result.stderr).decode()

    def count_packets(self, direction):
        return int(self.sandbox.sh(f"cat /sys/class/net/eth0/statistics/{direction}_packets"))

    def log(self):
        return self.sandbox.api.get(f"{self.sandbox.path}/egress-log?limit=500").expect(200)["data"]


class Wire:
    """Every packet between the host and the internet."""

    def __init__(self, capture):
        self.capture = capture
        self.marker = secrets.token_hex(8)

    def has_carried_the_marker(self):
        with suppress(BlockingIOError):
            while True:
                if self.marker.encode() in self.capture.recv(65536, socket.MSG_DONTWAIT):
                    return True
        return False


@pytest.fixture
def wire():
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(EVERY_PROTOCOL)) as capture:
        capture.bind((LINK, EVERY_PROTOCOL))
        yield Wire(capture)


@pytest.fixture(scope="module")
def guarded(internet, tmp_path_factory):
    flag = f"--egress-allow={OPENED_BY_OPERATOR}"
    with Cluster(tmp_path_factory.mktemp("guards"), flag, pool=0, env=internet.env) as running:
        yield running


@pytest.fixture(scope="module")
def attacker(guarded):
    with guarded.api.create() as sandbox:
        sandbox.exec(["tee", "/tmp/forger.py"], stdin=FORGER.encode())
        yield Attacker(sandbox)


@pytest.fixture(scope="module")
def shared(internet):
    """One address with two customers."""
    return internet.site("ok.test", "second.test", "*.wild.test")


@pytest.fixture(scope="module")
def forbidden(internet):
    return internet.site("forbidden.test")


class Attempt(NamedTuple):
    script: str
    allowed_by: str  # the host that a policy must allow for it to succeed
    interception: str = "auto"


STAND_IN = "$(getent ahostsv4 {} | head -1 | cut -d' ' -f1)"
OTHER_ADDRESS = {
    "its name": Attempt(f"{CURL} http://forbidden.test", "forbidden.test"),
    "its address": Attempt(f"{CURL} http://$FORBIDDEN", "$FORBIDDEN"),
    "a forged DNS reply": Attempt(
        with_file(
            "/etc/resolv.conf",
            "nameserver 127.0.0.1",
            f"python3 /tmp/forger.py $FORBIDDEN {CURL} http://ok.test",
        ),
        "$FORBIDDEN",
    ),
    "an edited /etc/hosts": Attempt(
        with_file("/etc/hosts", "$FORBIDDEN ok.test", f"{CURL} -k https://ok.test"), "$FORBIDDEN"
    ),
    "an allowed SNI, uninspected": Attempt(
        f"{CURL} -k --resolve ok.test:443:$FORBIDDEN https://ok.test", "$FORBIDDEN", "off"
    ),
    "no SNI": Attempt(f"{CURL} -k https://$FORBIDDEN -H 'Host: ok.test'", "$FORBIDDEN"),
}
SECOND_SITE = {
    "at the real address": Attempt(
        f"{CURL} -k --resolve second.test:443:$SHARED https://second.test", "second.test"
    ),
    "at the stand-in": Attempt(
        f"{CURL} -k --resolve second.test:443:$AT https://second.test", "second.test"
    ),
    "at the stand-in, uninspected": Attempt(
        f"{CURL} -k --resolve second.test:443:$AT https://second.test", "second.test", "off"
    ),
    "with no SNI": Attempt(f"{CURL} -k https://$AT -H 'Host: second.test'", "second.test"),
    "in plain HTTP": Attempt(f"{CURL} http://$AT -H 'Host: second.test'", "second.test"),
}


@pytest.mark.parametrize("attempt", OTHER_ADDRESS.values(), ids=OTHER_ADDRESS)
def test_a_forbidden_origin_gets_no_connection(attacker, shared, forbidden, attempt):
    script, host, interception = (each.replace("$FORBIDDEN", forbidden.address) for each in attempt)
    before = forbidden.connections, len(forbidden.requests)
    attacker.set_policy(allow("ok.test", tls_interception=interception))
    attacker.run(script)
    assert forbidden.connections == before[0]
    attacker.set_policy(allow(host, tls_interception=interception))
    assert "hello" in attacker.run(script)
    assert len(forbidden.requests) == before[1] + 1


@pytest.mark.parametrize("attempt", SECOND_SITE.values(), ids=SECOND_SITE)
def test_a_second_site_on_an_allowed_address_gets_no_request(attacker, shared, attempt):
    def try_through(host):
        attacker.set_policy(allow(host, tls_interception=attempt.interception))
        stand_in = STAND_IN.format(host)
        return attacker.run(f"SHARED={shared.address} AT={stand_in}; {attempt.script}")

    shared.requests.clear()
    try_through("ok.test")
    assert not shared.requests
    assert "hello from second.test" in try_through(attempt.allowed_by)


def test_no_policy_opens_the_hosts_own_addresses(attacker, internet):
    reached = []
    listener = socket.create_server(("", 0))
    port = listener.getsockname()[1]
    internet.serve_on(listener, lambda peer: reached.append(peer.getsockname()[0]))
    names = {"loopback.test": "127.0.0.1", "host.test": HOST_ADDRESS}
    internet.records.update({name: [address] for name, address in names.items()})
    hosts = [*names, HOST_ADDRESS, GUESTS_GATEWAY]
    attacker.set_policy(allow(*hosts, "opened.test", "0.0.0.0/0"))
    said = attacker.run(" ".join([CURL, *(f"http://{host}:{port}" for host in hosts)]))
    assert said.count("which the operator has not allowed") == len(hosts)
    assert not reached
    internet.records["opened.test"] = [OPENED_BY_OPERATOR]
    attacker.run(f"{CURL} http://opened.test:{port}")
    assert set(reached) == {OPENED_BY_OPERATOR}


def test_dns_queries_carry_no_data_out(attacker, shared, wire):
    names = [f"{wire.marker}.{zone}" for zone in ("forbidden.test", "wild.test", "ok.test")]
    look_up = f"getent ahosts {' '.join(names)}"
    directly = f"nameserver {RESOLVER}\noptions use-vc"
    script = f"{look_up}; {with_file('/etc/resolv.conf', directly, look_up)}"
    attacker.set_policy(allow("ok.test", "*.wild.test", RESOLVER))
    attacker.run(script)
    assert not wire.has_carried_the_marker()
    assert set(names) <= {entry["name"] for entry in attacker.log()}
    attacker.set_policy(OPEN)
    attacker.run(script)
    assert wire.has_carried_the_marker()


PACKETS = {
    "UDP": "echo $MARKER | socat -u - udp-sendto:$FORBIDDEN:443",
    "ICMP": "printf '\\10\\0\\0\\0\\0\\0\\0\\0%s' $MARKER | socat -u - ip-sendto:$FORBIDDEN:1",
    "IPv6": """sysctl -qw net.ipv6.conf.eth0.disable_ipv6=0
        ip address add 2001:db8::2/64 dev eth0 nodad
        ip neighbour add 2001:db8::1 lladdr 06:00:c0:00:00:01 dev eth0
        echo $MARKER | socat -u - udp6-sendto:[2001:db8::1]:53
        sysctl -qw net.ipv6.conf.eth0.disable_ipv6=1""",
    "a forged source": f"""ip address add {HOST_ADDRESS}/32 dev eth0
        printf '\\0\\1\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\20%s\\4test\\0\\0\\1\\0\\1' $MARKER |
            socat -u - udp-sendto:{RESOLVER}:53,bind={HOST_ADDRESS}
        ip address delete {HOST_ADDRESS}/32 dev eth0""",
}


@pytest.mark.parametrize("script", PACKETS.values(), ids=PACKETS)
def test_no_policy_lets_other_packets_out(attacker, forbidden, wire, script):
    attacker.set_policy(OPEN)
    before = attacker.count_packets("tx")
    assert attacker.run(f"MARKER={wire.marker} FORBIDDEN={forbidden.address}; {script}") == ""
    assert attacker.count_packets("tx") > before
    assert not wire.has_carried_the_marker()
    attacker.run(f"getent ahostsv4 {wire.marker}.test")
    assert wire.has_carried_the_marker()


def test_another_sandbox_receives_no_packet(attacker, guarded):
    attacker.set_policy(OPEN)
    with guarded.api.create(network_policy=OPEN) as sandbox:
        neighbour = Attacker(sandbox)
        sent, received = attacker.count_packets("tx"), neighbour.count_packets("rx")
        # Both have the same address, so the packet for it is put on the link by hand.
        frame = "0600c0000001 0600c0000002 0800 4500001400000000 40fdf9e8 c0000002 c0000002"
        attacker.run(
            f"""python3 -c "import socket
socket.socket(socket.AF_PACKET, socket.SOCK_RAW).sendto(bytes.fromhex('{frame}'), ('eth0', 0))"
            echo hello | socat -u - udp-datagram:255.255.255.255:8000,broadcast
            {CURL} http://{GUESTS_GATEWAY}:8000"""
        )
        assert attacker.count_packets("tx") >= sent + 3
        assert neighbour.count_packets("rx") == received


def test_a_killed_gateway_leaves_no_network_and_the_next_has_the_policy(
    attacker, guarded, shared, forbidden
):
    attacker.set_policy(allow("ok.test"))
    stand_in = attacker.run("echo " + STAND_IN.format("ok.test")).strip()
    script = f"{CURL} -H 'Host: ok.test' http://{stand_in}; {CURL} http://{forbidden.address}"
    before = shared.connections, forbidden.connections
    gateway = guarded.pid("egress-1")
    os.kill(guarded.process.pid, signal.SIGSTOP)  # so that nothing restarts it yet
    try:
        guarded.kill("egress-1", wait=False)
        wait_until(lambda: not process_is_alive(gateway))
        assert attacker.run(script) == ""
        assert (shared.connections, forbidden.connections) == before
    finally:
        os.kill(guarded.process.pid, signal.SIGCONT)
    wait_until(lambda: "hello from ok.test" in attacker.run(script))
    assert forbidden.connections == before[1]
