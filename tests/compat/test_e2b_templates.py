"""Template.build() and its kin, in Python, in JavaScript and on E2B's command line."""

import json
import re
from asyncio import run_coroutine_threadsafe

import pytest
from e2b import AsyncTemplate, BuildException, Template, wait_for_file
from e2b.exceptions import TemplateException

from node_clients import CLI, NODE, SCRIPTS, node_env, run
from template_tools import build, new_name, tiny_archive, upload

SMALL = {"cpu_count": 1, "memory_mb": 256}


@pytest.fixture(scope="module")
def parent(api):
    name = new_name()
    build(api, name, archive=upload(api, tiny_archive()), resources={"memory_mib": 256})
    yield name
    api.delete(f"/v1/templates/{name}").expect(200)


@pytest.fixture
def name(api):
    made = new_name()
    yield made
    api.delete(f"/v1/templates/{made}")


def test_a_template_is_built_tagged_and_run(api, parent, name, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/word").write_text("copied\n")
    template = (
        Template(file_context_path=tmp_path)
        .from_template(parent)
        .set_workdir("/srv")
        .copy("app", "app")
        .set_envs({"A": "built"})
        .run_cmd("echo $A | tee ran")
        .set_start_cmd("touch /tmp/up; exec sleep 9999", wait_for_file("/tmp/up"))
    )
    assert not Template.exists(name)
    log = []
    built = Template.build(template, name, **SMALL, on_build_logs=lambda entry: log.append(entry))
    assert "built" in [entry.message for entry in log]
    assert (built.template_id, built.tags) == (name, ["default"])
    assert Template.exists(name)
    assert not Template.alias_exists(f"{name}:v1")
    assert Template.get_build_status(built).status.value == "ready"

    assert Template.assign_tags(f"{name}:default", ["v1", "v2"]).build_id == built.build_id
    Template.remove_tags(name, ["v2"])
    tags = {tag.tag: tag.build_id for tag in Template.get_tags(name)}
    assert tags == {"default": built.build_id, "v1": built.build_id}
    with pytest.raises(TemplateException, match="400"):
        Template.assign_tags(name, [":x"])
    with api.create(template=f"{name}:v1") as sandbox:
        assert sandbox.sh("cat app/word ran; ls /tmp/up") == "copied\nbuilt\n/tmp/up\n"


def test_a_failure_names_its_step(loop, parent, name):
    template = AsyncTemplate().from_template(parent).set_envs({"A": "1"}).run_cmd("exit 7")
    with pytest.raises(BuildException, match="step 2: RUN exit 7"):
        run_coroutine_threadsafe(AsyncTemplate.build(template, name, **SMALL), loop).result()


def test_what_warren_lacks_is_refused(api, parent, name):
    with pytest.raises(BuildException, match="'aws' are not supported"):
        Template.build_in_background(
            Template().from_aws_registry("localhost/a", "id", "key", "region"), name
        )
    assert api.get(f"/v1/builds?template={name}").expect(200)["data"][0]["state"] == "canceled"
    published = api.request("PATCH", f"/v2/templates/{parent}", {"public": True})
    assert "not supported" in published.expect(400)["message"]


def test_an_uploads_url_opens_nothing_else(api):
    path = f"/templates/a/files/{'0' * 64}"
    offer = api.get(path).expect(201)
    no_key = {"data": b"x", "headers": {"Authorization": None}}
    assert not offer["present"]
    assert api.request("PUT", f"{path}?ticket={'0' * 64}", **no_key).status == 401
    assert api.request("PUT", offer["url"].removeprefix(api.url), **no_key).status == 200
    assert api.get(path).expect(201)["present"]
    assert api.get(f"/v1/uploads/sha256:{'0' * 64}").status == 404


def test_the_npm_sdk(cluster, parent, name, tmp_path):
    env = {**node_env(cluster), "PARENT": parent, "NAME": name}
    report = run([NODE, "--test-reporter=spec", SCRIPTS / "templates.test.cjs"], env, cwd=tmp_path)
    assert re.search(r" pass [1-9]", report)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_command_line_builds_on_the_stock_template(cluster, make, name, tmp_path):
    def template(*arguments, **options):
        return run([NODE, CLI, "template", *arguments], node_env(cluster), cwd=tmp_path, **options)

    (tmp_path / "word").write_text("copied\n")
    lines = ["FROM e2bdev/base", "COPY word /home/user/", "RUN python3 -c 'print(6 * 7)' > /answer"]
    (tmp_path / "e2b.Dockerfile").write_bytes("\r\n".join(lines).encode())
    template("create", name, "--cpu-count", "1", "--memory-mb", "512")
    shown = make(template=name).commands.run("cat word /answer; whoami")
    assert shown.stdout == "copied\n42\nuser\n"

    assert name in template("list")
    assert name in [one["templateID"] for one in json.loads(template("list", "--format", "json"))]
    assert "not supported" in template("publish", name, "--yes", status=1)
    template("unpublish", name, "--yes")
    template("delete", name, "--yes")
    assert not Template.exists(name)
