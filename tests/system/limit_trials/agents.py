"""The code interpreter and MCP."""

import json
import re

from .rig import padded
from .table import MIB, assert_refusal, edge, elsewhere, names_limit, tried, untried

INTERPRETER = "api-gateway/interpreter"
MCP = "api-gateway/mcp"
IN_GUEST = "deploy/templates/code-interpreter-v1/files/opt/warren/warren_interpreter"
PNG_START = r"\211PNG\r\n\032\n"


def cells(rig):
    """Runs cells in an interpreter of the trial's own."""
    box = rig.cleanup.enter_context(rig.api.create(template=rig.fixture("interpreter")))
    return lambda code, size=0: rig.api.post(f"{box.path}/code", data=padded({"code": code}, size))


def shown(mime_type, value):
    return f"from IPython.display import display\ndisplay({{{mime_type!r}: {value}}}, raw=True)\n"


@tried("A cell's request", f"{INTERPRETER}/cells.c:CELL_BODY_MAX", slow=True)
def cell_size(rig, limit):
    run = cells(rig)
    for size in (limit + 1, 10 * limit):
        assert_refusal(run("1", size), 413, limit)
    assert run("6 * 7", limit).expect(200)["results"][0]["text"] == "42"


@tried("One result of a cell", f"{INTERPRETER}/ask.h:INTERPRETER_LINE_MAX", slow=True)
def result_size(rig, limit):
    run, within = cells(rig), limit - 1000
    results = run(shown("text/html", f"'x' * {within}")).expect(200)["results"]
    assert len(results[0]["html"]) == within
    assert_refusal(run(shown("text/html", f"'x' * {limit + MIB}")), 413, limit)


@tried("JSON values in one result", f"{INTERPRETER}/ask.c:LINE_VALUES_MAX", slow=True)
def result_values(rig, limit):
    run, within = cells(rig), limit - 100
    results = run(shown("application/json", f"[0] * {within}")).expect(200)["results"]
    assert len(results[0]["json"]) == within
    assert_refusal(run(shown("application/json", f"[0] * {limit + 1}")), 413, limit)


@tried("All results in a cell's answer", f"{INTERPRETER}/cells.c:RESULTS_SIZE_MAX", slow=True)
def results_size(rig, limit):
    answer = cells(rig)(shown("text/html", f"'x' * {limit // 8 - 1000}") * 12).expect(200)
    assert (len(answer["results"]), answer["results_dropped"]) == (8, 4)


@tried(
    "A plain dict or list that a result also gives as `json`",
    f"{IN_GUEST}/kernel.py:JSON_BYTES_MAX",
    slow=True,
)
def json_form(rig, limit):
    run, within = cells(rig), limit - len('[""]')

    def result(size):
        return run(f"['x' * {size}]").expect(200)["results"][0]

    assert result(within)["json"] == ["x" * within]
    for size in (within + 1, 10 * limit):
        forms = result(size)
        assert "json" not in forms and len(forms["text"]) > size


@tried(
    "Cells of a DataFrame that a result also gives as `data`",
    f"{IN_GUEST}/kernel.py:TABLE_CELLS_MAX",
    slow=True,
)
def table_form(rig, limit):
    run = cells(rig)

    def result(count):
        code = f"import pandas\npandas.DataFrame({{'n': range({count})}})"
        return run(code).expect(200)["results"][0]

    assert result(limit)["data"] == {"n": list(range(limit))}
    for count in (limit + 1, 100 * limit):
        forms = result(count)
        assert "data" not in forms and f"{count} rows" in forms["html"]


untried(
    "A sandbox's contexts",
    f"{IN_GUEST}/contexts.py:CONTEXTS_MAX",
    "so many interpreters need gigabytes, and many minutes under emulation",
)


def rpc(rig, method, params=None, size=0, template="base"):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"Warren-Sandbox": json.dumps({"template": template})}
    headers["Content-Type"] = "application/json"
    return rig.api.post("/mcp", data=padded(body, size), headers=headers)


def tools(rig, template="base"):
    """Calls tools on a sandbox of the trial's own."""

    def call(name, **arguments):
        params = {"name": name, "arguments": arguments}
        return rpc(rig, "tools/call", params, template=template).expect(200)["result"]

    box = re.search(r"sbx_[\w-]+", call("create_sandbox")["content"][0]["text"])[0]
    rig.cleanup.callback(call, "delete_sandbox", sandbox_id=box)
    return lambda name, **arguments: call(name, sandbox_id=box, **arguments)


def assert_tool_failure(result, limit):
    assert result["isError"] and names_limit(result["content"][0]["text"], limit), result


@edge("An MCP message", f"{MCP}/endpoint.c:MESSAGE_MAX", 413, slow=True, far=4)
def message(rig, size):
    return rpc(rig, "ping", size=size)


elsewhere(
    "Text in an MCP result",
    f"{MCP}/clip.h:CLIP_MAX",
    "system/test_mcp.py::test_files_are_written_listed_and_read_in_parts",
)


@tried("An image that MCP reads from a file", f"{MCP}/file_tools.c:IMAGE_MAX", slow=True)
def image_size(rig, limit):
    call = tools(rig)

    def read(size):
        call("run_command", command=f"printf '{PNG_START}' > a; truncate -s {size} a")
        return call("read_file", path="a")

    assert len(read(limit)["content"][1]["data"]) == limit // 3 * 4
    for size in (limit + 1, 100 * limit):
        assert_tool_failure(read(size), limit)


@tried(
    "Images that MCP shows of a cell, each of up to 5 MiB in base64",
    f"{MCP}/run_tools.c:IMAGES_MAX",
    slow=True,
)
def image_count(rig, limit):
    call = tools(rig, rig.fixture("interpreter"))
    for count in (limit, 10 * limit):
        text, *images = call("run_code", code=shown("image/png", "'AAAA'") * count)["content"]
        assert len(images) == limit
        assert ("left out" in text["text"]) == (count > limit), text


@tried(
    "The timeout of an MCP command, by default 120 s", f"{MCP}/run_tools.c:TIMEOUT_MAX_S", slow=True
)
def timeout(rig, limit):
    call, seconds = tools(rig), limit // 1000
    assert not call("run_command", command="true", timeout_seconds=seconds).get("isError")
    assert_tool_failure(call("run_command", command="true", timeout_seconds=seconds + 1), limit)
