"""The SDKs' network options and secrets, against origins that say what reached them."""

import re
import socket

import pytest
from e2b import ALL_TRAFFIC, AsyncSecret, Sandbox, Secret, SecretNotFoundException

from blocking import Blocking
from harness import Cluster
from node_clients import NODE, SCRIPTS, node_env, run
from policy_tools import files_that_hold

API, DEEP, OTHER = "https://api.test", "https://a.b.api.test", "https://other.test"


@pytest.fixture(scope="module")
def site(internet):
    return internet.site("api.test", "b.api.test", "a.b.api.test")


@pytest.fixture(scope="module")
def other(internet):
    return internet.site("other.test")


@pytest.fixture(scope="module")
def cluster(internet, site, other, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("e2b-network"), env=internet.env) as private:
        yield private


def reached(sandbox, *urls):
    """Those of the URLs that answer. Uninspected TLS needs -k: guests do not trust the origins."""
    script = "".join(f"curl -s -o /dev/null -m 60 -w '%{{http_code}} ' {url}; " for url in urls)
    statuses = sandbox.commands.run(script + "true", timeout=0).stdout.split()
    return [url for url, status in zip(urls, statuses, strict=True) if status == "200"]


def setting(**headers):
    return [{"transform": {"headers": headers}}]


def test_the_default_is_the_internet_and_updates_replace(make, site, other):
    urls = by_name, by_address, elsewhere = [f"-k {API}", f"http://{site.address}", f"-k {OTHER}"]
    sandbox = make()
    assert sandbox.get_info().allow_internet_access is True
    assert reached(sandbox, *urls) == urls
    cases = [
        ({"deny_out": [site.address]}, [elsewhere]),
        ({"deny_out": ["203.0.113.0/24"], "allow_out": [site.address]}, [by_name, by_address]),
        ({"deny_out": [ALL_TRAFFIC], "allow_out": [site.address]}, [by_address]),
        ({"deny_out": [ALL_TRAFFIC], "allow_out": ["other.test"]}, [elsewhere]),
        ({"allow_internet_access": False}, []),
        ({}, urls),
    ]
    for network, expected in cases:
        sandbox.update_network(network)
        assert reached(sandbox, *urls) == expected, network
        info = sandbox.get_info()
        assert info.network.get("deny_out") == network.get("deny_out")
        assert info.allow_internet_access is network.get("allow_internet_access", True)


def test_rules_set_headers_through_pause_and_fork(cluster, make, site):
    def headers_at(sandbox, url):
        assert reached(sandbox, url) == [url]
        return site.requests[-1].headers

    rules = {
        "*.api.test": setting(Wide="the-wide-literal"),
        "*.b.api.test": setting(Narrow="the-narrow-literal", Accept="text/plain"),
        "API.test": setting(Authorization=f"Bearer {Secret.fill('later')}"),
        "other.test": setting(Never="the-unused-literal"),
    }
    network = {"allow_out": ["api.test", "*.api.test"], "deny_out": [ALL_TRAFFIC], "rules": rules}
    sandbox = make(network=network)
    assert reached(sandbox, API, OTHER) == []
    deep = headers_at(sandbox, DEEP)
    assert (deep["narrow"], deep["accept"], deep["wide"]) == (
        "the-narrow-literal",
        "text/plain",
        None,
    )
    shown = sandbox.get_info().network["rules"]
    assert shown["*.b.api.test"] == setting(Narrow="[redacted]", Accept="text/plain")
    assert shown["API.test"] == rules["API.test"]

    Secret.create("later", "the-first-literal")
    assert headers_at(sandbox, API)["authorization"] == "Bearer the-first-literal"
    sandbox.pause()
    Secret.update("later", "the-second-literal")
    sandbox.connect()
    assert headers_at(sandbox, API)["authorization"] == "Bearer the-second-literal"
    [child] = sandbox.fork()
    try:
        assert headers_at(child, "https://b.api.test")["wide"] == "the-wide-literal"
        assert Secret.destroy("later")
        assert reached(child, API) == []
    finally:
        child.kill()
    assert files_that_hold(cluster, "-literal") == []


def test_a_proxy_of_ones_own(cluster, internet, make, site):
    logins = []

    def serve_socks(connection):
        def read(size):
            return connection.recv(size, socket.MSG_WAITALL)

        read(read(2)[1])
        connection.sendall(b"\5\2")
        logins.append((read(read(2)[1]), read(read(1)[0])))
        connection.sendall(b"\1\0")
        assert read(10) == b"\5\1\0\1" + socket.inet_aton(site.address) + b"\0\x50"
        connection.sendall(b"\5\0\0\1" + bytes(6))
        site.serve(connection)

    internet.serve(internet.host("proxy.test"), 1080, serve_socks)
    proxy = {"address": "proxy.test:1080", "username": "me"}
    sandbox = make(network={"egress_proxy": {**proxy, "password": "the-proxys-password"}})
    assert reached(sandbox, "http://api.test") == ["http://api.test"]
    assert logins == [(b"me", b"the-proxys-password")]
    assert sandbox.get_info().network["egress_proxy"] == proxy
    assert files_that_hold(cluster, "the-proxys-password") == []


@pytest.mark.parametrize("client", ["sync", "async"])
def test_the_store_of_secrets(client, loop):
    secrets = Secret if client == "sync" else Blocking(AsyncSecret, loop)
    first = secrets.create("One", "a value", metadata={"a": "b"})
    assert (first.name, first.version, first.metadata) == ("one", 1, {"a": "b"})
    assert secrets.update(first.secret_id, "another").version == 2
    assert secrets.get_info("one").metadata == {"a": "b"}
    secrets.create("two", "a value")
    paginator = secrets.list(limit=1)
    assert [paginator.next_items()[0].name for _ in range(2)] == ["one", "two"]
    assert not paginator.has_next
    assert [secrets.destroy(name) for name in ("one", "two", "two")] == [True, True, False]
    assert not secrets.exists("one")
    with pytest.raises(SecretNotFoundException):
        secrets.update("one", "a value")


def test_identity_tokens_are_refused():
    token = Secret.iam_token(audience="a.test", token_type="JWT-SVID")
    with pytest.raises(Exception, match="no workload identities"):
        Sandbox.create(iam={"tokens": {"a": token}})


def test_the_npm_sdk(cluster, site):
    report = run([NODE, "--test-reporter=spec", SCRIPTS / "network.test.cjs"], node_env(cluster))
    assert re.search(r" pass [1-9]", report)
    arrived = [request.headers for request in site.requests if request.path == "/npm"]
    assert [headers["authorization"] for headers in arrived] == ["Bearer value-1", "Bearer value-2"]
