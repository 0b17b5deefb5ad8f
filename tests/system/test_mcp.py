"""/mcp and `warren mcp`, through the official SDK and by hand."""

import base64
import json
import re
from urllib.parse import urlsplit

import pytest

from harness import Sandbox, wait_until
from mcp_tools import over_http, over_stdio, sandbox_ids

BASE = {"template": "base"}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 200


@pytest.fixture(scope="module")
def model(api):
    with over_http(api, BASE) as connected:
        yield connected


@pytest.fixture(scope="module")
def box(model):
    return model.create()


def post(api, method, params=None, headers=None, path="/mcp", **message):
    body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params, **message}
    return api.post(path, body, headers={"Warren-Sandbox": json.dumps(BASE), **(headers or {})})


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_sdk_runs_a_command_and_cancels_another(cluster, transport, mode, revision):
    tag = f"{transport}-{mode}"
    connection = (
        over_http(cluster.api, {**BASE, "env": {"TAG": tag}}, mode)
        if transport == "http"
        else over_stdio(cluster, "--template", "base", "-e", f"TAG={tag}", mode=mode)
    )
    with connection as model:
        assert model.client.protocol_version == revision
        tools = model.portal.call(model.client.list_tools).tools
        assert len(tools) == 11
        assert all(tool.description for tool in tools)
        box = model.create()
        assert model.text("run_command", sandbox_id=box, command="echo $TAG {1..3}") == (
            f"{tag} 1 2 3\n[exit code 0]\n"
        )

        processes = f"/v1/sandboxes/{box}/processes"
        endless = model.start("run_command", sandbox_id=box, command="sleep 1000")
        wait_until(lambda: "sleep 1000" in cluster.api.get(processes).body.decode(), "the command")
        endless.cancel()
        wait_until(lambda: "sleep 1000" not in cluster.api.get(processes).body.decode(), "its end")


FLOOD = """
import http.server, json, os
line = json.dumps({"type": "result", "json": [{}] * 100000}).encode() + b"\\n"
class Flood(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", len(line) * 6)
        self.end_headers()
        self.wfile.write(line * 6)
server = http.server.HTTPServer(("127.0.0.1", 49999), Flood)
if os.fork() == 0:
    server.handle_request()
"""


def test_a_guest_cannot_fill_the_gateway_with_values(model, box):
    model.text("run_command", sandbox_id=box, command=f"python3 - <<'END'{FLOOD}END")
    assert "more than 500000 values" in model.failure("run_code", sandbox_id=box, code="1")


def test_a_failed_command_tells_how(model, box):
    script = "echo out; printf 'bad \\xff' >&2; exit 3"
    text = model.failure("run_command", sandbox_id=box, command=script)
    assert text == "out\n[stderr]\nbad \ufffd\n[exit code 3]\n"
    text = model.failure("run_command", sandbox_id=box, command="sleep 99", timeout_seconds=1)
    assert "Killed at its timeout" in text


@pytest.mark.parametrize("last", [20_000, 900_000])  # the latter is past exec's own limit too
def test_long_output_keeps_head_and_tail_and_counts_the_rest(model, box, last):
    whole = "".join(f"{number}\n" for number in range(1, last + 1))
    text = model.text("run_command", sandbox_id=box, command=f"seq {last}")
    half = 12 * 1024
    notice = f"[... {len(whole) - 2 * half} bytes are left out here ...]\n"
    assert text == f"{whole[:half].rstrip()}\n{notice}{whole[-half:]}[exit code 0]\n"


def test_files_are_written_listed_and_read_in_parts(model, box):
    path = "notes/données +%20#.txt"
    content = "é日🙂" * 6000
    model.text("write_file", sandbox_id=box, path=path, content=content[:9])
    model.text("write_file", sandbox_id=box, path=path, content=content[9:], append=True)
    listing = model.text("list_files", sandbox_id=box, depth=2)
    assert f"/home/user/notes/\n/home/user/{path}  54000 bytes\n" in listing

    read, offset = "", 0
    for _ in range(2):
        part, notice = model.text("read_file", sandbox_id=box, path=path, offset=offset).split("\n")
        read, offset = read + part, int(re.search(r"offset (\d+)", notice)[1])
    assert read + model.text("read_file", sandbox_id=box, path=path, offset=offset) == content


def test_an_image_is_read_as_one_and_other_bytes_are_not(model, box):
    encoded = base64.b64encode(PNG).decode()
    model.text("write_file", sandbox_id=box, path="plot", content=encoded, base64=True)
    image = model.call("read_file", sandbox_id=box, path="plot").content[1]
    assert (image.mime_type, image.data) == ("image/png", encoded)
    assert "not text" in model.failure("read_file", sandbox_id=box, path="/bin/ls")
    assert "/absent" in model.failure("read_file", sandbox_id=box, path="/absent")


def test_forks_and_snapshots_go_on_from_the_same_state(model, box):
    model.text("write_file", sandbox_id=box, path="state", content="before")
    snapshot = model.text("snapshot_sandbox", sandbox_id=box).split()[1]
    children = sandbox_ids(model.text("fork_sandbox", sandbox_id=box, count=2))
    model.text("write_file", sandbox_id=box, path="state", content="after")
    copies = [*children, model.create(snapshot=snapshot)]
    assert set(sandbox_ids(model.text("list_sandboxes"))) == {box, *copies}
    for copy in copies:
        assert model.text("read_file", sandbox_id=copy, path="state") == "before"
        model.text("delete_sandbox", sandbox_id=copy)


def test_a_port_is_public_only_if_the_operator_says_so(api, model, box):
    serve = "socat TCP-LISTEN:8000,fork,reuseaddr SYSTEM:'read l; cat answer' >/dev/null 2>&1 &"
    model.text("write_file", sandbox_id=box, path="answer", content="HTTP/1.0 200 OK\r\n\r\nhi")
    model.text("run_command", sandbox_id=box, command=serve)

    def fetch(text, token=None):
        host = urlsplit(text.split()[1]).netloc
        return api.get(
            "/", headers={"Host": host, "Authorization": None, "Warren-Port-Token": token}
        )

    private = model.text("expose_port", sandbox_id=box, port=8000)
    token = re.search(r"Token: (\S+)`", private)[1]
    wait_until(lambda: fetch(private, token).body == b"hi", "the server")
    assert fetch(private).status == 403

    call = {"name": "expose_port", "arguments": {"sandbox_id": box, "port": 8000}}
    public = post(api, "tools/call", call, path="/mcp?ports=public").expect(200)
    assert fetch(public["result"]["content"][0]["text"]).body == b"hi"


def test_a_model_finds_nothing_that_was_made_under_other_settings(api, model, sandbox):
    api.finish(api.post(f"{sandbox.path}/snapshots", {"name": "operators"}))
    with over_http(api, {**BASE, "env": {"OTHER": "1"}}) as other:
        theirs = other.create()
        snapshot = other.text("snapshot_sandbox", sandbox_id=theirs).split()[1]
        tools = model.portal.call(model.client.list_tools).tools
        values = {"command": "true", "code": "1", "path": "x", "content": "", "port": 80}
        for tool in [tool for tool in tools if "sandbox_id" in tool.input_schema["properties"]]:
            for foreign in (sandbox.id, theirs):
                values["sandbox_id"] = foreign
                arguments = {name: values[name] for name in tool.input_schema["required"]}
                assert "You have no sandbox" in model.failure(tool.name, **arguments)
        assert theirs not in model.text("list_sandboxes")
    for name in ("operators", "base", snapshot):
        assert "snapshot_sandbox" in model.failure("create_sandbox", snapshot=name)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("create_sandbox", {"network_policy": {}}, "has no argument 'network_policy'"),
        ("run_command", {"sandbox_id": "x"}, "command is required"),
        ("run_command", {"sandbox_id": "../jobs?", "command": "true"}, "sandbox_id must be"),
        ("list_files", {"sandbox_id": 5}, "sandbox_id must be"),
    ],
)
def test_bad_arguments_are_explained_to_the_model(model, tool, arguments, cause):
    assert cause in model.failure(tool, **arguments)


def test_a_models_sandbox_expires(api, box):
    info = Sandbox(api, box).info()
    assert (info["idle_timeout"], info["idle_action"]) == ("3600s", "delete")


def test_the_protocols_errors(api):
    def code(response, status):
        return response.expect(status)["error"]["code"]

    modern = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}
    assert code(api.post("/mcp", data=b"{"), 400) == -32700
    assert code(post(api, "ping", id=[1]), 400) == -32600
    assert code(post(api, "ping", jsonrpc="1.0"), 400) == -32600
    assert code(post(api, "prompts/list"), 200) == -32601
    assert code(post(api, "prompts/list", modern), 404) == -32601
    assert code(post(api, "tools/call", {"name": "absent"}), 200) == -32602
    assert code(post(api, "ping", modern, {"Mcp-Method": "tools/list"}), 400) == -32020
    assert code(post(api, "ping", headers={"MCP-Protocol-Version": "1999-01-01"}), 400) == -32022
    for wanted, agreed in [("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")]:
        answer = post(api, "initialize", {"protocolVersion": wanted}).expect(200)
        assert answer["result"]["protocolVersion"] == agreed


def test_strangers_and_bad_settings_are_refused(api):
    assert post(api, "ping", headers={"Authorization": None}).status == 401
    assert post(api, "ping", headers={"Origin": "http://page.test"}).status == 403
    assert post(api, "ping", headers={"Origin": api.url}).status == 200
    assert api.get("/mcp").status == 405
    refusal = post(api, "ping", headers={"Warren-Sandbox": '{"resources": {"vcpu": 0}}'})
    assert "Warren-Sandbox: resources.vcpu" in refusal.expect(400)["message"]


def test_the_bridge_answers_every_line_before_it_exits(cluster):
    lines = b'{"jsonrpc":"2.0","id":1,"method":"ping"}\r\n\nnot json\n{"jsonrpc":"1","id":"b"}'
    done = cluster.cli("mcp", "--template", "base", input=lines)
    assert done.returncode == 0, done.stderr
    answers = {each["id"]: each for each in map(json.loads, done.stdout.splitlines())}
    assert answers[1]["result"] == {}
    assert (answers[None]["error"]["code"], answers["b"]["error"]["code"]) == (-32700, -32600)

    wrong_key = {**cluster.client_env, "WARREN_API_KEY": "e2b_0"}
    refused = cluster.cli("mcp", input=lines.split(b"\r")[0], env=wrong_key)
    assert "not valid" in json.loads(refused.stdout)["error"]["message"]
