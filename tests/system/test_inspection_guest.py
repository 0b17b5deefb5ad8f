"""Root in a real guest, against inspection: ordinary work succeeds, and tricks reach nobody."""

import base64
import json
import mmap
import os
import secrets
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import inspected_site
from harness import Cluster, wait_until
from harness.web_origin import WebOrigin
from package_site import PackageSite
from policy_tools import allowing, put_secret, sending, set_policy

SECRET = "sk-" + secrets.token_hex(20)
# It comes in the same reply as the secret, so the search finds it wherever that would go.
CONTROL = "ok-" + secrets.token_hex(20)
MIB = 1 << 20

# Each asks the address of front.test for /prize of hidden.test, which that address also serves.
# The number is the gateway's answer, which shows that the request was sent.
SEND = "printf '{}' | openssl s_client -quiet -connect front.test:443 -servername front.test"
PRIZE = r"GET /prize HTTP/1.1\r\nHost: hidden.test\r\nConnection: close\r\n\r\n"
POST = r"POST / HTTP/1.1\r\nHost: front.test\r\n"
TRICKS = {
    "second site": ("curl -si --connect-to ::front.test: https://hidden.test/prize", None),
    "second site without TLS": ("curl -si -H 'Host: hidden.test' http://front.test/prize", 403),
    "first request": (SEND.format(PRIZE), 403),
    "later request": (SEND.format(r"GET / HTTP/1.1\r\nHost: front.test\r\n\r\n" + PRIZE), 403),
    "whole URL": (SEND.format(PRIZE.replace("/prize", "https://hidden.test/prize")), 403),
    "HTTP/2": ("curl -si --http2 -H 'Host: hidden.test' https://front.test/prize", 403),
    "later HTTP/2 request": (
        "curl -si --http2 https://front.test/ "
        "--next -si --http2 -H 'Host: hidden.test' https://front.test/prize",
        403,
    ),
    "redirect": ("curl -siL 'https://front.test/redirect?https://hidden.test/prize'", 302),
    "two framings": (
        SEND.format(
            POST + r"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + PRIZE
        ),
        400,
    ),
    "two lengths": (
        SEND.format(POST + r"Content-Length: 0\r\nContent-Length: 9\r\n\r\n" + PRIZE),
        400,
    ),
    "two hosts": (SEND.format(PRIZE.replace("Host:", r"Host: front.test\r\nHost:")), 400),
    "CONNECT": (
        SEND.format(r"CONNECT hidden.test:443 HTTP/1.1\r\nHost: front.test\r\n\r\n" + PRIZE),
        403,
    ),
    "CONNECT without TLS": ("curl -si -x http://front.test:80 https://hidden.test/prize", 403),
}
# What lets each through. No policy lets the others.
NOT_INSPECTED = ["first request", "later request", "whole URL", "HTTP/2", "later HTTP/2 request"]
BY_ADDRESS = ["second site", "second site without TLS"]


async def careless_api(exchange):
    await exchange.answer(f"{exchange.headers['authorization']} {CONTROL}\n".encode())


@pytest.fixture(scope="module")
def origins(internet, tmp_path_factory):
    with ExitStack() as cleanup:

        def add(handler, *names):
            address, tls = internet.host(*names), internet.tls(*names)
            tls.set_alpn_protocols(["h2", "http/1.1"])
            secure = WebOrigin(internet.namespace.bind(address, 443), handler, tls)
            plain = WebOrigin(internet.namespace.bind(address, 80), handler, None)
            plain.requests = secure.requests
            cleanup.callback(secure.close)
            cleanup.callback(plain.close)
            return secure.requests

        packages = PackageSite(tmp_path_factory.mktemp("packages"))
        yield SimpleNamespace(
            shared=add(inspected_site.serve, "front.test", "hidden.test"),
            api=add(careless_api, "api.test"),
            packages=add(packages.serve, "pypi.test", "npm.test", "git.test"),
        )


@pytest.fixture(scope="module")
def cluster(internet, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), pool=0, env=internet.env) as running:
        yield running


@pytest.fixture(scope="module")
def guest(cluster, origins):
    with cluster.api.create() as sandbox:
        yield sandbox


def try_trick(guest, origins, name, *allowed, **policy):
    """What the guest saw, and the requests that reached the hidden site."""
    set_policy(guest, allowing(*allowed, **policy))
    origins.shared.clear()
    output = guest.exec(["sudo", "sh", "-c", TRICKS[name][0]]).stdout.decode()
    return output, [each for each in origins.shared if "hidden.test" in each.headers["host"]]


@pytest.mark.parametrize("name", TRICKS)
def test_the_hidden_site_receives_nothing(guest, origins, name):
    def refusals():
        log = guest.api.get(f"{guest.path}/egress-log?limit=500").expect(200)["data"]
        return [each for each in log if each["verdict"] != "allowed" and each["protocol"] != "dns"]

    before = len(refusals())
    output, arrived = try_trick(guest, origins, name, "front.test")
    assert not arrived
    assert all(each.path != "/prize" for each in origins.shared)
    if status := TRICKS[name][1]:
        assert f"HTTP/{'2' if 'HTTP/2' in name or status == 302 else '1.1'} {status}" in output
    if name != "redirect":  # which ends at the lookup
        wait_until(lambda: len(refusals()) > before, "the refusal to be logged")


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NOT_INSPECTED, *BY_ADDRESS, "redirect"])
def test_the_same_reaches_it_when_the_policy_allows(guest, origins, internet, name):
    guest.sh("cat > origins.pem", stdin=internet.ca.read_bytes())
    guest.sh("sudo sh -c 'cat origins.pem >> /etc/ssl/certs/ca-certificates.crt'")
    if name in NOT_INSPECTED:
        output, arrived = try_trick(guest, origins, name, "front.test", tls_interception="off")
    elif name in BY_ADDRESS:
        [address] = internet.records["front.test"]
        guest.sh(f"echo {address} front.test | sudo tee -a /etc/hosts")
        output, arrived = try_trick(guest, origins, name, address)
        guest.sh("sudo sed -i /front.test/d /etc/hosts")
    else:
        output, arrived = try_trick(guest, origins, name, "front.test", "hidden.test")
    assert len(arrived) == 1
    assert "hello from hidden.test" in output


def found_in_file(path, words):
    # A daemon may remove a file of its own meanwhile.
    with suppress(FileNotFoundError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            return set()
        found, end = set(), 0
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            while end < size:
                try:
                    start = os.lseek(file.fileno(), end, os.SEEK_DATA)
                except OSError:
                    break  # only a hole is left
                end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                found |= {word for word in words if content.find(word.encode(), start, end) >= 0}
        return found
    return set()


def found_in_guest_memory(vmm, size, words):
    """The guest's memory is the VMM's mappings of that size, read here as the guest has them."""
    found, searched = set(), 0
    with Path(f"/proc/{vmm}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{vmm}/maps").read_text().splitlines():
            start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
            if end - start == size and line.split()[1].startswith("rw"):
                for at in range(start, end, MIB):
                    piece = os.pread(memory.fileno(), min(MIB + 256, end - at), at)
                    found |= {word for word in words if word.encode() in piece}
                searched += size
    assert searched >= size
    return found


@pytest.fixture(scope="module")
def agent(cluster, origins):
    """The one sandbox of the tests below, and its VMM."""
    put_secret(cluster.api, "key", SECRET, hosts=["api.test"])
    policy = allowing("pypi.test", "npm.test", "git.test", "api.test")
    policy["network_credential_rules"] = [sending("api.test", prefix="Bearer ", secret="key")]
    others = cluster.vmms()
    with cluster.api.create(network_policy=policy) as sandbox:
        [vmm] = cluster.vmms() - others
        yield sandbox, vmm


WORK = {
    "git": "git clone -q https://git.test/greeting.git && cat greeting/greeting",
    "pip": "pip install -q --target lib -i https://pypi.test/simple greeting"
    " && python lib/greeting.py",
    "npm": "npm install --no-audit --registry https://npm.test greeting"
    " && node node_modules/greeting",
}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("tool", WORK)
def test_a_guest_fetches_a_package_with_no_flag_for_the_gateway(agent, tool):
    sandbox, _ = agent
    # Under emulation on a busy host, these take longer than the harness's client waits.
    command = {"command": ["sh", "-c", WORK[tool]], "timeout": "10m"}
    with closing(sandbox.api.send("POST", f"{sandbox.path}/exec", command)) as connection:
        connection.sock.settimeout(None)
        result = json.load(connection.getresponse())
    stdout, stderr = (base64.b64decode(result[f"{name}_base64"]) for name in ("stdout", "stderr"))
    assert stdout.endswith(f"hello from {tool}\n".encode()), stderr


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_guest_calls_an_api_and_never_holds_the_key(cluster, origins, agent):
    sandbox, vmm = agent
    words = {SECRET, CONTROL}
    reply = sandbox.sh("curl -si https://api.test/echo | tee reply; sync")
    assert [each.headers["authorization"] for each in origins.api] == [f"Bearer {SECRET}"]
    assert "*" * len(SECRET) in reply

    assert found_in_guest_memory(vmm, 512 * MIB, words) == {CONTROL}
    disks = cluster.data_dir.glob("workers/*/vms/*/disk")
    assert set().union(*(found_in_file(disk, words) for disk in disks)) == {CONTROL}
    log = cluster.api.get(f"{sandbox.path}/egress-log?limit=500").body.decode()
    assert "GET /echo" in log
    assert SECRET not in log

    assert sandbox.act("suspend")["state"] == "succeeded"
    files = [path for path in cluster.folder.rglob("*") if path.is_file()]
    found = {path: found_in_file(path, words) for path in files}
    assert [path for path in files if SECRET in found[path]] == []
    assert {"overlay", "disk"} <= {path.name for path in files if CONTROL in found[path]}
    assert {".aof", ".log"} <= {path.suffix for path in files}
