"""Built templates, through the API and the command line. test_template_builds.py tries what a
worker makes of images and steps."""

import json
import signal

import pytest

from cli_tools import fail, started, succeed
from harness import wait_until
from native import conforms, refusal
from policy_tools import allowing, put_secret, sending
from template_tools import (
    await_output,
    build,
    follow,
    new_name,
    new_tenant,
    submit,
    tiny_archive,
    upload,
)

SMALL = {"memory_mib": 256}
TICKS = "i=0; while :; do echo $i; i=$((i + 1)); sleep 0.1; done"


def add_tiny(api):
    return build(api, "tiny", archive=upload(api, tiny_archive()), resources=SMALL)


def on_tiny(*lines):
    return {"dockerfile": "\n".join(["FROM template://tiny", *lines])}


@pytest.fixture(scope="module")
def tiny(api):
    yield add_tiny(api)
    api.delete("/v1/templates/tiny").expect(200)


@pytest.fixture
def name(api, tiny):
    made = new_name()
    yield made
    api.delete(f"/v1/templates/{made}")


def test_a_dockerfile_from_windows_builds_with_its_context(cluster, api, name, tmp_path):
    lines = [
        "\ufeffarg PARENT=tiny",
        "from template://$PARENT as first",
        "arg WORD",
        "run echo $WORD \\",
        "  # a comment",
        "  twice > /word",
        "",
        "from template://$PARENT",
        'env A="one two" PATH=/app/bin:$PATH',
        "workdir /app",
        "copy . .",
        "copy --from=first /word ./",
        "copy <<NOTE ./",
        "$A",
        "NOTE",
        'cmd ["never"]',
    ]
    (tmp_path / "Dockerfile").write_bytes("\r\n".join(lines).encode())
    (tmp_path / ".dockerignore").write_bytes("\ufeff**/*.key\r\nlogs\r\n!logs/kept\r\n".encode())
    for path in ("bin/show", "bin/a.key", "logs/kept", "logs/dropped"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("#!/bin/sh\necho $A $PWD; cat word NOTE; echo bin/* logs/*\n")
    (tmp_path / "bin/show").chmod(0o755)

    built = cluster.cli("template", "build", name, tmp_path, "--build-arg", "WORD=said")
    assert built.returncode == 0, built.stderr.decode()
    assert b"line 16: CMD has no effect" in built.stderr
    shown = succeed(cluster, "run", "--template", built.stdout.decode().strip(), "show")
    assert shown == "one two /app\nsaid twice\none two\nbin/show logs/kept\n"
    assert "line 11: COPY . ." in succeed(cluster, "template", "logs", name)


def test_tags_move_and_pools_follow_them(cluster, api, name, tiny):
    succeed(cluster, "template", "build", f"{name}:old", "--from", "tiny", "--json")
    assert "its tags are: old" in fail(cluster, "create", "--template", name)
    new = build(api, name, **on_tiny("ENV V=new"), description="Two versions")
    template = conforms(api.get(f"/v1/templates/{name}").expect(200), "Template")
    versions = [(one["tags"], one["content_hash"]) for one in template["variants"]]
    assert versions == [(["latest"], new), (["old"], tiny)]
    assert succeed(cluster, "template", "show", name).startswith("Two versions\n")
    assert f"\n{name} " in succeed(cluster, "template", "ls")

    def claim_from_pool(digest):
        def is_full():
            [pool] = json.loads(succeed(cluster, "template", "pool", "--json"))
            return (pool["template_digest"], pool["ready"]) == (digest, 1)

        wait_until(is_full, "the pool to fill")
        with api.create(template=f"{name}:live") as sandbox:
            info = sandbox.info()
            assert (info["template_digest"], info["from_pool"]) == (digest, True)
            assert info["resources"]["memory_mib"] == 256
            return sandbox.sh("echo $V")

    succeed(cluster, "template", "tag", f"{name}:old", "live")
    succeed(cluster, "template", "pool", f"{name}:live", "1")
    assert claim_from_pool(tiny) == "\n"
    succeed(cluster, "template", "tag", f"{name}@{new[:19]}", "live")
    assert claim_from_pool(new) == "new\n"

    job = {"template": f"{name}:live", "command": ["sh", "-c", "echo -n $V"]}
    path = f"/v1/jobs/{api.post('/v1/jobs', job).expect(202)['job_id']}"
    succeed(cluster, "template", "rm", f"{name}:live")
    assert wait_until(lambda: api.get(path).json["result"], "the job")["stdout_base64"] == "bmV3"
    assert api.get("/v1/pools").expect(200)["data"] == []
    refusal(api.post("/v1/jobs", job), 404, "not_found")


def test_a_failure_names_its_line_and_ends_a_full_log(cluster, api, name):
    # Too few lines for the worker to leave any out, however far the broker falls behind.
    flood = f"RUN seq 1 19000 | sed s/^/{'0' * 100}/; exit 3"
    ended, log = follow(api, submit(api, name, **on_tiny("ENV A=1", flood)))
    assert ended["state"] == "failed"
    assert f"line 3: {flood}" in ended["error"]["message"]
    numbers = [int(line) for line in log if line.isdigit()]
    assert numbers[-50:] == list(range(18951, 19001))
    assert f"The log is full: {19000 - len(numbers)} lines are left out here" in log
    refusal(api.get(f"/v1/templates/{name}"), 404, "not_found")


def test_a_template_is_its_tenants_alone(api, tiny):
    stranger = new_tenant(api)
    assert "tiny" not in stranger.get("/v1/templates").body.decode()
    for reference in ("tiny", f"tiny@{tiny}", f"base@{tiny}"):
        refusal(stranger.post("/v1/sandboxes", {"template": reference}), 404, "not_found")
        refusal(stranger.post("/v1/builds", {"name": "a", "template": reference}), 404, "not_found")
        job = {"template": reference, "command": ["true"]}
        refusal(stranger.post("/v1/jobs", job), 404, "not_found")
    for method, path, body in [
        ("GET", "/v1/templates/tiny", None),
        ("DELETE", "/v1/templates/tiny", None),
        ("PUT", "/v1/templates/tiny/tags/mine", {}),
        ("DELETE", "/v1/templates/tiny/tags/latest", None),
        ("PUT", "/v1/templates/tiny/pool", {"size": 1}),
        ("GET", "/templates/aliases/default%2Ftiny", None),
        ("GET", "/templates/tiny/tags", None),
        ("POST", "/templates/tags", {"target": "tiny", "tags": ["mine"]}),
        ("DELETE", "/templates/tiny", None),
    ]:
        assert stranger.request(method, path, body).status == 404, path
    assert api.get("/v1/templates/tiny").expect(200)["variants"][0]["tags"] == ["latest"]


@pytest.mark.slow
def test_an_interrupt_cancels_the_build(cluster, api, name, tmp_path):
    (tmp_path / "Dockerfile").write_text(on_tiny(f"RUN {TICKS}")["dockerfile"])
    with started(cluster, "template", "build", name, "-f", tmp_path / "Dockerfile") as process:
        assert b"  1\n" in iter(process.stderr.readline, b"")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 128 + signal.SIGINT
    assert " canceled " in succeed(cluster, "template", "builds", name)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_build_outlives_its_broker_and_its_worker(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    digest = add_tiny(api)
    build_id = submit(api, "endless", **on_tiny(f"RUN {TICKS}"))
    path = f"/v1/builds/{build_id}"
    await_output(api, build_id, "1")

    cluster.kill("broker")
    lines = api.get(f"{path}/logs?limit=1000").expect(200)["data"]
    last = await_output(api, build_id, str(int(lines[-1]["text"]) + 20))
    lines = api.get(f"{path}/logs?limit=1000").expect(200)["data"]
    ticks = [int(line["text"]) for line in lines if line["type"] == "output"]
    assert ticks == list(range(len(ticks)))
    assert api.get("/v1/templates/tiny").expect(200)["variants"][0]["content_hash"] == digest

    for attempt in (2, 3):
        cluster.kill("worker-1")
        last = await_output(api, build_id, "0", after=last)
        assert api.get(path).expect(200)["attempts"] == attempt
    cluster.kill("worker-1")
    ended, _ = follow(api, build_id)
    assert "failed 3 times; at the last: its worker has restarted" in ended["error"]["message"]
    assert api.get("/v1/tenants/default").expect(200)["usage"]["sandboxes"] == 0
    wait_until(lambda: not cluster.vmms(), "the builds' VMs to end")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_layers_stay_until_nothing_needs_them(make_cluster):
    cluster = make_cluster("--template-retention", "1s", pool=0)
    api = cluster.api

    def kinds_stored():
        return {path.parent.name for path in cluster.data_dir.glob("blobs/templates/*/*/*")}

    add_tiny(api)
    build(api, "app", **on_tiny("RUN echo built > /mark"))
    with api.create(template="app") as sandbox:
        api.finish(api.post(f"{sandbox.path}/snapshots", {"name": "saved"}))
        refusal(api.post("/v1/builds", {"name": "saved", "template": "tiny"}), 409, "conflict")
        assert sandbox.act("suspend")["state"] == "succeeded"
        for name in ("app", "tiny"):
            api.delete(f"/v1/templates/{name}").expect(200)
        api.post("/v1/templates:prune").expect(200)
        wait_until(lambda: kinds_stored() == {"layers"}, "the upload and the cached steps to go")
        refusal(api.post("/v1/sandboxes", {"template": "app"}), 404, "not_found")
        assert sandbox.act("wake")["state"] == "succeeded"
        assert sandbox.sh("cat /mark") == "built\n"
    assert api.post("/v1/templates:prune").expect(200)["objects"] == 0
    with api.create(template="saved") as copy:
        assert copy.sh("cat /mark") == "built\n"
    api.delete("/v1/snapshots/saved").expect(200)
    wait_until(lambda: not kinds_stored(), "the layers to go")
    wait_until(lambda: not cluster.redis("KEYS", "warren:object:*").strip(), "their records to go")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_steps_reach_what_the_policy_and_the_ceilings_allow(make_cluster, internet):
    internet.site("one.test", "two.test")
    cluster = make_cluster(pool=0, env=internet.env)
    api = cluster.api
    add_tiny(api)
    fetch = "for host in one two; do wget -qO- http://$host.test/ && echo; done; true"

    def hosts_in(log):
        return [line.split()[-1] for line in log if line.startswith("hello from")]

    def reached(**body):
        ended, log = follow(
            api, submit(api, "app", **on_tiny(f"RUN {fetch}"), no_cache=True, **body)
        )
        assert ended["state"] == "succeeded", log
        return hosts_in(log)

    assert reached() == ["one.test", "two.test"]
    assert reached(network_policy={"egress": {"allow": ["two.test"]}}) == ["two.test"]

    # A build that is already running loses a secret that is deleted.
    put_secret(api, "key", "the-value")
    keyed = allowing("one.test", network_credential_rules=[sending("one.test", secret="key")])
    build_id = submit(api, "app", **on_tiny("RUN echo done; sleep 9999"), network_policy=keyed)
    first = await_output(api, build_id, "done")
    api.request("DELETE", "/v1/secrets/key").expect(200)
    await_output(api, build_id, "done", after=first)
    api.post(f"/v1/builds/{build_id}:cancel").expect(200)

    # A ceiling binds it too.
    build_id = submit(api, "app", **on_tiny(f"RUN {fetch}; echo done; sleep 9999"))
    first = await_output(api, build_id, "done")
    key_id = api.get("/v1/keys").expect(200)["data"][0]["id"]
    ceiling = {"egress": {"allow": ["one.test"]}}
    api.request("PUT", f"/v1/keys/{key_id}/network-ceiling", ceiling).expect(200)
    await_output(api, build_id, "done", after=first)
    api.post(f"/v1/builds/{build_id}:cancel").expect(200)
    assert hosts_in(follow(api, build_id)[1][first:]) == ["one.test"]
