"""Files, watches and signed URLs, through the Python SDK."""

import hashlib
import io
import os
import time
from urllib.parse import urlsplit

import pytest
from e2b import (
    AuthenticationException,
    FileNotFoundException,
    FilesystemEventType,
    FileType,
    InvalidArgumentException,
)

from blocking import is_async
from harness import SANITIZED, resident_kib, wait_until
from wire import ENVD_PORT, by_name

ODD_NAME = 'données 日本 🙂 +%20#"\\.txt'
ANONYMOUS = {"Authorization": None}
RAW = {**ANONYMOUS, "Content-Type": "application/octet-stream"}


def target_of(url):
    parts = urlsplit(url)
    return f"{parts.path}?{parts.query}"


@pytest.mark.parametrize("options", [{}, {"use_octet_stream": True}, {"gzip": True}], ids=str)
def test_write_and_read(shared, folder, options):
    path = f"{folder}/new/file"
    for content in (os.urandom(1 << 20) + bytes(1 << 20), b"", "é\r\n--".encode()):
        written = shared.files.write(path, content, **options)
        assert (written.name, written.type, written.path) == ("file", FileType.FILE, path)
        assert shared.files.read(path, format="bytes") == content
    assert shared.files.read(path) == "é\r\n--"
    shared.files.write(path, io.BytesIO(b"streamed"), **options)
    assert b"".join(shared.files.read(path, format="stream")) == b"streamed"


def test_entries(shared, folder):
    shared.files.write(f"{folder}/b/c", "12345", metadata={"Kind": "test"})
    assert shared.files.make_dir(f"{folder}/a")
    assert not shared.files.make_dir(f"{folder}/a")
    assert [entry.name for entry in shared.files.list(folder)] == ["a", "b"]
    _, directory, file = shared.files.list(folder, depth=2)
    assert (directory.type, directory.permissions) == (FileType.DIR, "drwxr-xr-x")
    assert (file.size, file.mode, file.permissions) == (5, 0o644, "-rw-r--r--")
    assert (file.owner, file.group, file.metadata) == ("user", "user", {"kind": "test"})
    assert abs(file.modified_time.timestamp() - time.time()) < 300

    moved = shared.files.rename(file.path, f"{folder}/d/e")
    assert moved == shared.files.get_info(f"{folder}/d/e")
    assert not shared.files.write(moved.path, "again").metadata
    shared.files.remove(folder)
    shared.files.remove(folder)
    assert not shared.files.exists(folder)


def test_errors(shared, folder):
    missing = f"{folder}/missing"
    for call in (shared.files.read, shared.files.get_info, shared.files.list):
        with pytest.raises(FileNotFoundException):
            call(missing)
    with pytest.raises(FileNotFoundException):
        shared.files.rename(missing, f"{folder}/other")
    for call in (
        lambda: shared.files.read(folder),
        lambda: shared.files.write(folder, "x"),
        lambda: shared.files.list("/etc/passwd"),
        lambda: shared.files.make_dir("/etc/passwd"),
        lambda: shared.files.remove(""),
        lambda: shared.files.write(missing, "x", metadata={"a": "x" * 5000}),
    ):
        with pytest.raises(InvalidArgumentException):
            call()
    for call in (shared.files.read, shared.files.get_info):
        with pytest.raises(AuthenticationException):
            call("a", user="nobody-here")


def test_odd_names(shared, folder):
    single, *batch = paths = [f"{folder}/{number}{ODD_NAME}" for number in range(3)]
    assert shared.files.write(single, single).path == single
    written = shared.files.write_files([{"path": path, "data": path} for path in batch])
    assert [info.path for info in written] == batch
    assert [entry.path for entry in shared.files.list(folder)] == paths
    for path in paths:
        assert shared.files.read(path) == path
        assert shared.files.rename(path, f"{path}{ODD_NAME}").path == f"{path}{ODD_NAME}"
        shared.files.remove(f"{path}{ODD_NAME}")
    assert shared.files.list(folder) == []


def test_ownership(shared):
    assert shared.files.write("a/b/c.txt", "x").path == "/home/user/a/b/c.txt"
    shared.commands.run("touch a/b/d && rm -r a")
    assert shared.files.write("~/mine", "x", user="root").path == "/root/mine"
    assert shared.files.get_info("/root/mine").owner == "root"
    assert not shared.files.make_dir("/tmp")
    assert shared.commands.run("stat -c '%U %a' /tmp").stdout == "root 1777\n"


def test_symbolic_links(shared, folder):
    links = "ln -s ../t/f file; ln -s ../t dir; ln -s nothing broken; ln -s self self"
    shared.commands.run(f"mkdir t l; touch t/f; cd l; {links}", cwd=folder)
    entries = shared.files.list(f"{folder}/l", depth=3)
    assert [(entry.name, entry.symlink_target) for entry in entries] == [
        ("broken", f"{folder}/l/nothing"),
        ("dir", f"{folder}/t"),
        ("file", f"{folder}/t/f"),
        ("self", f"{folder}/l/self"),
    ]
    assert [shared.files.get_info(entry.path) for entry in entries] == entries
    assert [entry.type for entry in entries[1:3]] == [FileType.DIR, FileType.FILE]
    shared.files.remove(f"{folder}/l/dir")
    assert shared.files.exists(f"{folder}/t/f")


def test_watch(shared, folder):
    events = []
    options = {"on_event": events.append} if is_async(shared) else {}
    with pytest.raises(FileNotFoundException):
        shared.files.watch_dir(f"{folder}/missing", **options)
    watch = shared.files.watch_dir(folder, recursive=True, include_entry=True, **options)

    def expect(name, kind):
        def find():
            events.extend([] if is_async(shared) else watch.get_new_events())
            return next((e for e in events if (e.name, e.type) == (name, kind)), None)

        return wait_until(find, f"{kind} of {name}")

    shared.files.make_dir(f"{folder}/sub")
    assert expect("sub", FilesystemEventType.CREATE).entry.type == FileType.DIR
    shared.files.write(f"{folder}/sub/a", "x")
    expect("sub/a", FilesystemEventType.WRITE)
    shared.commands.run("chmod 600 a; mv a b; rm b", cwd=f"{folder}/sub")
    expect("sub/a", FilesystemEventType.CHMOD)
    expect("sub/a", FilesystemEventType.RENAME)
    expect("sub/b", FilesystemEventType.CREATE)
    expect("sub/b", FilesystemEventType.REMOVE)
    watch.stop()


def test_signed_urls(api, shared, folder):
    path = f"{folder}/{ODD_NAME}"
    upload = target_of(shared.upload_url(path, use_signature_expiration=600))
    assert api.post(upload, data=b"<script>", headers=RAW).expect(200)[0]["path"] == path
    download = target_of(shared.download_url(path))
    for headers in (ANONYMOUS, by_name(shared, ENVD_PORT)):
        answer = api.get(download, headers=headers)
        assert (answer.status, answer.body) == (200, b"<script>")
        assert answer.headers["Content-Security-Policy"] == "sandbox"
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert answer.headers["Content-Disposition"].isascii()
        assert answer.headers.get_filename() == ODD_NAME

        assert api.get(upload, headers=headers).status == 401
        assert api.post(download, data=b"x", headers={**RAW, **headers}).status == 401
        assert api.get(f"{download}&username=root", headers=headers).status == 401
        expired = target_of(shared.download_url(path, use_signature_expiration=-10))
        assert api.get(expired, headers=headers).expect(401) == {
            "code": 401,
            "message": "signature is already expired",
        }


@pytest.mark.parametrize("mib", [48, pytest.param(1024, marks=pytest.mark.slow)])
def test_a_large_file_takes_no_memory(cluster, plain, tmp_path, mib):
    block = os.urandom(1 << 20)
    with (tmp_path / "large").open("w+b") as file:
        file.writelines([block] * mib)
        file.seek(0)
        expected = hashlib.file_digest(file, "md5").digest()
        file.seek(0)
        before = resident_kib(cluster.pid("gateway"))
        plain.files.write("large", file, request_timeout=0)
    (tmp_path / "large").unlink()
    received = hashlib.md5()
    for piece in plain.files.read("large", format="stream", request_timeout=0):
        received.update(piece)
    assert received.digest() == expected
    assert SANITIZED or resident_kib(cluster.pid("gateway")) - before < 16 * 1024
    plain.files.remove("large")
