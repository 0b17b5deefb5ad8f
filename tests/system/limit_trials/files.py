"""The native API's calls on files."""

import base64
import os

from native import follow, token_header

from .table import KIB, assert_refusal, edge, elsewhere, split, tried

WRITES = "api-gateway/native/file_writes.c"


def call(box, verb, headers=None, **body):
    return box.api.post(f"{box.path}/files:{verb}", body, headers=headers)


def content(box, path):
    return box.api.get(f"{box.path}/files/content?path={path}")


def encoded(data):
    return base64.b64encode(data).decode()


@tried("A path is shorter than", "GUEST_PATH_MAX")
def path_length(rig, limit):
    def path_of(size):
        parts = split(size - len(rig.folder), 200)
        return rig.folder + "".join("/" + "d" * (each - 1) for each in parts)

    for size in (limit, 100 * limit):
        assert_refusal(call(rig.box, "mkdir", path=path_of(size)), 400, limit)
    call(rig.box, "write", path=path_of(limit - 1), data_base64="aGk=", parents=True).expect(200)
    assert content(rig.box, path_of(limit - 1)).body == b"hi"


@edge("`files:read`", "api-gateway/native/files.c:READ_LENGTH_MAX", 400, slow=True)
def read(rig, size):
    rig.box.sh(f"truncate -s 1G {rig.folder}/a")
    answer = call(rig.box, "read", path=f"{rig.folder}/a", length=size)
    assert answer.status != 200 or answer.body == bytes(size)
    return answer


@edge("`files:write`", f"{WRITES}:WRITE_SIZE_MAX", 413, slow=True, far=4)
def write(rig, size):
    data, path = os.urandom(size), f"{rig.folder}/a"
    answer = call(rig.box, "write", path=path, data_base64=encoded(data))
    stored = content(rig.box, path)
    assert stored.body == data if answer.status == 200 else stored.status == 404
    return answer


def batch(rig, files):
    entries = [{"path": path, "data_base64": encoded(data)} for path, data in files.items()]
    answer = call(rig.box, "write_batch", entries=entries)
    listed = call(rig.box, "list", path=rig.folder).expect(200)["entries"]
    wanted = {path: len(data) for path, data in files.items()} if answer.status == 200 else {}
    assert {entry["path"]: entry["size_bytes"] for entry in listed} == wanted
    return answer


@edge("Entries in a `files:write_batch`", f"{WRITES}:BATCH_ENTRIES_MAX", 400, slow=True)
def batch_entries(rig, count):
    return batch(rig, {f"{rig.folder}/{n}": b"x" for n in range(count)})


@edge("Data and paths in a `files:write_batch`", f"{WRITES}:BATCH_SIZE_MAX", 400, slow=True)
def batch_size(rig, size):
    path = f"{rig.folder}/a"
    return batch(rig, {path: bytes(size - len(path))})


elsewhere(
    "Entries in a `files:list`",
    "api-gateway/native/files.c:LIST_ENTRIES_MAX",
    "system/test_files.py::test_a_listing_holds_ten_thousand_entries_and_no_more",
)


def globbed(rig, globs):
    answer = call(rig.box, "list", path="/etc", depth=1, globs=[*globs, "passwd"])
    assert answer.status != 200 or [entry["name"] for entry in answer.json["entries"]] == ["passwd"]
    return answer


@edge("Globs in a list", "FILE_GLOBS_MAX", 400)
def glob_count(rig, count):
    return globbed(rig, [f"none{n}" for n in range(count - 1)])


@edge("Globs in all, with a byte more for each", "FILE_GLOBS_TOTAL_MAX", 400)
def globs_total(rig, size):
    return globbed(rig, ["g" * (each - 1) for each in split(size - len("passwd") - 1, KIB)])


@tried(
    "A sandbox's watches, with the change log's roots",
    "workers/guest/files/watch.h:WATCHES_MAX",
    slow=True,
)
def watches(rig, limit):
    box = rig.own_box

    def session():
        return rig.api.post(f"{box.path}/file-watch-sessions", {"path": "/tmp"}).expect(201)

    streams = [rig.cleanup.enter_context(follow(rig.api, session())) for _ in range(limit)]
    for stream in streams:
        stream.until("attached")
    extra = session()
    refused = rig.api.get(extra["attach"]["events_url"], headers=token_header(extra))
    assert_refusal(refused, 429, limit)
    box.sh("touch /tmp/seen")
    assert {stream.until("file_event")[-1].data["path"] for stream in streams} == {"/tmp/seen"}


@edge("Roots of the change log", "CHANGE_ROOTS_MAX", 400, slow=True)
def roots(rig, count):
    box = rig.own_box
    folders = [f"/tmp/r{n}" for n in range(count)]
    box.exec(["mkdir", "-p", *folders])
    answer = call(box, "changes_enable", roots=folders)
    if answer.status == 200:
        box.exec(["touch", *(f"{folder}/a" for folder in folders)])
        assert {file["root"] for file in call(box, "modified").json["files"]} == set(folders)
    return answer


@tried("Files in the change log, or 2 MiB of paths if fewer", "CHANGE_LOG_FILES_MAX", slow=True)
def change_log(rig, limit):
    box = rig.own_box
    box.sh("mkdir /dev/shm/log")
    call(box, "changes_enable", roots=["/dev/shm/log"]).expect(200)

    def touch(first, last):
        for start in range(first, last, 1000):  # a few at a time, so that the kernel drops none
            box.sh(f"cd /dev/shm/log; seq {start} {start + 999} | xargs touch")
            changes = call(box, "modified").expect(200)
        return len(changes["files"]), changes["overflowed"]

    assert touch(0, limit) == (limit, False)
    assert touch(limit, limit + 2000) == (limit, True)


@tried(
    "Writes and renames that a repeat cannot make again",
    "workers/guest/files/once.c:REMEMBERED_MAX",
    slow=True,
)
def remembered_writes(rig, limit):
    box = rig.own_box

    def append(key, path, count):
        entries = [{"path": path, "data_base64": "eA==", "append": True}] * count
        call(box, "write_batch", {"Idempotency-Key": f"{box.id}{key}"}, entries=entries).expect(200)

    def repeat_first():
        append("first", "/dev/shm/first", 1)
        return content(box, "/dev/shm/first").body

    assert repeat_first() == b"x"
    for key, count in enumerate(split(limit - 1, 256)):
        append(key, "/dev/shm/others", count)
    assert repeat_first() == b"x"
    append("last", "/dev/shm/others", 1)
    assert repeat_first() == b"xx"
