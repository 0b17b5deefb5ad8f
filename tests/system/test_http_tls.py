"""Certificates and handshakes. test_http.py covers HTTP/1.1 under TLS."""

import shutil
import ssl

import pytest

from harness import wait_until
from http_fixture import (
    failure_to_start,
    head,
    make_certificate,
    read_response,
    read_to_end,
    running,
)


def test_says_what_is_wrong_with_a_pair(tmp_path):
    pair, other = make_certificate(tmp_path), make_certificate(tmp_path, "other")
    assert "both" in failure_to_start(key=pair["key"])
    assert "absent: No such file" in failure_to_start(**pair | {"key": tmp_path / "absent"})
    assert "as a TLS certificate" in failure_to_start(**pair | {"certificate": pair["key"]})
    assert "does not match" in failure_to_start(**pair | {"key": other["key"]})


def test_takes_up_a_new_pair_but_not_a_bad_one(tmp_path):
    old, new = make_certificate(tmp_path, "old"), make_certificate(tmp_path, "new")
    served = {part: shutil.copy(path, tmp_path / part) for part, path in old.items()}
    with running(**served) as server, server.connect() as earlier:
        server.certificate = old["certificate"]
        shutil.copy(new["certificate"], served["certificate"])
        wait_until(lambda: "does not match" in server.log(), "a warning")
        assert server.get("/calls") == b"0"

        shutil.copy(new["key"], served["key"])
        wait_until(lambda: "reloaded" in server.log(), "the reload")
        server.certificate = new["certificate"]
        assert server.get("/calls") == b"0"
        earlier.sendall(head("GET", "/"))
        assert read_response(earlier).status == 200


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
def test_needs_tls_1_2(tmp_path):
    with running(**make_certificate(tmp_path)) as server:

        def shake_hands(version):
            context = ssl.create_default_context(cafile=server.certificate)
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
            context.minimum_version = context.maximum_version = version
            with context.wrap_socket(server.connect_tcp(), server_hostname="127.0.0.1") as tls:
                tls.sendall(head("GET", "/"))
                return read_response(tls).status

        assert shake_hands(ssl.TLSVersion.TLSv1_3) == 200
        assert shake_hands(ssl.TLSVersion.TLSv1_2) == 200
        with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
            shake_hands(ssl.TLSVersion.TLSv1_1)


def test_announces_its_close(tmp_path):
    with running(**make_certificate(tmp_path)) as server, server.connect() as connection:
        connection.suppress_ragged_eofs = False
        connection.sendall(b"GET /zeroes?size=1000000 HTTP/1.0\r\n\r\n")
        assert read_to_end(connection).endswith(b"\r\n\r\n" + bytes(1000000))


@pytest.mark.parametrize("sent", [head("GET", "/"), b"\x16\x03\x01\x02"], ids=["plain", "stalled"])
def test_drops_a_client_that_does_not_shake_hands(tmp_path, sent):
    with (
        running(**make_certificate(tmp_path), head_timeout_ms=500) as server,
        server.connect_tcp() as connection,
    ):
        connection.sendall(sent)
        assert b"200 OK" not in read_to_end(connection)
