"""Rules that hold on every surface, whichever made the sandbox."""

from datetime import UTC, datetime

from e2b import Sandbox

from harness import Sandbox as NativeSandbox
from wire import Envd, control, e2b_id, native_id


def test_a_native_call_wakes_a_sandbox_with_auto_resume(api, make):
    sandbox = make(timeout=60, lifecycle={"on_timeout": "pause", "auto_resume": True})
    native = NativeSandbox(api, native_id(sandbox))
    assert native.act("pause")["state"] == "succeeded"
    api.get(f"{native.path}/stats").expect(409)
    assert native.sh("echo awake") == "awake\n"
    assert (sandbox.get_info().end_at - datetime.now(UTC)).total_seconds() > 200


def test_only_a_command_wakes_a_sandbox_that_wakes_on_commands(api, make_sandbox):
    native = make_sandbox(auto_lifecycle={"wake": {"on": ["command"]}})
    sandbox = Sandbox.connect(e2b_id(native))
    envd = Envd(api, sandbox)
    assert native.act("pause")["state"] == "succeeded"
    envd.request("POST", "/filesystem.Filesystem/Stat", {"path": "/"}).expect(502)
    assert native.info()["state"] == "paused"
    assert sandbox.commands.run("echo awake").stdout == "awake\n"


def test_a_list_finds_a_template_by_its_full_name(api, make):
    sandbox = make()
    tenant = api.get("/v1/keys/current").expect(200)["tenant"]
    listed = control(api, "GET", f"/v2/sandboxes?template={tenant}/base").expect(200)
    assert sandbox.sandbox_id in [each["sandboxID"] for each in listed]


def test_the_header_of_profiles_counts_on_every_create(api):
    missing = {"X-Space-Egress-Profiles": "+missing"}
    refused = control(api, "POST", "/sandboxes", {"templateID": "base"}, **missing)
    assert "names no profile" in refused.expect(400)["message"]

    def call_tool(name, headers, **arguments):
        params = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Warren-Sandbox": '{"template": "base"}', **headers}
        return api.post("/mcp", message, headers=headers).expect(200)["result"]["content"][0][
            "text"
        ]

    assert "names no profile" in call_tool("create_sandbox", missing)
    with NativeSandbox(api, call_tool("create_sandbox", {}).split()[-1]) as made:
        assert made.id in call_tool("list_sandboxes", {})
        assert made.id not in call_tool("list_sandboxes", missing)
