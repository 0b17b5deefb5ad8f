"""`warren up`: what scripts rely on, supervision, and starts that cannot succeed."""

import hashlib
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from harness import BIN, Sandbox, process_is_alive, wait_until

DAEMONS = ["redis", "broker", "gateway", "worker-1", "egress-1"]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def env_link(cluster):
    return cluster.folder / "state/warren/env"


def failed_start(cluster, status=1):
    """What `warren up` said before it gave up."""
    cluster.launch()
    assert cluster.process.wait(120) == status, cluster.log_tails()
    assert not env_link(cluster).is_symlink()
    return cluster.log("up")


# ---- While it serves ----


def test_env_is_private_and_points_every_client_here(cluster):
    path = cluster.data_dir / "env"
    shown = subprocess.check_output(["sh", "-c", '. "$0"; env', path], env={}, text=True)
    variables = dict(line.split("=", 1) for line in shown.splitlines())
    url, key = variables["WARREN_URL"], variables["WARREN_API_KEY"]

    assert mode_of(path) == 0o600
    assert re.fullmatch(r"http://127\.0\.0\.1:[1-9]\d*", url)
    assert re.fullmatch(r"e2b_[0-9a-f]{40}", key)
    for name in ["SPACE_API", "SPACE_DATA_PLANE", "E2B_API", "E2B_SANDBOX", "E2B_VOLUME_API"]:
        assert variables[f"{name}_URL"] == url
    assert variables["SPACE_API_TOKEN"] == variables["E2B_API_KEY"] == key
    assert variables["E2B_DOMAIN"] == "localhost:" + url.rsplit(":", 1)[1]
    assert "E2B_DEBUG" not in variables
    assert env_link(cluster).resolve() == path


def test_the_key_reaches_no_daemon_log_or_database(cluster):
    key = cluster.api.key.encode()
    places = [*cluster.data_dir.glob("logs/*"), *cluster.data_dir.glob("redis/*/*")]
    for name in DAEMONS:
        places += [Path(f"/proc/{cluster.pid(name)}/{part}") for part in ("cmdline", "environ")]

    assert [place for place in places if key in place.read_bytes()] == []
    assert hashlib.sha256(key).hexdigest().encode() in cluster.redis("KEYS", "warren:key:*")
    assert mode_of(cluster.data_dir / "key") == 0o600


def test_redis_is_private_and_durable(cluster):
    wanted = {
        "port": "0",
        "appendonly": "yes",
        "appendfsync": "no",
        "maxmemory-policy": "noeviction",
    }
    words = cluster.redis("CONFIG", "GET", *wanted).decode().split()

    assert dict(zip(words[::2], words[1::2], strict=True)) == wanted
    assert mode_of(cluster.data_dir / "run") == 0o700


def test_it_says_once_that_emulation_is_no_boundary(cluster):
    emulated = cluster.api.nodes()[0]["accelerator"] != "kvm"
    assert cluster.log("up").count("security boundary") == (1 if emulated else 0)


def test_a_second_up_leaves_the_first_alone(cluster, make_cluster):
    second = make_cluster("--data-dir", str(cluster.data_dir), start=False)

    assert f"already using {cluster.data_dir}" in failed_start(second)
    assert (cluster.data_dir / "env").exists()
    assert all(process_is_alive(cluster.pid(name)) for name in DAEMONS)


# ---- Supervision and stopping ----


def test_each_daemon_is_restarted_and_the_sandbox_lives_on(make_cluster):
    cluster = make_cluster(pool=0)
    sandbox = cluster.api.create()
    sandbox.sh("echo kept > /tmp/note")

    for name in DAEMONS:
        cluster.kill(name)
        assert re.search(f"restarting {name} in .*signal 9", cluster.log("up"))

        wait_until(
            lambda: cluster.api.post(f"{sandbox.path}/exec", {"command": ["true"]}).status == 200
        )
        assert sandbox.sh("cat /tmp/note") == "kept\n"


def test_restarts_slow_down(make_cluster):
    cluster = make_cluster(pool=0)
    for _ in range(4):
        cluster.kill("gateway")

    pauses = re.findall(r"restarting gateway in (\d+) ms", cluster.log("up"))
    assert pauses == ["50", "100", "200", "400"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_stop_leaves_nothing_and_a_restart_keeps_the_key(make_cluster, number):
    cluster = make_cluster()
    key = cluster.api.key
    cluster.api.create()
    processes = [*map(cluster.pid, DAEMONS), *cluster.vmms()]
    assert len(processes) > len(DAEMONS)

    assert cluster.stop(number) == 0
    assert [pid for pid in processes if process_is_alive(pid)] == []
    assert sorted(os.listdir(cluster.data_dir)) == [
        "blobs",
        "format",
        "key",
        "logs",
        "redis",
        "secrets-key",
        "workers",
    ]
    assert not env_link(cluster).is_symlink()

    assert cluster.start().api.key == key
    assert cluster.api.create().sh("echo again") == "again\n"


def test_daemons_die_with_it_and_the_next_run_takes_the_vms_over(make_cluster):
    cluster = make_cluster(pool=0)
    sandbox = cluster.api.create()
    sandbox.sh("echo kept > /tmp/note")
    daemons = [cluster.pid(name) for name in DAEMONS]

    cluster.stop(signal.SIGKILL)
    wait_until(lambda: not any(map(process_is_alive, daemons)), "the daemons to die")
    cluster.start()

    assert Sandbox(cluster.api, sandbox.id).sh("cat /tmp/note") == "kept\n"


def test_a_stop_during_the_start_leaves_nothing(make_cluster):
    cluster = make_cluster(start=False)
    cluster.launch()
    wait_until((cluster.data_dir / "run/worker-1.pid").exists, interval=0.002)
    daemons = [cluster.pid(name) for name in ["redis", "broker", "worker-1"]]

    assert cluster.stop() == 0
    assert not any(map(process_is_alive, daemons))
    assert not cluster.vmms()
    assert not (cluster.data_dir / "env").exists()


def test_workers_share_the_machine_from_a_deep_relative_folder(cluster, make_cluster):
    deep = "with space,comma/" + "d" * 120
    several = make_cluster("--workers", "2", "--data-dir", deep, pool=0, start=False)
    several.data_dir = several.folder / deep
    nodes = several.start().api.nodes()

    assert sorted(node["name"] for node in nodes) == ["worker-1", "worker-2"]
    assert all(node["ready"] for node in nodes)
    whole = cluster.api.nodes()[0]["memory_mib"]
    assert sum(node["memory_mib"] for node in nodes) == pytest.approx(whole, rel=0.01)
    assert several.api.create().sh("echo deep") == "deep\n"


# ---- Starts that cannot succeed ----


def test_a_port_in_use(make_cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        cluster = make_cluster("--listen", address, start=False)
        assert f"{address} is already in use" in failed_start(cluster)
    assert not cluster.data_dir.exists()


def test_a_missing_package(make_cluster, tmp_path):
    cluster = make_cluster(env={"PATH": str(tmp_path)}, start=False)

    assert "install the package redis-server" in failed_start(cluster)
    assert not cluster.data_dir.exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--listen", "8080"], "--listen takes HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], "--listen takes HOST:PORT"),
        (["--workers", "0"], "from 1 to"),
        (["--worker", "2"], "did you mean `--workers`"),
    ],
)
def test_bad_flags(make_cluster, flags, message):
    cluster = make_cluster(*flags, start=False)

    assert message in failed_start(cluster, status=2)
    assert not cluster.data_dir.exists()


def test_a_daemon_that_cannot_start_is_quoted(make_cluster):
    cluster = make_cluster("--accelerator", "magic", start=False)

    assert re.search("warren up: worker-1 exited .*magic", failed_start(cluster))
    assert not (cluster.data_dir / "run").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"env": "mine"}, "not a Warren data directory"),
        ({"format": "2"}, "has format `2`"),
        ({"format": "1", "key": "e2b_$(reboot)"}, "does not hold a key"),
    ],
)
def test_files_that_are_not_ours_are_kept(make_cluster, files, message):
    cluster = make_cluster(start=False)
    cluster.data_dir.mkdir()
    for name, content in files.items():
        (cluster.data_dir / name).write_text(content)

    assert message in failed_start(cluster)
    assert {path.name: path.read_text() for path in cluster.data_dir.iterdir()} == files


def test_an_incomplete_installation(tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(BIN / "warren", tmp_path / "bin")
    result = subprocess.run(
        [alone, "up", "--data-dir", tmp_path / "data"], capture_output=True, text=True
    )

    assert result.returncode == 1
    assert f"{tmp_path}/bin/warren-broker" in result.stderr
