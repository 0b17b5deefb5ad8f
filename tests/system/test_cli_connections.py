"""The `warren` command over HTTPS, and while the server's daemons restart."""

import random
import socket
import subprocess
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from cli_tools import fail, started, succeed
from harness import wait_until
from http_fixture import make_certificate


@pytest.fixture
def https_env(cluster, tmp_path):
    """A client's environment for a second gateway, which serves the cluster over TLS."""
    pair = make_certificate(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    first = Path(f"/proc/{cluster.pid('gateway')}")
    command = (first / "cmdline").read_text().split("\0")[:-1]
    command += [f"--listen={address}", f"--tls-key={pair['key']}"]
    command += [f"--tls-certificate={pair['certificate']}"]
    env = dict(line.split("=", 1) for line in (first / "environ").read_text().split("\0")[:-1])
    log = tmp_path / "gateway.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=first / "cwd", env=env, stderr=errors) as gateway,
    ):
        try:
            wait_until(lambda: "serving" in log.read_text(), "the second gateway")
            yield {
                **cluster.client_env,
                "WARREN_URL": f"https://{address}",
                "SSL_CERT_FILE": str(pair["certificate"]),
            }
        finally:
            gateway.terminate()


def test_https_needs_a_trusted_certificate(cluster, sandbox, https_env, tmp_path):
    data = random.randbytes(6 << 20)
    echoed = cluster.cli("exec", sandbox.id, "tee", "file", input=data, env=https_env)
    assert (echoed.returncode, echoed.stderr, echoed.stdout == data) == (0, b"", True)
    succeed(cluster, "cp", f"{sandbox.id}:file", tmp_path, env=https_env)
    assert (tmp_path / "file").read_bytes() == data
    del https_env["SSL_CERT_FILE"]
    assert "SSL_CERT_FILE" in fail(cluster, "ls", env=https_env)


def test_a_command_outlives_each_daemon(make_cluster):
    cluster = make_cluster(pool=0)
    box = cluster.api.create()
    script = "echo ready; while [ ! -e stop ]; do echo $((n += 1)); sleep 0.05; done; exit 3"
    with (
        started(cluster, "exec", box.id, "sh", "-c", script, stdin=DEVNULL) as counter,
        started(cluster, "exec", box.id, "cat", stdin=PIPE) as cat,
    ):
        assert counter.stdout.readline() == b"ready\n"
        for daemon in ("gateway", "worker-1", "broker", None):
            cat.stdin.write(b"line\n")
            cat.stdin.flush()
            assert cat.stdout.readline() == b"line\n", cat.stderr.read()
            box.sh("true")  # the line's acknowledgement is ahead of this answer
            if daemon:
                cluster.kill(daemon)
        box.sh("touch stop")
        numbers = counter.stdout.read().split()
        assert numbers == [b"%d" % (index + 1) for index in range(len(numbers))]
        assert (counter.wait(), counter.stderr.read()) == (3, b"")
        assert (cat.communicate(), cat.returncode) == ((b"", b""), 0)
