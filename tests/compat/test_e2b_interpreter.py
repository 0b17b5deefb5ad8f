"""E2B's code interpreter SDKs."""

import base64
import json
import re

import httpx
import pytest
from e2b import TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox

from blocking import Blocking
from node_clients import NODE, SCRIPTS, node_env, run


@pytest.fixture(scope="module")
def box(interpreter):
    with Sandbox.create(timeout=3600, envs={"A": "sandbox", "B": "sandbox"}) as created:
        yield created


def test_the_npm_sdk(cluster, box):
    script = SCRIPTS / "interpreter.test.cjs"
    assert re.search(r" pass 4\b", run([NODE, "--test-reporter=spec", script], node_env(cluster)))


def test_state_output_values_and_errors(box):
    first = box.run_code("import sys; x = {'a': [1]}; print('out'); print('err', file=sys.stderr)")
    assert (first.execution_count, first.results) == (1, [])
    assert ("".join(first.logs.stdout), "".join(first.logs.stderr)) == ("out\n", "err\n")
    [value] = box.run_code("x").results
    assert (value.text, value.json, value.is_main_result) == ("{'a': [1]}", {"a": [1]}, True)
    error = box.run_code("1 / 0").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "1 / 0" in error.traceback


def test_plots_and_tables(box):
    code = """
import matplotlib.pyplot as plt, pandas as pd
plt.plot([1, 4, 9])
plt.show()
pd.DataFrame({"name": ["<b>", "é"], "n": [1, 2]})
"""
    plot, table = box.run_code(code).results
    assert base64.b64decode(plot.png, validate=True).startswith(b"\x89PNG\r\n\x1a\n")
    assert table.data == {"name": ["<b>", "é"], "n": [1, 2]}
    assert "&lt;b&gt;" in table.html


def test_the_asynchronous_client(box, loop):
    same = Blocking(AsyncSandbox, loop).connect(box.sandbox_id, timeout=3600)
    assert same.run_code("6 * 7").text == "42"


@pytest.mark.parametrize(
    ("language", "show"),
    [
        ("python", "import os; print(os.environ['A'], os.environ['B'])"),
        ("js", "console.log(process.env.A, process.env.B)"),
        ("bash", "echo $A $B"),
    ],
)
def test_a_cells_variables_lie_over_the_sandboxs_for_that_cell(box, language, show):
    own = box.run_code(show, language=language, envs={"B": "it's $mine"})
    assert "".join(own.logs.stdout) == "sandbox it's $mine\n"
    assert "".join(box.run_code(show, language=language).logs.stdout) == "sandbox sandbox\n"


def test_contexts_are_apart_and_can_be_restarted_and_removed(box):
    context = box.create_code_context(cwd="/tmp")
    assert box.run_code("import os; own = os.getcwd(); own", context=context).text == "'/tmp'"
    assert box.run_code("own").error.name == "NameError"
    assert context.id in [each.id for each in box.list_code_contexts()]
    box.restart_code_context(context)
    assert box.run_code("own", context=context).error.name == "NameError"
    box.remove_code_context(context)
    assert context.id not in [each.id for each in box.list_code_contexts()]


def test_a_cancelled_cell_is_interrupted(box):
    box.run_code("x = 1")
    with pytest.raises(TimeoutException):
        box.run_code("while True: pass", timeout=2)
    assert "".join(box.run_code("print(x)").logs.stdout) == "1\n"


def test_the_public_port_runs_nothing_without_the_access_token(api, box):
    def execute(**headers):
        headers["Host"] = box.get_host(49999)
        return httpx.post(f"{api.url}/execute", json={"code": "6 * 7"}, headers=headers, timeout=60)

    assert execute().status_code == 401
    assert execute(Connection="X-Forwarded-For").status_code == 401
    assert execute(**{"X-Access-Token": "0" * 64, "Warren-Has-Access": "true"}).status_code == 401
    lines = execute(**{"X-Access-Token": box._envd_access_token}).text.splitlines()
    assert "42" in [json.loads(line).get("text") for line in lines]
