"""What the person who sets up an MCP client chooses reaches the model's sandboxes."""

from mcp_tools import over_stdio


def test_the_network_flags_of_warren_mcp(cluster, api):
    flags = ["--template", "base", "--allow", "a.test", "--deny", "b.test"]
    with over_stdio(cluster, *flags) as model:
        policy = api.get(f"/v1/sandboxes/{model.create()}/network-policy").expect(200)
    assert (policy["egress"]["allow"], policy["egress"]["deny"]) == (["a.test"], ["b.test"])


def test_a_ports_url_has_the_scheme_of_the_load_balancer(api):
    def call_tool(name, **arguments):
        params = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Warren-Sandbox": '{"template": "base"}', "X-Forwarded-Proto": "https"}
        result = api.post("/mcp", message, headers=headers).expect(200)["result"]
        return result["content"][0]["text"]

    sandbox_id = call_tool("create_sandbox").split()[-1]
    told = call_tool("expose_port", sandbox_id=sandbox_id, port=8000)
    call_tool("delete_sandbox", sandbox_id=sandbox_id)
    assert told.startswith("url: https://8000-")
