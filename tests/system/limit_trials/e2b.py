"""The calls that only E2B's surface has."""

import base64
import os
import select
import signal
import uuid
from contextlib import closing
from urllib.parse import quote

from harness import wait_until
from native import Socket, make_command

from .rig import padded
from .table import MIB, assert_refusal, counted, edge, tried, untried

E2B = "api-gateway/e2b"


def envd(rig, path, body=None, data=None, headers=None):
    label = uuid.UUID(rig.own_box.id.removeprefix("sbx_")).hex
    control = {"Authorization": None, "X-API-Key": rig.api.key}
    token = rig.api.get(f"/sandboxes/{label}", headers=control).expect(200)["envdAccessToken"]
    routing = {"E2b-Sandbox-Id": label, "E2b-Sandbox-Port": "49983", "X-Access-Token": token}
    usual = {"Authorization": None, "Content-Type": "application/json", **routing}
    return rig.api.post(path, body, data=data, headers={**usual, **(headers or {})})


@edge(
    "A message to a process, with its input in base64",
    f"{E2B}/envelope.h:RPC_MESSAGE_MAX",
    400,
    slow=True,
    far=4,
)
def message(rig, size):
    box, data, tag = rig.own_box, bytes(11 * MIB), f"t{size}"
    script = f"head -c {len(data)} | wc -c > {tag}; sleep 600"
    with Socket(rig.api, make_command(box, script, stdin=True, tag=tag)) as socket:
        socket.until("process_started")
        body = {"process": {"tag": tag}, "input": {"stdin": base64.b64encode(data).decode()}}
        answer = envd(rig, "/process.Process/SendInput", data=padded(body, size))
    if answer.status == 200:
        assert int(wait_until(lambda: box.sh(f"cat {tag}"))) == len(data)
    return answer


def form(paths):
    head = '--b\r\nContent-Disposition: form-data; name="file"; filename="{}"\r\n\r\nx\r\n'
    return ("".join(head.format(path) for path in paths) + "--b--\r\n").encode()


@tried("Files in one upload", f"{E2B}/upload.c:FILES_PER_UPLOAD_MAX", slow=True)
def upload_count(rig, limit):
    data = form(f"/dev/shm/up/{n}" for n in range(2 * limit))
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    assert_refusal(envd(rig, "/files", data=data, headers=kind), 413, limit)
    assert int(rig.own_box.sh("ls /dev/shm/up | wc -l")) == limit


@tried("A file's metadata", f"{E2B}/files.c:METADATA_SIZE_MAX", slow=True)
def metadata(rig, limit):
    def write(size):
        headers = {"Content-Type": "application/octet-stream", "X-Metadata-k": "v" * size}
        return envd(rig, "/files?path=/tmp/a", data=b"x", headers=headers)

    for size in (limit, 10 * limit):
        assert_refusal(write(size), 400, limit)
    within = limit - 100  # the filesystem's own overhead counts too
    assert write(within).expect(200)[0]["metadata"] == {"k": "v" * within}


@tried("Entries in a folder's listing", f"{E2B}/filesystem.c:ENTRIES_MAX", slow=True)
def listing(rig, limit):
    def listed():
        return envd(rig, "/filesystem.Filesystem/ListDir", {"path": "/mnt", "depth": 1})

    rig.own_box.sh("mount -t tmpfs -o nr_inodes=0 none /mnt", user="root")
    script = (
        "import os\nos.mknod('/mnt/0')\nfor n in range(1, {}): os.link('/mnt/0', f'/mnt/{{n}}')"
    )
    assert rig.own_box.exec(["python3", "-c", script.format(limit)]).exit_code == 0
    assert len(listed().expect(200)["entries"]) == limit
    rig.own_box.sh("touch /mnt/more")
    assert_refusal(listed(), 400, limit)


@counted("A sandbox's polled watchers", "workers/guest/files/watchers.c:POLLED_WATCHERS_MAX", 429)
def watchers(rig, index):
    return envd(rig, "/filesystem.Filesystem/CreateWatcher", {"path": "/tmp"})


untried(
    "Sandboxes searched for a signed URL that names none",
    f"{E2B}/signers.c:SIGNERS_MAX",
    "no test machine holds so many sandboxes",
)
untried(
    "Tokens that they try in a second",
    f"{E2B}/signers.c:TRIALS_PER_SECOND_MAX",
    "it takes thousands of sandboxes",
)


@tried("Such searches that wait, in a gateway", f"{E2B}/signers.c:SEARCHES_MAX", slow=True)
def searches(rig, limit):
    cluster, beyond = rig.start(), 100
    signature = quote("v1_" + base64.b64encode(bytes(32)).decode().rstrip("="))

    def search():
        path = f"/files?path=/etc/passwd&signature={signature}"
        sent = cluster.api.send("GET", path, headers={"Authorization": None})
        return rig.cleanup.enter_context(closing(sent))

    os.kill(cluster.pid("redis"), signal.SIGSTOP)  # each search waits for its list of sandboxes
    try:
        sent = [search() for _ in range(limit + beyond)]
        sockets = [each.sock for each in sent]
        wait_until(lambda: len(select.select(sockets, [], [], 0)[0]) >= beyond)
    finally:
        os.kill(cluster.pid("redis"), signal.SIGCONT)
    statuses = [each.getresponse().status for each in sent]
    assert (statuses.count(401), statuses.count(429)) == (limit, beyond)
