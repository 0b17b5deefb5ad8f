"""Files and folders as the raw bodies of requests and responses."""

import hashlib
import io
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead
from urllib.parse import urlencode

import pytest

from harness import resident_kib, wait_until

MIB = 1 << 20
ODD_NAME = 'données 日本 🙂 +%20#".txt'


def url(sandbox, route, path, **query):
    return f"{sandbox.path}/files/{route}?{urlencode({'path': path, **query}, doseq=True)}"


def put(sandbox, path, data, route="content", headers=None, **query):
    return sandbox.api.request(
        "PUT", url(sandbox, route, path, **query), data=data, headers=headers
    )


def get(sandbox, path, route="content", headers=None, **query):
    return sandbox.api.get(url(sandbox, route, path, **query), headers=headers)


def random_chunks(size, digest):
    generator = random.Random(size)
    for offset in range(0, size, MIB):
        chunk = generator.randbytes(min(MIB, size - offset))
        digest.update(chunk)
        yield chunk


def round_trip(sandbox, size):
    sent, received = hashlib.md5(), hashlib.md5()
    answer = put(sandbox, "big/file", random_chunks(size, sent)).expect(200)
    assert answer == {"path": "/home/user/big/file", "bytes_written": size}
    assert sandbox.sh("md5sum < big/file").split()[0] == sent.hexdigest()

    connection = sandbox.api.send("GET", url(sandbox, "content", "big/file"))
    response = connection.getresponse()
    assert response.headers["Content-Length"] == str(size)
    while chunk := response.read(MIB):
        received.update(chunk)
    connection.close()
    assert received.hexdigest() == sent.hexdigest()


@pytest.mark.parametrize("size", [0, 20 << 10, 5 * MIB])
def test_uploads_and_downloads_are_exact(shared_sandbox, size):
    round_trip(shared_sandbox, size)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_file_larger_than_memory(sandbox):
    round_trip(sandbox, 1 << 30)
    agent_peak_kib = int(sandbox.sh("grep VmHWM /proc/1/status").split()[1])
    assert agent_peak_kib < 32 << 10


def test_a_range_too_large_to_cache_is_exact(shared_sandbox):
    """It is read past the page cache, in whole blocks, and must see writes that are not synced."""
    first, size = 4099, 260 * MIB + 5
    marks = {first: b"<", first + MIB // 2: b"|", first + size - 1: b">"}
    expected = bytearray(size)
    for offset, mark in marks.items():
        shared_sandbox.sh(f"printf '{mark.decode()}' | dd of=wide bs=1 seek={offset} conv=notrunc")
        expected[offset - first] = mark[0]
    answer = get(shared_sandbox, "wide", headers={"Range": f"bytes={first}-"})
    assert hashlib.md5(answer.body).digest() == hashlib.md5(expected).digest()


def test_many_transfers_at_once(shared_sandbox):
    def transfer(number):
        content = random.Random(number).randbytes(700_000)
        put(shared_sandbox, f"many/{number}", content).expect(200)
        return get(shared_sandbox, f"many/{number}").body == content

    with ThreadPoolExecutor(24) as pool:
        assert all(pool.map(transfer, range(24)))


def test_a_stalled_download_holds_little_memory_and_delays_nothing(cluster, shared_sandbox):
    def resident():
        return sum(resident_kib(cluster.pid(name)) for name in ("gateway", "worker-1"))

    shared_sandbox.sh("truncate -s 4G hollow")
    before = resident()
    connection = shared_sandbox.api.send("GET", url(shared_sandbox, "content", "hollow"))
    assert connection.getresponse().read(1) == b"\0"

    def position():
        script = "cd /proc/1; head -1 fdinfo/$(find fd -lname '*/hollow' -printf %f)"
        return int(shared_sandbox.sh(script, user="root").split()[1])

    wait_until(lambda: position() == position(), "the guest to stop reading")
    assert position() < 32 * MIB
    assert resident() - before < 32 << 10
    connection.close()
    open_files = "ls -l /proc/1/fd"
    wait_until(lambda: "hollow" not in shared_sandbox.sh(open_files, user="root"), "its close")


@pytest.mark.parametrize("path", ["broken/old", "broken/new/parents/file"])
def test_a_broken_upload_changes_nothing(shared_sandbox, path):
    def drafts():
        return shared_sandbox.sh("find /proc/1/fd -lname '*/broken/#*'", user="root")

    put(shared_sandbox, "broken/old", b"whole").expect(200)
    headers = {"Content-Length": str(4 * MIB)}
    target = url(shared_sandbox, "content", path)
    connection = shared_sandbox.api.send("PUT", target, data=bytes(2 * MIB), headers=headers)
    wait_until(drafts, "the upload to begin")
    assert get(shared_sandbox, "broken/old").body == b"whole"
    connection.close()
    wait_until(lambda: not drafts(), "the upload to end")
    assert shared_sandbox.sh("ls -A broken; cat broken/old") == "old\nwhole"


def test_a_file_that_shrinks_breaks_its_download_off(shared_sandbox):
    shared_sandbox.sh("truncate -s 1G shrinking")
    connection = shared_sandbox.api.send("GET", url(shared_sandbox, "content", "shrinking"))
    response = connection.getresponse()
    shared_sandbox.sh("truncate -s 0 shrinking")
    with pytest.raises((IncompleteRead, ConnectionError)):
        response.read()
    connection.close()


def test_a_full_disk(make_sandbox):
    sandbox = make_sandbox(resources={"disk_mib": 64})
    put(sandbox, "kept", b"whole").expect(200)
    assert sandbox.exec(["sh", "-c", "cat /dev/zero > big"]).exit_code != 0
    assert sandbox.sh("echo ok") == "ok\n"

    assert "No space left" in put(sandbox, "kept", bytes(16 * MIB)).expect(412)["message"]
    assert get(sandbox, "kept").body == b"whole"
    assert sandbox.act("pause")["state"] == sandbox.act("resume")["state"] == "succeeded"
    sandbox.api.post(f"{sandbox.path}/files:remove", {"path": "big"}).expect(200)
    put(sandbox, "kept", bytes(16 * MIB)).expect(200)


def test_odd_names_modes_and_headers(shared_sandbox):
    put(shared_sandbox, ODD_NAME, b"<script>", mode="755", user="root").expect(200)
    assert shared_sandbox.sh("stat -c '%n %U %a' /root/d*", user="root") == (
        f"/root/{ODD_NAME} root 755\n"
    )
    response = get(shared_sandbox, f"/root/{ODD_NAME}")
    assert response.body == b"<script>"
    assert all(value.isascii() for value in response.headers.values())
    assert response.headers["Content-Security-Policy"] == "sandbox"
    assert response.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("header", "status", "content_range", "body"),
    [
        ("bytes=2-4", 206, "bytes 2-4/10", b"234"),
        ("bytes=7-", 206, "bytes 7-9/10", b"789"),
        ("bytes=-2", 206, "bytes 8-9/10", b"89"),
        ("bytes=0-1,4-5", 200, None, b"0123456789"),
        ("bytes=10-", 416, "bytes */10", None),
    ],
)
def test_ranges(shared_sandbox, header, status, content_range, body):
    put(shared_sandbox, "digits", b"0123456789").expect(200)
    response = get(shared_sandbox, "digits", headers={"Range": header})
    assert (response.status, response.headers["Content-Range"]) == (status, content_range)
    assert body is None or response.body == body


def test_refusals(shared_sandbox):
    assert get(shared_sandbox, "/no/such").status == 404
    assert get(shared_sandbox, "/etc").status == 400
    assert get(shared_sandbox, "/etc/passwd", route="archive").status == 400
    assert put(shared_sandbox, "/etc", b"x").status == 400
    assert put(shared_sandbox, "", b"x").status == 400
    assert put(shared_sandbox, "x", b"x", mode="9").status == 400
    assert put(shared_sandbox, "x", b"x", headers={"Content-Encoding": "gzip"}).status == 415
    assert put(shared_sandbox, "x", b"not a tar" * 200, route="archive").status == 400


def member(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, io.BytesIO(content)


def tar_of(*members, tar_format=tarfile.PAX_FORMAT):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tar_format) as tar:
        for info, content in members:
            tar.addfile(info, content)
    return archive.getvalue()


def download_tar(sandbox, path, **query):
    response = get(sandbox, path, route="archive", **query)
    assert response.status == 200, response
    return tarfile.open(fileobj=io.BytesIO(response.body))


@pytest.mark.parametrize("tar_format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_folder_travels_both_ways(shared_sandbox, tar_format):
    folder = f"/home/user/trees/{tar_format}"
    large = random.randbytes(3 * MIB)
    long_name = "deep/" + "n" * 200 + "/" + ODD_NAME
    decomposed = "e\u0301"
    archive = tar_of(
        member(".", type=tarfile.DIRTYPE, mode=0o700),
        member("./bin/run", b"#!/bin/sh\n", mode=0o755, mtime=1_000_000_000),
        member("empty", type=tarfile.DIRTYPE, mode=0o770),
        member(long_name, large),
        member(decomposed, b"1"),
        member("hard", type=tarfile.LNKTYPE, linkname="bin/run"),
        member("soft", type=tarfile.SYMTYPE, linkname=long_name),
        tar_format=tar_format,
    )
    for _ in range(2):
        answer = put(shared_sandbox, folder, archive, route="archive").expect(200)
        assert answer == {"entries_written": 6, "bytes_written": len(large) + 11}
    assert (
        shared_sandbox.sh("mkfifo pipe; find . ! -user user; stat -c %a .", cwd=folder) == "755\n"
    )

    with download_tar(shared_sandbox, folder) as tar:
        folders = {"bin", "deep", long_name.rpartition("/")[0], "empty"}
        assert set(tar.getnames()) == folders | {"bin/run", long_name, decomposed, "hard", "soft"}
        assert tar.extractfile(long_name).read() == large
        assert tar.extractfile("hard").read() == b"#!/bin/sh\n"
        assert tar.getmember("soft").linkname == long_name
        assert tar.getmember("empty").mode == 0o770
        run = tar.getmember("bin/run")
        assert (run.mode, run.mtime) == (0o755, 1_000_000_000)
    with download_tar(shared_sandbox, folder, glob=["**/run", "h*"]) as tar:
        assert tar.getnames() == ["bin/run", "hard"]


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", {})],
        [("/home/user/escaped", {})],
        [("up", {"type": tarfile.SYMTYPE, "linkname": ".."}), ("up/escaped", {})],
        [("abs", {"type": tarfile.SYMTYPE, "linkname": "/home/user"}), ("abs/escaped", {})],
        [("escaped", {"type": tarfile.LNKTYPE, "linkname": "../.bashrc"})],
    ],
)
def test_an_archive_cannot_write_outside_its_folder(shared_sandbox, members):
    archive = tar_of(*(member(name, **fields) for name, fields in members))
    assert "outside" in put(shared_sandbox, "jail", archive, route="archive").expect(400)["message"]
    assert shared_sandbox.sh("find . -name escaped") == ""


def test_a_cut_archive_leaves_no_partial_file(shared_sandbox):
    archive = tar_of(member("first", b"1"), member("second", bytes(MIB)))
    assert put(shared_sandbox, "cut", archive[: MIB // 2], route="archive").status == 400
    assert shared_sandbox.sh("ls -A cut") == "first\n"
