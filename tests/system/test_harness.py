"""The guarantees that every other test leans on."""

import mmap
import os
import socket
import subprocess

from harness import reset_peak_kib, resident_kib
from harness.host import vmms_using


def test_the_only_network_is_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with open("/proc/self/net/route") as routes:
        assert routes.readlines()[1:] == []
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()


def test_a_question_for_the_version_is_at_no_moment_a_vmm(tmp_path):
    question = ["qemu-system-x86_64", "--version"]
    for _ in range(100):
        with subprocess.Popen(question, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                assert process.pid not in vmms_using(tmp_path.parent)


def test_a_kill_of_a_worker_waits_for_its_successor(make_cluster):
    cluster = make_cluster(pool=0)
    sandbox = cluster.api.create()
    for kills in (1, 2):
        cluster.kill("worker-1")
        assert cluster.log("worker-1").count(f"adopted sandbox {sandbox.id}") == kills


def test_an_earlier_peak_is_no_growth():
    size_kib = 256 * 1024
    mmap.mmap(-1, size_kib * 1024, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
    assert resident_kib(os.getpid(), "VmHWM") - resident_kib(os.getpid()) > size_kib / 2
    before = reset_peak_kib(os.getpid())
    assert resident_kib(os.getpid(), "VmHWM") - before < size_kib / 2
