"""SPACE's file verbs, on a real guest."""

import base64
import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

ODD_NAME = 'données 日本 🙂 +%20#".txt'

_folder_numbers = itertools.count()


def b64(data):
    return base64.b64encode(data).decode()


class Files:
    """The verbs of one sandbox, and a fresh folder to use them in."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.folder = f"/home/user/case-{next(_folder_numbers)}"
        self.call("mkdir", path=self.folder).expect(200)

    def __truediv__(self, name):
        return f"{self.folder}/{name}"

    def call(self, verb, key=None, **body):
        headers = {"Idempotency-Key": key}
        return self.sandbox.api.post(f"{self.sandbox.path}/files:{verb}", body, headers=headers)

    def write(self, path, data, **body):
        return self.call("write", path=path, data_base64=b64(data), **body)

    def read(self, path, offset=0, length=1 << 20):
        response = self.call("read", path=path, offset=offset, length=length)
        assert response.status == 200, response
        return response.body

    def stat(self, path):
        return self.call("stat", path=path).expect(200)["entry"]

    def names(self, **body):
        entries = self.call("list", path=self.folder, **body).expect(200)["entries"]
        return [entry["path"].removeprefix(self.folder + "/") for entry in entries]

    def sh(self, script, **body):
        return self.sandbox.sh(script, cwd=self.folder, **body)


@pytest.fixture
def files(shared_sandbox):
    return Files(shared_sandbox)


def test_write_stat_and_read_ranges(files):
    content = bytes(range(256)) * 40
    assert files.write(files / "f", content).expect(200) == {"bytes_written": len(content)}

    entry = files.stat(files / "f")
    assert entry.pop("modified_at").endswith("Z")
    assert entry == {
        "path": files / "f",
        "name": "f",
        "file_type": "file",
        "size_bytes": len(content),
        "mode": 0o644,
        "owner_uid": 1000,
        "owner_gid": 1000,
        "symlink_target": None,
        "link_count": 1,
    }
    assert files.read(files / "f") == content
    assert files.read(files / "f", offset=300, length=5) == content[300:305]
    assert files.read(files / "f", offset=len(content) - 2) == content[-2:]
    assert files.read(files / "f", offset=1 << 40) == b""


def test_relative_paths_start_at_the_users_home(files):
    files.write("~/x/../relative", b"a").expect(200)
    assert files.stat("relative")["path"] == "/home/user/relative"
    files.write("relative", b"b", user="root").expect(200)
    assert files.stat("/root/relative")["owner_uid"] == 0


def test_odd_names_survive_every_verb(files):
    path, renamed, batched = files / ODD_NAME, files / f"2 {ODD_NAME}", files / f"3\n{ODD_NAME}"
    content = ODD_NAME.encode()
    files.write(path, content).expect(200)
    files.call("write_batch", entries=[{"path": batched, "data_base64": b64(content)}]).expect(200)
    assert files.stat(path)["name"] == ODD_NAME
    files.call("rename", old_path=path, new_path=renamed).expect(200)
    assert files.names() == [f"2 {ODD_NAME}", f"3\n{ODD_NAME}"]
    assert files.read(renamed) == files.read(batched) == content
    files.call("remove", path=renamed).expect(200)
    assert files.sh("printf %s *") == f"3\n{ODD_NAME}"


def test_a_name_that_is_not_utf8_does_not_spoil_a_listing(files):
    files.sh("touch \"$(printf 'a\\377')\" b")
    assert files.names() == ["a\ufffd", "b"]


def test_new_files_and_parents_belong_to_the_user(files):
    files.write(files / "a/b/c.txt", b"x", parents=True).expect(200)
    files.sh("touch a/b/d && rm -r a")

    before = files.stat("/tmp")
    files.call("mkdir", path="/tmp").expect(200)
    files.write("/tmp/made/f", b"x", parents=True).expect(200)
    after = files.stat("/tmp")
    assert (after["owner_uid"], after["mode"]) == (before["owner_uid"], 0o1777)


def test_an_overwrite_keeps_mode_owner_and_links(files):
    files.sh("echo old > script; chmod 750 script; chown 7:8 script", user="root")
    files.sh("echo longer-old > first; ln first second; ln -s sub/../first link; mkdir sub")
    files.write(files / "script", b"new").expect(200)
    files.write(files / "link", b"new").expect(200)
    assert files.sh("stat -c '%a %u:%g' script; cat second; readlink link") == (
        "750 7:8\nnewsub/../first\n"
    )


def test_a_write_through_a_dangling_link_makes_its_target(files):
    files.sh("ln -s target link")
    files.write(files / "link", b"x").expect(200)
    assert files.read(files / "target") == b"x"


def test_symbolic_links_are_listed_and_removed_as_links(files):
    files.sh("mkdir d; touch d/f; ln -s d/f file; ln -s d dir; ln -s none dangling; ln -s me me")
    entries = files.call("list", path=files.folder, depth=3).expect(200)["entries"]
    targets = {entry["name"]: entry["symlink_target"] for entry in entries}
    links = {"file": "d/f", "dir": "d", "dangling": "none", "me": "me"}
    assert targets == {"d": None, "f": None, **links}
    assert {files.stat(files / name)["file_type"] for name in links} == {"symlink"}
    assert files.write(files / "me", b"").status == 400

    files.call("remove", path=files / "dir/", recursive=True).expect(200)
    assert files.names(depth=2) == ["d", "d/f", "dangling", "file", "me"]


def test_listing_depth_globs_and_limit(files):
    files.sh("mkdir -p a/b a.d; touch a/x.py a/b/y.py a/b/y.txt z.py")
    assert files.names() == ["a", "a.d", "z.py"]
    assert files.names(depth=2) == ["a", "a/b", "a/x.py", "a.d", "z.py"]
    assert files.names(globs=["a/**/*.py", "z.*"]) == ["a/b/y.py", "a/x.py", "z.py"]
    assert files.call("list", path=files / "z.py").status == 400


@pytest.mark.slow
def test_a_listing_holds_ten_thousand_entries_and_no_more(files):
    files.sh("seq 10000 | xargs touch")
    assert len(files.names()) == 10000
    files.sh("touch one-more")
    assert "10000" in files.call("list", path=files.folder).expect(400)["message"]
    files.call("remove", path=files.folder, recursive=True).expect(200)


def test_pipes_and_devices_are_refused_at_once(files):
    files.sh("mkfifo pipe")
    for path in (files / "pipe", "/dev/zero"):
        assert files.stat(path)["file_type"] == "other"
        assert "not a regular" in files.call("read", path=path, length=1).expect(400)["message"]
        assert "not a regular" in files.write(path, b"x").expect(400)["message"]


def test_files_of_proc_can_be_read_and_written(files):
    assert files.read("/proc/version").startswith(b"Linux version")
    files.write("/proc/sys/kernel/domainname", b"written").expect(200)
    assert files.read("/proc/sys/kernel/domainname") == b"written\n"


def test_remove_and_mkdir_rules(files):
    files.sh("mkdir -p full/sub; touch full/sub/f file")
    assert files.call("remove", path=files / "absent").expect(200) == {"ok": True}
    assert files.call("remove", path=files / "full").status == 409
    assert files.call("remove", path="/", recursive=True).status == 400
    assert files.call("mkdir", path=files / "file").status == 400
    assert files.call("mkdir", path=files / "x/y", parents=False).status == 404
    files.call("remove", path=files / "full", recursive=True).expect(200)
    assert files.names() == ["file"]


def test_rename_crosses_mounts_and_moves_the_images_folders(files):
    files.sh("mkdir -p d/sub; echo x > d/sub/f; chmod 700 d/sub/f; ln -s sub/f d/link")
    files.call("rename", old_path=files / "d", new_path="/dev/shm/d").expect(200)
    assert files.sh("ls; cat /dev/shm/d/link; stat -c '%U %a' /dev/shm/d/sub/f") == "x\nuser 700\n"

    files.call("rename", old_path="/etc/skel", new_path=files / "skel").expect(200)
    assert "skel/.bashrc" in files.names(depth=2)
    assert files.call("stat", path="/etc/skel").status == 404


@pytest.mark.parametrize(
    ("verb", "body"),
    [
        ("stat", {"path": "/no/such"}),
        ("stat", {"path": "/etc/passwd/below"}),
        ("list", {"path": "/no/such"}),
        ("read", {"path": "/no/such", "length": 1}),
        ("write", {"path": "/no/such", "data_base64": ""}),
        ("rename", {"old_path": "/no/such", "new_path": "/tmp/x"}),
    ],
)
def test_a_missing_path_is_told_from_a_missing_sandbox(files, verb, body):
    error = files.call(verb, **body).expect(404)
    assert error["details"] == [{"key": "resource", "value": "path"}]


@pytest.mark.parametrize(
    ("verb", "body", "named"),
    [
        ("stat", {}, "path"),
        ("stat", {"path": ""}, "path"),
        ("stat", {"path": "x" * 5000}, "path"),
        ("stat", {"path": "/", "user": "nobody-here"}, "nobody-here"),
        ("list", {"path": "/", "depth": 0}, "depth"),
        ("list", {"path": "/", "globs": ["../x"]}, "../x"),
        ("read", {"path": "/etc/passwd"}, "length"),
        ("read", {"path": "/etc/passwd", "length": (16 << 20) + 1}, "length"),
        ("read", {"path": "/etc", "length": 1}, "directory"),
        ("write", {"path": "/tmp/x", "data_base64": "?"}, "data_base64"),
        ("write", {"path": "/tmp/new/", "data_base64": ""}, "name"),
        ("write_batch", {"entries": [{"path": "x", "data_base64": ""}] * 257}, "256"),
        ("write_batch", {"entries": [7]}, "entries[0]"),
        ("rename", {"old_path": "/home", "new_path": "/home/user/x"}, "inside"),
        ("modified", {"since": "yesterday"}, "since"),
        ("modified", {"window_seconds": 1, "cursor": "1-1"}, "only one"),
    ],
)
def test_bad_requests_name_their_fault(files, verb, body, named):
    assert named in files.call(verb, **body).expect(400)["message"]


def test_a_write_carries_sixteen_mebibytes_and_no_more(files):
    content = bytes(16 << 20)
    assert files.write(files / "f", content).expect(200) == {"bytes_written": len(content)}
    assert files.write(files / "f", content + b"x").status == 413
    assert files.stat(files / "f")["size_bytes"] == len(content)


def test_a_repeated_append_happens_once(files):
    key = str(uuid.uuid4())
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(
            lambda _: files.write(files / "f", b"ab", append=True, key=key), range(4)
        )
        assert [answer.expect(200) for answer in answers] == [{"bytes_written": 2}] * 4
    files.write(files / "f", b"c", append=True).expect(200)
    assert files.read(files / "f") == b"abc"

    conflict = files.write(files / "f", b"other", append=True, key=key).expect(409)
    assert conflict["code"] == "idempotency_conflict"


def test_appends_at_once_all_arrive_whole(files):
    pieces = [bytes([letter]) * 300_000 for letter in b"abcd"]
    with ThreadPoolExecutor(len(pieces)) as pool:
        list(
            pool.map(lambda piece: files.write(files / "f", piece, append=True).expect(200), pieces)
        )
    content = files.read(files / "f", length=4 << 20)
    assert sorted(content[at : at + 300_000] for at in range(0, len(content), 300_000)) == pieces


def test_a_repeated_rename_succeeds_and_a_repeated_mkdir_runs_again(files):
    key = str(uuid.uuid4())
    for _ in range(2):
        files.call("mkdir", key=key, path=files / "a").expect(200)
        files.call("rename", key=key, old_path=files / "a", new_path=files / "b").expect(200)
    assert files.names() == ["a", "b"]


def test_a_batch_that_failed_midway_resumes_under_its_key(files):
    key = str(uuid.uuid4())
    entries = [
        {"path": files / "log", "data_base64": b64(b"1"), "append": True},
        {"path": files / "sub/f", "data_base64": b64(b"2")},
        {"path": files / "log", "data_base64": b64(b"3"), "append": True},
    ]
    assert "1 of 3" in files.call("write_batch", key=key, entries=entries).expect(404)["message"]
    files.sh("mkdir sub")
    assert files.call("write_batch", key=key, entries=entries).expect(200) == {"files_written": 3}
    assert files.sh("cat log sub/f") == "132"


def watch(files, path, last_event_id=None, **body):
    api = files.sandbox.api
    created = api.post(f"{files.sandbox.path}/file-watch-sessions", {"path": path, **body})
    attach = created.expect(201)["attach"]
    headers = {"Authorization": f"Bearer {attach['token']}", "Last-Event-ID": last_event_id}
    events = api.events(attach["events_url"], headers=headers)
    assert next(events).type == "attached"
    return events


def changes_until(files, events, last_name):
    """Each event as (kind, name), up to the first for `last_name`."""
    seen = []
    for event in events:
        name = event.data["path"].removeprefix(files.folder + "/")
        if name == last_name:
            return seen
        seen.append((event.data["kind"], name))
    raise AssertionError(f"the watch ended after {seen}")


def test_a_watch_reports_each_kind_of_change_at_once(files):
    with watch(files, files.folder) as events:
        files.sh("echo x > a; chmod 600 a; mv a b; rm b; mkdir sub; touch sub/unseen; mkdir end")
        assert changes_until(files, events, "end") == [
            ("created", "a"),
            ("modified", "a"),
            ("chmod", "a"),
            ("renamed", "a"),
            ("created", "b"),
            ("removed", "b"),
            ("created", "sub"),
        ]


def test_a_watch_shows_the_apis_writes_without_their_drafts(files):
    with watch(files, files.folder) as events:
        files.write(files / "f", b"1").expect(200)
        files.write(files / "f", b"2").expect(200)
        files.call("mkdir", path=files / "end").expect(200)
        expected = [("created", "f"), ("modified", "f"), ("modified", "f")]
        assert changes_until(files, events, "end") == expected


def test_a_recursive_watch_follows_new_and_moved_folders(files):
    with watch(files, files.folder, recursive=True) as events:
        files.sh("mkdir -p a/b/c; echo x > a/b/c/f")
        created = [
            name for kind, name in changes_until(files, events, "a/b/c/f") if kind == "created"
        ]
        assert created == ["a", "a/b", "a/b/c"]
        files.sh("mv a moved")
        changes_until(files, events, "moved/b/c/f")
        files.sh("rm moved/b/c/f; mkdir end")
        assert ("removed", "moved/b/c/f") in changes_until(files, events, "end")


def test_a_watch_of_one_file_resumes_with_a_resync(files):
    files.sh("touch f")
    with watch(files, files / "f", last_event_id="7") as events:
        resync = next(events)
        assert (resync.id, resync.data["reason"]) == ("8", "cursor_replay_unavailable")
        files.sh("touch other; echo x >> f")
        event = next(events)
        assert event.id == "9"
        assert event.data == {
            "type": "file_event",
            "seq": 1,
            "path": files / "f",
            "kind": "modified",
        }


def test_the_change_log(files):
    def modified(**query):
        answer = files.call("modified", **query).expect(200)
        return {file["path"]: file["kinds"] for file in answer.pop("files")}, answer

    assert modified()[1]["monitoring_enabled"] is False
    settings = {"roots": [files.folder], "exclude_globs": ["*.log"]}
    status = files.call("changes_enable", **settings).expect(200)
    assert status["monitoring_enabled"]

    files.sh("mkdir .git src; echo x > src/a; echo x > src/a.log; echo x > .git/HEAD")
    changed, first = modified(window_seconds=3600)
    assert changed == {"src": ["created"], "src/a": ["created", "modified"]}
    assert not first["overflowed"]

    assert files.call("changes_enable", **settings).expect(200) == status
    assert files.call("changes_enable", roots=["/no/such"]).status == 404
    files.sh("rm src/a")
    assert modified(cursor=first["cursor"])[0] == {"src/a": ["removed"]}
    assert modified(since=status["observed_since"])[0].keys() == {"src", "src/a"}
    assert modified(since="2999-01-01T00:00:00.5+02:00")[0] == {}
    assert files.call("modified", cursor="nonsense").status == 400

    assert files.call("changes_disable").expect(200)["monitoring_enabled"] is False
    assert modified()[0] == {}
