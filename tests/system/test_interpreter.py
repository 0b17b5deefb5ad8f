"""The code interpreter, through the native API, the CLI and MCP."""

import base64
import time
from contextlib import ExitStack

import pytest

from harness import CACHE, Sandbox, wait_until
from harness.images import sha256
from mcp_tools import over_http, over_stdio
from template_tools import build, follow, submit

TEMPLATE = "code-interpreter-v1"
PNG = b"\x89PNG\r\n\x1a\n"
PLOT = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"


@pytest.fixture(scope="module")
def box(api, interpreter):
    with api.create(template=TEMPLATE) as created:
        yield created


def cell(box, code, **body):
    return box.api.post(f"{box.path}/code", {"code": code, **body}).expect(200)


def value(box, code, **body):
    outcome = cell(box, code, **body)
    assert outcome["status"] == "succeeded", outcome
    return outcome["results"][0]["text"]


def test_a_cell_gives_its_output_results_and_error(box):
    outcome = cell(box, "print('a\\0é'); display(2 ** 70); [2 ** 70, 'b']")
    assert (outcome["status"], outcome["stdout"], outcome["error"]) == ("succeeded", "a\0é\n", None)
    shown, main = outcome["results"]
    assert shown == {"is_main_result": False, "text": str(2**70)}
    assert main["json"] == [2.0**70, "b"]
    failed = cell(box, "print('first'); raise ValueError('\\ud800')")
    assert (failed["status"], failed["stdout"]) == ("failed", "first\n")
    assert failed["error"]["name"] == "ValueError"


def test_events_stream_while_the_cell_runs(box):
    code = """
import os, time
print("waiting", flush=True)
while not os.path.exists("go"):
    time.sleep(0.1)
"""
    with box.api.events(f"{box.path}/code", {"code": code}) as events:
        assert events.until("stdout")[-1].data["text"] == "waiting\n"
        box.sh("touch go")
        assert events.until("end")[-1].data["status"] == "succeeded"


@pytest.mark.slow
def test_a_reader_that_falls_behind_gets_every_result(box):
    count, size = 48, 1 << 19  # more than the buffers on the way hold
    code = f"for _ in range({count}): display({{'text/html': 'x' * {size}}}, raw=True)"
    with box.api.events(f"{box.path}/code", {"code": code, "timeout": "100s"}) as events:
        time.sleep(20)  # several of the interpreter's keep-alives fall due meanwhile
        *results, end = events.until("end")
    assert end.data["status"] == "succeeded"
    assert [len(result.data["html"]) for result in results] == [size] * count


@pytest.mark.parametrize(
    ("language", "assign", "forever", "show"),
    [
        ("python", "x = 7", "print('on', flush=True)\nwhile True: pass", "print(x)"),
        ("javascript", "const x = 7", "console.log('on'); for (;;);", "console.log(x)"),
        (
            "javascript",
            "let y = 7",
            "await new Promise(() => setTimeout(console.log, 100, 'on'))",
            "console.log(y)",
        ),
        ("bash", "x=7", "echo on; while :; do :; done", "echo $x"),
        ("bash", "y=7", "echo on; sleep 999; y=0", "echo $y"),
    ],
)
def test_an_interrupt_keeps_the_state(box, language, assign, forever, show):
    cell(box, assign, language=language)
    with box.api.events(f"{box.path}/code", {"code": forever, "language": language}) as events:
        events.until("stdout")
    assert cell(box, show, language=language)["stdout"] == "7\n"


def test_a_timeout_interrupts(box):
    outcome = cell(box, "kept = 1\nwhile True: pass", timeout="2s")
    assert (outcome["status"], outcome["error"]["name"]) == ("timed_out", "Timeout")
    assert value(box, "kept") == "1"


def test_javascript_awaits_redeclares_and_throws(box):
    def js(code):
        return cell(box, code, language="javascript")

    js("const answer = 1")
    [result] = js("const answer = await Promise.resolve(42); ({answer})")["results"]
    assert (result["text"], result["json"]) == ("{ answer: 42 }", {"answer": 42})
    assert js("require('os').platform()")["results"][0]["text"] == "'linux'"
    error = js("throw new RangeError('far')")["error"]
    assert (error["name"], error["value"]) == ("RangeError", "far")
    assert js("let let")["error"]["name"] == "SyntaxError"


@pytest.mark.slow
def test_typescript_and_imports(box):
    code = "import path from 'node:path'\nconst n: number = 2\npath.join('a', `${n}`)"
    assert value(box, code, language="ts") == "'a/2'"
    assert value(box, "(await import('node:os')).EOL", language="js") == r"'\n'"


def test_bash_reports_a_status_and_survives_an_exit(box):
    def bash(code):
        return cell(box, code, language="bash")

    failed = bash('cd /tmp; f() { echo "$PWD"; }; seq 100000 >&2; (exit 3)')
    assert (failed["error"]["value"], len(failed["stderr"].split())) == ("3", 100000)
    assert bash("cat; f")["stdout"] == "/tmp\n"
    assert bash("if")["status"] == "failed"
    died = bash("echo last; exit 4")
    assert (died["stdout"], died["error"]["name"]) == ("last\n", "ContextDied")
    assert bash("pwd")["stdout"] == "/home/user\n"


def test_contexts(box):
    api, contexts = box.api, f"{box.path}/code/contexts"
    context = api.post(contexts, {"language": "bash", "cwd": "/etc"}).expect(201)
    assert context in api.get(contexts).expect(200)["data"]
    assert cell(box, "z=1; pwd", context_id=context["id"])["stdout"] == "/etc\n"
    api.post(f"{contexts}/{context['id']}:restart").expect(204)
    assert cell(box, "echo [$z]", context_id=context["id"])["stdout"] == "[]\n"
    api.delete(f"{contexts}/{context['id']}").expect(204)
    api.delete(f"{contexts}/{context['id']}").expect(404)
    assert "no folder /absent" in api.post(contexts, {"cwd": "/absent"}).expect(400)["message"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 400, "code is required"),
        ({"code": "1", "language": "cobol"}, 400, "not one of python"),
        ({"code": "1", "language": "bash", "context_id": "x"}, 400, "not both"),
        ({"code": "1", "context_id": "x"}, 404, "no context x"),
    ],
)
def test_a_bad_cell_is_refused(box, body, status, cause):
    assert cause in box.api.post(f"{box.path}/code", body).expect(status)["message"]


def test_a_sandbox_without_an_interpreter_says_what_to_do(sandbox):
    assert (
        TEMPLATE in sandbox.api.post(f"{sandbox.path}/code", {"code": "1"}).expect(412)["message"]
    )


def test_sandboxes_and_forks_differ_in_their_randomness_and_keep_their_state(api, interpreter):
    draw = "import random, numpy, ssl; (random.random(), numpy.random.rand(), ssl.RAND_bytes(8))"
    with ExitStack() as stack:
        boxes = [stack.enter_context(api.create(template=TEMPLATE)) for _ in range(3)]
        draws = [value(each, f"kept = 5; {draw}") for each in boxes]
        forked = api.finish(api.post(f"{boxes[0].path}:fork", {"count": 2}))["result"]["results"]
        children = [stack.enter_context(Sandbox(api, each["sandbox_id"])) for each in forked]
        draws += [value(each, draw) for each in [boxes[0], *children]]
        assert [value(child, "kept") for child in children] == ["5", "5"]
        for position in range(3):
            assert len({each.split()[position] for each in draws}) == len(draws)

        died = cell(boxes[1], "import os; os.abort()")
        assert "signal 6" in died["error"]["value"]
        assert cell(boxes[1], "kept")["error"]["name"] == "NameError"


def test_the_command_line(cluster, box, tmp_path):
    done = cluster.cli("code", box.id, "--images", tmp_path, input=f"{PLOT}\nprint(1)\n2".encode())
    assert (done.returncode, done.stdout) == (0, b"1\n2\n"), done.stderr
    assert (tmp_path / "1.png").read_bytes().startswith(PNG)
    failed = cluster.cli("code", box.id, "--language", "bash", "-e", "A=1", "echo $A; false")
    assert (failed.returncode, failed.stdout, failed.stderr) == (1, b"1\n", b"ExitStatus: 1\n")


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_model_gets_its_plot_as_an_image(cluster, interpreter, transport):
    with over_http(cluster.api, {}) if transport == "http" else over_stdio(cluster) as model:
        own = model.create()
        text, image = model.call("run_code", sandbox_id=own, code=f"{PLOT}; print(1); 2").content
        assert text.text == "1\n[result]\n2\n"
        assert (image.mime_type, base64.b64decode(image.data)[:8]) == ("image/png", PNG)
        assert "NameError" in model.failure("run_code", sandbox_id=own, code="absent")


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_template_built_on_it_keeps_the_interpreter(cluster, api):
    file = f"FROM template://{TEMPLATE}\nENV MINE=1\nWORKDIR /srv\nRUN echo 'answer = 42' > own.py"
    build(api, "lab", dockerfile=file)
    with api.create(template="lab") as sandbox:
        code = "import os, sys; exec(open('/srv/own.py').read()); answer, os.environ['MINE']"
        assert value(sandbox, f"{code}, 'pandas' in sys.modules") == "(42, '1', True)"

    # A name that a layer could have belongs to no other file.
    layers = list(cluster.data_dir.glob("workers/*/templates/" + "?" * 64))
    assert layers and all(sha256(path.read_bytes()).endswith(path.name) for path in layers)

    hasty, _ = follow(api, submit(api, "hasty", template="lab", ready_timeout="0.001s"))
    assert "did not pass in" in hasty["error"]["message"]


def test_the_template_is_built_on_first_use(make_cluster, tmp_path):
    """Here the recipe cannot reach Debian, so it fails until the cache has what it would make."""
    cache = tmp_path / "cache"
    for folder in ("recipes", "templates"):
        (cache / folder).mkdir(parents=True)
    for folder in ("images", "boots"):
        (cache / folder).symlink_to(CACHE / folder)

    def copy_recipes(name):
        for link in (CACHE / "recipes").glob(f"{name}-*"):
            (cache / "recipes" / link.name).symlink_to(link.readlink())

    def refusal():
        return cluster.api.post("/v1/sandboxes", {"template": TEMPLATE}).expect(503)

    copy_recipes("base")
    cluster = make_cluster(pool=0, env={"WARREN_CACHE": str(cache)})
    assert refusal()["retryable"]
    wait_until(lambda: "building-code-interpreter-v1.log" in refusal()["message"], "the failure")

    copy_recipes(TEMPLATE)
    cluster.kill("worker-1")  # or it would try again only after a minute
    accepted = {"template": TEMPLATE, "node_labels": {"absent": "so that nothing boots"}}
    wait_until(
        lambda: b"labels" in cluster.api.post("/v1/sandboxes", accepted).body, "the template"
    )
    assert TEMPLATE in [each["name"] for each in cluster.api.get("/v1/templates").json["data"]]
