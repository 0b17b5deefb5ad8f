"""Uploads, and what is refused or queued before any build runs."""

import base64
import os
import socket

import pytest

from cli_tools import fail, succeed
from harness import wait_until
from harness.images import sha256
from harness.lone_worker import LoneWorker
from native import conforms, new_key, pages, refusal
from template_tools import follow, new_name, new_tenant, submit, upload

MIB = 1024 * 1024
PASSWORD = "a password for the registry"
SOURCE_SCRATCH, STEP_ENV = 5, 4  # enums.def
ABSENT = sha256(b"never uploaded")


@pytest.fixture
def tenant(api):
    return new_tenant(api)


@pytest.fixture
def stalled(api):
    """A tenant whose one sandbox keeps its builds in the queue."""
    tenant = new_tenant(api, sandboxes=1)
    with tenant.create():
        yield tenant
        for build in tenant.get("/v1/builds").expect(200)["data"]:
            tenant.post(f"/v1/builds/{build['id']}:cancel").expect(200)


def stored_files(cluster):
    return {path for path in (cluster.data_dir / "blobs").glob("templates/*/uploads/*")}


@pytest.mark.parametrize("size", [1, 8 * MIB, 16 * MIB + 1])
def test_an_upload_is_stored_for_its_tenant_alone(cluster, api, tenant, size):
    content = os.urandom(size)
    path = f"/v1/uploads/{sha256(content)}"
    before = stored_files(cluster)
    digest = upload(tenant, content)
    [stored] = stored_files(cluster) - before
    assert stored.read_bytes() == content
    assert tenant.get(path).expect(200) == {"digest": digest, "size_bytes": size}
    refusal(api.get(path), 404, "not_found")
    refusal(api.post("/v1/builds", {"name": "a", "archive": digest}), 404, "not_found")

    assert tenant.post("/v1/templates:prune").expect(200) == {"objects": 1, "size_bytes": size}
    wait_until(lambda: not stored.exists(), "the upload to be removed")
    refusal(tenant.get(path), 404, "not_found")


def test_a_wrong_or_broken_upload_leaves_nothing(cluster, tenant):
    content = os.urandom(9 * MIB)
    path = f"/v1/uploads/{sha256(content)}"
    before = stored_files(cluster)
    assert "SHA-256" in tenant.request("PUT", path, data=content[::-1]).expect(400)["message"]
    assert "Content-Length" in tenant.request("PUT", path, data=iter([b"x"])).expect(400)["message"]
    refusal(tenant.request("PUT", "/v1/uploads/..%2Fx", data=b"x"), 400, "invalid_request")
    wait_until(lambda: stored_files(cluster) <= before, "the draft to be removed")

    head = f"PUT {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {tenant.key}\r\n"
    with tenant.connect() as connection:
        connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content[:-1])
        wait_until(lambda: stored_files(cluster) - before, "a draft")
        connection.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: stored_files(cluster) <= before, "the draft to be removed")
    refusal(tenant.get(path), 404, "not_found")


@pytest.mark.slow
def test_uploads_reach_s3_and_are_bounded(make_cluster, s3):
    api = make_cluster("--template-storage-mib", "40", pool=0, env=s3.settings(new_name())).api
    for size in (1, 16 * MIB, 16 * MIB + 1):
        upload(api, os.urandom(size))
    content = os.urandom(9 * MIB)
    connection = api.send(
        "PUT", f"/v1/uploads/{sha256(content)}", headers={"Content-Length": str(len(content))}
    )
    assert connection.getresponse().status == 429
    connection.close()
    assert api.post("/v1/templates:prune").expect(200)["objects"] == 3
    path = f"/v1/uploads/{sha256(b'x')}"
    wait_until(lambda: api.request("PUT", path, data=b"x").status == 200, "room again")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"name": None}, 400, "name"),
        ({"name": "a/b"}, 400, "a template's name"),
        ({"name": ".."}, 400, "a template's name"),
        ({"name": "a:"}, 400, "a tag has"),
        ({"name": "seed"}, 400, "stock template's name"),
        ({"name": "code-interpreter-v1:mine"}, 400, "stock template's name"),
        ({"tags": ["-x"]}, 400, "a tag has"),
        ({"image": None}, 400, "just one of"),
        ({"template": "base"}, 400, "just one of"),
        ({"image": "a b"}, 400, "an image is"),
        ({"target": "a"}, 400, "needs a Dockerfile"),
        ({"resources": {"memory_mib": 1}}, 400, "memory_mib"),
        ({"start_command": "x" * 70000}, 400, "start_command"),
        ({"registries": [{"username": "u"}]}, 400, "password"),
        ({"registries": [{}] * 65}, 400, "64 logins"),
        ({"image": None, "template": "absent"}, 404, "absent"),
        ({"image": None, "archive": ABSENT}, 404, "no upload"),
        ({"image": None, "dockerfile": "FROM a\r\nONBUILD x"}, 400, "line 2: ONBUILD"),
        ({"image": None, "dockerfile": "FROM a\nCOPY a b", "context": ABSENT}, 404, "line 2"),
        (
            {
                "image": None,
                "dockerfile": "FROM one.test/a\nFROM two.test/b",
                "registries": [{"username": "u", "password": PASSWORD}],
            },
            400,
            "which host the password is for",
        ),
    ],
)
def test_a_bad_request_starts_nothing(tenant, body, status, words):
    error = tenant.post("/v1/builds", {"name": "a", "image": "scratch", **body}).expect(status)
    assert words in error["message"]
    assert tenant.get("/v1/builds").expect(200)["data"] == []


def test_variables_cannot_fill_a_worker_with_words(tenant):
    file = f"FROM scratch\nENV A={'a' * 8000}\n" + f"ENV {'B=$A ' * 1000}\n" * 3
    ended, _ = follow(tenant, submit(tenant, "a", dockerfile=file))
    assert ended["error"]["message"].startswith("line 5: ENV")
    assert "the steps have over 16777216 bytes" in ended["error"]["message"]


def test_a_new_attempt_replaces_one_that_the_broker_could_not_drop(tmp_path):
    def order(label):
        step = {"kind": STEP_ENV, "words": ["A", "1"], "label": label}
        stage = {"source": {"kind": SOURCE_SCRATCH}, "steps": [step]}
        worker.order("BUILD_TEMPLATE", build_id="a", tenant="t", recipe={"stages": [stage]})

    def log():
        lines = []
        while True:
            progress = worker.order("FOLLOW_BUILD", build_id="a", next_line=len(lines))
            lines += [line["text"] for line in progress["lines"]]
            if progress["finished"]:
                worker.order("FOLLOW_BUILD", build_id="a", next_line=len(lines))
                return lines

    with LoneWorker(tmp_path, egress=False) as worker:
        order("old")
        for _ in range(2):
            order("new")
            assert log()[:2] == ["FROM scratch", "new"]


def test_a_build_waits_for_quota_and_can_be_canceled(stalled):
    file = "\ufefffrom scratch\r\nexpose 80\r\nlabel a=b\r\n".encode()
    body = {"name": "a:v1", "dockerfile_base64": base64.b64encode(file).decode()}
    once = new_key()
    first, repeat = (stalled.post("/v1/builds", body, headers=once).expect(202) for _ in range(2))
    assert (first["id"], first["state"], first["tags"]) == (repeat["id"], "queued", ["v1"])
    other = submit(stalled, "b", image="scratch")
    listed = [[build["id"] for build in page] for page in pages(stalled, "/v1/builds", limit=1)]
    assert listed == [[other], [first["id"]]]
    assert [build["id"] for build in stalled.get("/v1/builds?template=b").json["data"]] == [other]

    path = f"/v1/builds/{first['id']}"
    assert stalled.post(f"{path}:cancel").expect(200)["state"] == "canceled"
    ended, log = follow(stalled, first["id"])
    assert (ended["state"], ended["attempts"]) == ("canceled", 0)
    assert log == [
        f"line {n}: {word} has no effect in a sandbox" for n, word in [(2, "EXPOSE"), (3, "LABEL")]
    ]
    [line] = stalled.get(f"{path}/logs?after=1").expect(200)["data"]
    assert conforms(line, "BuildLine")["text"] == log[1]
    refusal(stalled.get("/v1/templates/a"), 404, "not_found")


def test_abandoned_builds_give_way_but_the_queue_is_bounded(stalled):
    abandoned = stalled.post("/v3/templates", {"name": "a"}).expect(202)["buildID"]
    for _ in range(100):
        stalled.post("/v1/builds", {"name": "a", "image": "scratch"}).expect(202)
    assert stalled.get(f"/v1/builds/bld_{abandoned}").expect(200)["state"] == "failed"
    refusal(stalled.post("/v1/builds", {"name": "a", "image": "scratch"}), 429, "rate_limited")


def test_a_build_that_could_never_fit_the_quota_is_refused(api):
    body = {"name": "a", "image": "scratch", "resources": {"memory_mib": 1024}}
    refusal(new_tenant(api, memory_mib=512).post("/v1/builds", body), 429, "quota_exceeded")


def test_a_password_is_never_stored_so_a_takeover_fails_its_queued_build(cluster, stalled):
    login = [{"username": "u", "password": PASSWORD}]
    secret = submit(stalled, "a", image="localhost/a", registries=login)
    plain = submit(stalled, "b", image="scratch")
    assert b"localhost/a" in cluster.redis("GET", f"warren:build-plan:{secret}")
    files = [path for path in cluster.data_dir.glob("redis/**/*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files)
    assert secret.encode() in stored
    assert PASSWORD.encode() not in stored

    cluster.kill("broker")
    assert "credentials are never stored" in follow(stalled, secret)[0]["error"]["message"]
    assert stalled.get(f"/v1/builds/{plain}").expect(200)["state"] == "queued"


def test_stock_templates_cannot_be_changed_but_can_be_pooled(api):
    tenant = new_tenant(api, sandboxes=2)
    refusal(tenant.delete("/v1/templates/base"), 403, "forbidden")
    refusal(tenant.request("PUT", "/v1/templates/base/tags/mine", {}), 403, "forbidden")

    def set_pool(name="base", caller=tenant, **body):
        return caller.request("PUT", f"/v1/templates/{name}/pool", body)

    refusal(set_pool("absent", size=1), 404, "not_found")
    refusal(set_pool(size=1, tag="v1"), 404, "not_found")
    assert "quota is 2 sandboxes" in set_pool(size=3).expect(429)["message"]
    assert "may hold 16" in set_pool(size=17, caller=new_tenant(api)).expect(429)["message"]
    assert conforms(set_pool(size=1).expect(200), "Pool")["size"] == 1
    wait_until(lambda: tenant.get("/v1/pools").json["data"][0]["ready"] == 1, "the pool to fill")
    assert api.get("/v1/pools").expect(200)["data"] == []
    set_pool(size=0).expect(200)
    assert tenant.get("/v1/pools").expect(200)["data"] == []


def test_the_command_line_refuses_before_it_uploads(cluster, tmp_path):
    before = stored_files(cluster)
    build = ["template", "build", new_name()]
    assert "Dockerfile" in fail(cluster, *build, tmp_path)
    (tmp_path / "Dockerfile").write_bytes(
        "FROM a\r\nCOPY . .\r\nRUN --mount=type=ssh b".encode("utf-16")
    )
    assert "line 3: RUN --mount=type=ssh is not supported" in fail(cluster, *build, tmp_path)
    assert "just one of" in fail(cluster, *build, tmp_path, "--image", "a")
    assert "WARREN_REGISTRY_PASSWORD" in fail(
        cluster, *build, "--image", "a", "--registry-user", "u"
    )
    assert stored_files(cluster) <= before
    assert "\nbase " in succeed(cluster, "template", "list")
