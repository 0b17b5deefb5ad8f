"""The parts of E2B's protocols that its clients do not reach, and input that they never send."""

import base64
import gzip
import hashlib
import os
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import wait_until
from wire import ENVD_PORT, STREAM_TYPE, Envd, control, envelope, read_frame, routed

START = "/process.Process/Start"
RAW = {"Content-Type": "application/octet-stream"}
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


@pytest.fixture(scope="module")
def envd(api, plain):
    return Envd(api, plain)


def form_part(name, filename, content):
    head = f'--b\r\nContent-Disposition: form-data; name="{name}"; filename="{filename}"\r\n\r\n'
    return head.encode() + content + b"\r\n"


def error_of(response):
    while (frame := read_frame(response))[0] == 0:
        pass
    assert response.read() == b""
    return frame[1]["error"]["code"]


def test_an_idempotent_create(api):
    key = {"Idempotency-Key": str(uuid.uuid4())}
    body = {"templateID": "base"}
    with ThreadPoolExecutor(3) as pool:
        answers = list(
            pool.map(lambda _: control(api, "POST", "/v2/sandboxes", body, **key), range(3))
        )
    first = answers[0].expect(201)
    assert [answer.expect(201) for answer in answers] == [first] * 3
    other = control(api, "POST", "/v2/sandboxes", {**body, "timeout": 9}, **key).expect(409)
    assert other["error_code"] == "idempotency_request_mismatch"
    control(api, "DELETE", f"/sandboxes/{first['sandboxID']}").expect(204)
    assert "ended" in control(api, "POST", "/v2/sandboxes", body, **key).expect(409)["message"]


def setting_header(name, value):
    return {"network": {"rules": {"a.test": [{"transform": {"headers": {name: value}}}]}}}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"templateID": None}, "templateID"),
        ({"timeout": -1}, "timeout"),
        ({"envVars": {"A": 1}}, "envVars"),
        ({"metadata": []}, "metadata"),
        ({"network": {"httpsPorts": [443]}}, "httpsPorts"),
        ({"network": {"egressProxy": {"address": "a.test:1", "tls": {"enabled": True}}}}, "tls"),
        ({"network": {"egressProxy": {"address": "a.test"}}}, "HOST:PORT"),
        ({"network": {"dnsServers": ["a.test"]}}, "dnsServers"),
        ({"network": {"allowOut": ["a.test"]}}, "0.0.0.0/0"),
        ({"network": {"allowOut": [""], "denyOut": ["0.0.0.0/0"]}}, "allowOut"),
        ({"network": {"rules": {"a.test": [{"match": {}}]}}}, "match"),
        ({"network": {"rules": {"a.test": [{}, {}]}}}, "one rule"),
        (setting_header("A", "${e2b.identity.tokens.aws}"), "identity tokens"),
        (setting_header("A", "${e2b.secret.a}"), "placeholder"),
        (setting_header("A", "[redacted]"), "send the value"),
        (setting_header("A", "one\r\nB: two"), "line break"),
        (setting_header("Host", "b.test"), "Host"),
        ({"network": {"denyIn": ["192.0.2.1"]}}, "denyIn"),
        ({"network": {"denyOut": ["a.test"]}}, "a.test"),
        ({"network": {"allowPublicTraffic": "false"}}, "allowPublicTraffic"),
        ({"network": {"maskRequestHost": "a\r\nB: c"}}, "maskRequestHost"),
    ],
)
def test_a_bad_create_names_the_cause(api, fields, cause):
    error = control(api, "POST", "/v2/sandboxes", {"templateID": "base", **fields}).expect(400)
    assert error["code"] == 400 and cause in error["message"]


@pytest.mark.parametrize(
    "query", ["state=gone", "order=up", "limit=x", "nextToken=x", "metadata=a", "startedAfter=now"]
)
def test_a_bad_list_names_the_cause(api, query):
    error = control(api, "GET", f"/v2/sandboxes?{query}").expect(400)
    assert query.split("=")[0] in error["message"]


def test_routes_that_no_client_calls(api, make):
    sandbox = make(timeout=100)
    path = f"/sandboxes/{sandbox.sandbox_id}"
    control(api, "POST", f"{path}/refreshes", {"duration": 1000}).expect(204)
    end = sandbox.get_info().end_at
    control(api, "POST", f"{path}/refreshes").expect(204)
    assert sandbox.get_info().end_at == end
    assert (end - sandbox.get_info().started_at).total_seconds() >= 1000
    survey = f"/sandboxes/metrics?sandbox_ids={sandbox.sandbox_id},{'0' * 32},x"
    assert list(control(api, "GET", survey).expect(200)["sandboxes"]) == [sandbox.sandbox_id]

    def is_listed():
        return sandbox.sandbox_id in control(api, "GET", "/sandboxes").body.decode()

    control(api, "POST", f"{path}/resume").expect(409)
    assert is_listed()
    sandbox.pause()
    assert not is_listed()
    logs = control(api, "GET", f"/v2{path}/logs").expect(200)["logs"]
    assert [entry["message"] for entry in logs] == ["Sandbox created from base", "Sandbox paused"]
    control(api, "POST", f"/v2{path}/connect", {"memory": "no"}).expect(400)
    control(api, "POST", f"{path}/resume", {"timeout": 100}).expect(201)
    control(api, "POST", f"/v2{path}/connect").expect(200)


def test_small_routes(api, plain, envd):
    assert api.get("/health", headers=routed(plain, ENVD_PORT)).status == 204
    assert envd.request("GET", "/envs").expect(200)["E2B_SANDBOX_ID"] == plain.sandbox_id
    assert envd.request("GET", "/metrics").expect(200)["cpu_count"] == 1


def test_cors(api, envd):
    asked = "authorization,e2b-sandbox-id,e2b-sandbox-port,x-access-token"
    headers = {"Authorization": None, "Access-Control-Request-Headers": asked}
    preflight = api.request("OPTIONS", START, headers=headers)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, asked)
    for answer in (preflight, envd.request("GET", "/envs"), envd.request("GET", "/files?path=/x")):
        assert answer.headers["Access-Control-Allow-Origin"] == "*"


def test_a_tag_a_keepalive_and_sigterm(envd):
    start = envelope({"process": {"cmd": "cat"}, "tag": "mine"})
    events = envd.stream(START, start, {"Keepalive-Ping-Interval": "1"})
    assert "start" in read_frame(events)[1]["event"]
    assert read_frame(events) == (0, {"event": {"keepalive": {}}})

    selector = {"process": {"tag": "mine"}}
    impatient = {"Connect-Timeout-Ms": "100"}
    follower = envd.stream("/process.Process/Connect", envelope(selector), impatient)
    assert error_of(follower) == "deadline_exceeded"
    envd.request("POST", "/process.Process/SendSignal", {**selector, "signal": 15}).expect(200)
    while "end" not in (event := read_frame(events)[1]["event"]):
        pass
    assert event["end"]["status"] == "signal: terminated"
    assert read_frame(events) == (2, {})


def test_a_client_that_stalls_and_leaves_frees_the_process(plain, envd):
    command = {"cmd": "sh", "args": ["-c", "head -c 60M /dev/zero; touch /tmp/past"]}
    events = envd.stream(START, envelope({"process": command}))
    assert "start" in read_frame(events)[1]["event"]
    plain.commands.run("sleep 1")
    assert not plain.files.exists("/tmp/past")
    events.close()
    events.connection.close()
    wait_until(lambda: plain.files.exists("/tmp/past"), "the process to go on")


@pytest.mark.parametrize(
    ("method", "body"),
    [
        ("Start", b""),
        ("Start", b'{"process":{"cmd":"true"}}'),
        ("Start", envelope({"process": {"cmd": "true"}})[:-1]),
        ("Start", envelope({"process": {"cmd": "true"}}) * 2),
        ("Start", envelope({"process": {"cmd": "true"}}, flags=1)),
        ("Start", envelope([])),
        ("Start", envelope({})),
        ("Start", envelope({"process": {"cmd": "no-such-program"}})),
        ("Start", envelope({"process": {"cmd": "true", "args": ["\0"]}})),
        ("Start", envelope({"process": {"cmd": "true"}, "pty": {"size": {"cols": 70000}}})),
        ("Connect", envelope({})),
        ("StreamInput", envelope({"data": {"input": {"stdin": ""}}})),
        ("StreamInput", b"\0\xff\xff\xff\xff"),
        ("StreamInput", b"\0\0\0"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_stream_ends_with_its_error(envd, method, body):
    assert error_of(envd.stream(f"/process.Process/{method}", body)) == "invalid_argument"


def test_bad_unary_calls(envd):
    def code_of(method, status, body=None, **options):
        return envd.request("POST", method, body, **options).expect(status)["code"]

    assert code_of("/process.Process/Nothing", 501, {}) == "unimplemented"
    protobuf = {"Content-Type": "application/proto"}
    assert code_of("/process.Process/List", 415, data=b"", headers=protobuf) == "unimplemented"
    bad_input = {"process": {"pid": 1}, "input": {"stdin": "!"}}
    assert code_of("/process.Process/SendInput", 400, bad_input) == "invalid_argument"
    assert code_of("/filesystem.Filesystem/Stat", 400, {"path": "x" * 5000}) == "invalid_argument"
    assert code_of("/filesystem.Filesystem/RemoveWatcher", 404, {"watcherId": "x"}) == "not_found"
    no_token = {"X-Access-Token": None, "Content-Type": STREAM_TYPE}
    assert code_of(START, 401, data=envelope({}), headers=no_token) == "unauthenticated"


def test_ranges_and_a_gzipped_form(envd):
    large = os.urandom(300_000)
    parts = [("file", "/tmp/f/1", b"0123456789"), ("note", "", b"x"), ("file", "/tmp/f/2", large)]
    body = gzip.compress(b"".join(form_part(*part) for part in parts) + b"--b--\r\n")
    written = envd.request(
        "POST", "/files", data=body, headers={**FORM, "Content-Encoding": "gzip"}
    )
    assert [file["path"] for file in written.expect(200)] == ["/tmp/f/1", "/tmp/f/2"]
    assert envd.request("GET", "/files?path=/tmp/f/2").body == large
    part = envd.request("GET", "/files?path=/tmp/f/1", headers={"Range": "bytes=2-4"})
    assert (part.status, part.body, part.headers["Content-Range"]) == (206, b"234", "bytes 2-4/10")
    envd.request("GET", "/files?path=/tmp/f/1", headers={"Range": "bytes=10-"}).expect(416)


def test_a_broken_upload_leaves_the_old_file(api, plain, envd):
    plain.files.write("/tmp/kept/file", "old")
    url = "/files?path=/tmp/kept/file"
    content = os.urandom(500_000)
    gzipped = {"Content-Encoding": "gzip"}
    for body, headers, status in (
        (form_part("file", "", content), FORM, 400),
        (form_part("other", "", content) + b"--b--", FORM, 400),
        (gzip.compress(form_part("other", "", bytes(50 << 20))), {**FORM, **gzipped}, 400),
        (gzip.compress(content)[:-4], {**RAW, **gzipped}, 400),
        (content, {**RAW, **gzipped}, 400),
        (content, {**RAW, "Content-Encoding": "br"}, 415),
        (content, {"Content-Type": "text/plain"}, 415),
    ):
        assert (
            envd.request("POST", url, data=body, headers=headers).expect(status)["code"] == status
        )
    headers = {**envd.headers, **RAW, "Content-Length": str(2 * len(content))}
    api.send("POST", url, data=content, headers=headers).close()
    assert plain.files.read("/tmp/kept/file") == "old"
    assert [entry.name for entry in plain.files.list("/tmp/kept")] == ["file"]


def test_clients_that_leave_at_once_do_no_harm(api, plain, envd):
    stream = {"Content-Type": STREAM_TYPE}
    unfinished = {"Content-Length": "9999999"}
    command = plain.commands.run("sleep 600", background=True, stdin=True, timeout=0)
    process = {"process": {"pid": command.pid}}
    flood = envelope({"data": {"input": {"stdin": "A" * 400_000}}})
    calls = [
        ("/process.Process/Connect", envelope(process), stream),
        ("/process.Process/StreamInput", envelope({"start": process}) + flood, stream),
        ("/process.Process/StreamInput", envelope({"start": process}), {**stream, **unfinished}),
        ("/process.Process/List", b"{}", {"Content-Type": "application/json"}),
        ("/filesystem.Filesystem/WatchDir", envelope({"path": "/etc"}), stream),
        ("/files", form_part("file", "/tmp/never", bytes(9999)), {**FORM, **unfinished}),
    ]
    for _ in range(30):
        connections = [
            api.send("POST", path, data=body, headers={**envd.headers, **headers})
            for path, body, headers in calls
        ]
        assert not plain.files.exists("/tmp/never")
        for connection in connections:
            connection.close()
    assert command.kill()


def test_forged_signatures_do_not_each_cost_a_search(api, cluster, plain):
    def searches():
        calls = re.search(rb"srandmember:calls=(\d+)", cluster.redis("INFO", "commandstats"))
        return int(calls[1]) if calls else 0

    def forge(number):
        digest = base64.b64encode(hashlib.sha256(b"%d" % number).digest()).decode().rstrip("=")
        url = f"/files?path=/etc/passwd&signature={quote('v1_' + digest)}"
        return api.get(url, headers={"Authorization": None}).status

    before = searches()
    with ThreadPoolExecutor(50) as pool:
        assert set(pool.map(forge, range(150))) == {401}
    assert 0 < searches() - before < 50
    assert api.get("/files?path=/etc/passwd", headers={"Authorization": None}).status == 401
