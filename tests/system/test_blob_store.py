"""The blob store's own tests, run again on a real S3 server."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from harness import BUILD
from harness.s3 import PORT

LONGER_THAN_A_STALL_SECONDS = 45


def run_store_tests(settings):
    return subprocess.run(
        [BUILD / "unit/blob_store_test"],
        env={**os.environ, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_s3_behaves_as_a_folder_does(s3):
    result = run_store_tests(s3.settings("some/prefix"))
    assert result.returncode == 0, result.stdout


def test_a_wrong_secret_is_named(s3):
    result = run_store_tests({**s3.settings("refused"), "WARREN_S3_SECRET_KEY": "wrong"})
    assert result.returncode != 0
    assert "403 SignatureDoesNotMatch" in result.stdout


class SlowToJoin(BaseRequestHandler):
    """Relays bytes to the store, and holds back each request to join parts."""

    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", PORT)) as store:
            threading.Thread(target=self.answer, args=(store,), daemon=True).start()
            while data := self.request.recv(1 << 20):
                if data.startswith(b"POST ") and b"uploadId=" in data:
                    self.server.joins += 1
                    threading.Event().wait(LONGER_THAN_A_STALL_SECONDS)
                store.sendall(data)

    def answer(self, store):
        with suppress(OSError):
            while data := store.recv(1 << 20):
                self.request.sendall(data)


@pytest.mark.slow
def test_a_join_may_be_silent_for_long(s3):
    with ThreadingTCPServer(("127.0.0.1", 0), SlowToJoin) as relay:
        relay.daemon_threads = True
        relay.joins = 0
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{relay.server_address[1]}"
        result = run_store_tests({**s3.settings("slow"), "WARREN_S3_ENDPOINT": endpoint})
        relay.shutdown()
    assert result.returncode == 0, result.stdout
    assert relay.joins == 1
