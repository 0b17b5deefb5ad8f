"""Templates and their builds."""

from template_tools import await_output, build, follow, new_tenant, submit

from .rig import padded
from .table import KIB, SETTING, assert_refusal, edge, elsewhere, tried, untried

LINES = "api-gateway/dockerfile/lines.h"
REQUESTS = "system/test_template_requests.py"


def queued(rig, size=0, **body):
    """A build that is read in full and stored, and then cancelled."""
    body = {"name": "a", **({"image": "scratch"} if "dockerfile" not in body else {}), **body}
    answer = rig.tenant.post("/v1/builds", data=padded(body, size))
    if answer.status == 202:
        rig.tenant.post(f"/v1/builds/{answer.json['id']}:cancel")
    else:
        assert rig.tenant.get("/v1/builds").expect(200)["data"] == []
    return answer


@edge("The body of a build", "api-gateway/templates/templates.h:BUILD_BODY_MAX", 413, slow=True)
def body_size(rig, size):
    return queued(rig, size)


@edge("A Dockerfile", f"{LINES}:DOCKERFILE_SIZE_MAX", 400, slow=True, far=3)
def dockerfile_size(rig, size):
    return queued(rig, dockerfile="FROM base\n#".ljust(size, "x"))


@tried(
    "A Dockerfile with its `ARG`s filled in",
    "api-gateway/dockerfile/parser.c:EXPANDED_SIZE_MAX",
    slow=True,
)
def expanded_size(rig, limit):
    def expanding_to(size):
        start = f"ARG A={'x' * 8000}\nFROM scratch\n"
        return queued(rig, dockerfile=start + "ARG A\n" * (size // 8000 - 1))

    with rig.refusing():
        for size in (limit + 16 * KIB, 100 * limit):
            assert_refusal(expanding_to(size), 400, limit)
    expanding_to(limit - 64 * KIB).expect(202)


@edge(
    "`ARG`s before the first `FROM`, six of which are built in",
    "api-gateway/dockerfile/variables.c:GLOBALS_MAX",
    400,
    slow=True,
)
def global_arguments(rig, count):
    return queued(rig, dockerfile="ARG A=1\n" * (count - 6) + "FROM scratch")


@edge("Stages of a Dockerfile", "BUILD_STAGES_MAX", 400, slow=True)
def stages(rig, count):
    return queued(rig, dockerfile="FROM scratch\n" * count)


@edge("Steps of a stage", "BUILD_STEPS_MAX", 400, slow=True)
def steps(rig, count):
    return queued(rig, dockerfile="FROM scratch\n" + "ENV A=1\n" * count)


@edge("Here-documents in an instruction", f"{LINES}:HEREDOCS_MAX", 400, slow=True)
def heredocs(rig, count):
    return queued(rig, dockerfile=f"FROM scratch\nRUN cat{' <<A' * count}\n" + "text\nA\n" * count)


@edge("Logins in `registries`", "BUILD_STAGES_MAX", 400, slow=True, far=1000)
def logins(rig, count):
    return queued(rig, registries=[{"username": "u", "password": "p"}] * count)


@edge("A start or ready command", "TEMPLATE_COMMAND_MAX", 400, slow=True)
def command_size(rig, size):
    return queued(rig, start_command="x" * size, ready_command="x" * size)


@edge("A template's description", "TEMPLATE_DESCRIPTION_MAX", 400, slow=True)
def description(rig, size):
    return queued(rig, description="x" * size)


@edge("A template's tags", "TEMPLATE_TAGS_MAX", 400, slow=True)
def tags(rig, count):
    return queued(rig, tags=[f"t{n}" for n in range(count)])


untried(
    "Layers of a template: its image, and each step that changes files",
    "TEMPLATE_LAYERS_MAX",
    "so many steps take over a quarter of an hour under emulation",
)
untried(
    "Layers of an image",
    "workers/builds/oci.h:OCI_LAYERS_MAX",
    "so many layers take over a quarter of an hour under emulation",
)

elsewhere(
    "A registry's `Retry-After`",
    "workers/builds/registry.c:RETRY_AFTER_MAX_MS",
    "unit/worker/registry_test.c::a_short_wait_is_kept_and_a_long_one_is_named",
)


@tried("An upload", "api-gateway/templates/upload.c:UPLOAD_SIZE_MAX")
def upload_size(rig, limit):
    """No test has the disk for it, so within the limit it is only asked for."""

    def first_answer(size):
        headers = {"Content-Length": str(size), "Expect": "100-continue"}
        connection = rig.tenant.send("PUT", f"/v1/uploads/sha256:{'0' * 64}", headers=headers)
        rig.cleanup.callback(connection.close)
        return connection.sock.recv(KIB)

    assert first_answer(limit + 1).startswith(b"HTTP/1.1 413")
    assert first_answer(limit).startswith(b"HTTP/1.1 100")


elsewhere(
    "Output in a build's log",
    "broker/templates/build_log.c:OUTPUT_SIZE_MAX",
    "system/test_templates.py::test_a_failure_names_its_line_and_ends_a_full_log",
)

elsewhere(
    "Lines of that output that wait for the broker",
    "workers/builds/log.c:WAITING_LINES_MAX",
    "unit/worker/build_log_test.c::a_flood_that_nobody_reads_keeps_its_end",
)
elsewhere(
    "A host's cache of templates' layers",
    SETTING,
    "system/test_template_steps.py"
    "::test_the_cache_of_layers_is_bounded_and_a_damaged_layer_is_not_run",
)

ENDLESS = "FROM template://base\nRUN echo begun; sleep 1000"


@tried("Attempts at a build that is interrupted", "broker/templates/runs.c:ATTEMPTS_MAX", slow=True)
def attempts(rig, limit):
    cluster = rig.start()
    build_id, line = submit(cluster.api, "a", dockerfile=ENDLESS), 0
    for _ in range(limit):
        line = await_output(cluster.api, build_id, "begun", after=line)
        cluster.kill("worker-1")
    ended, _ = follow(cluster.api, build_id)
    assert (ended["state"], ended["attempts"]) == ("failed", limit)
    assert f"failed {limit} times" in ended["error"]["message"]


@tried("A build, with its wait", SETTING, slow=True)
def build_time(rig, limit):
    api = rig.start("--build-timeout=2s").api
    ended, _ = follow(api, submit(api, "a", dockerfile=ENDLESS))
    assert ended["state"] == "failed"
    assert "after 2 seconds" in ended["error"]["message"], ended


def assert_builds_take_turns(api):
    first = submit(api, "a", dockerfile=ENDLESS)
    second = submit(api, "b", dockerfile=ENDLESS)
    await_output(api, first, "begun")
    assert api.get(f"/v1/builds/{second}").json["state"] == "queued"
    api.post(f"/v1/builds/{first}:cancel").expect(200)
    await_output(api, second, "begun")
    api.post(f"/v1/builds/{second}:cancel").expect(200)


@tried("A tenant's running builds", SETTING, slow=True)
def running_builds(rig, limit):
    assert_builds_take_turns(rig.start("--tenant-builds=1").api)


@tried("A host's running builds", SETTING, slow=True)
def hosts_builds(rig, limit):
    assert_builds_take_turns(rig.start("--max-builds=1").api)


elsewhere(
    "A tenant's unfinished builds",
    "BUILDS_OPEN_MAX",
    f"{REQUESTS}::test_abandoned_builds_give_way_but_the_queue_is_bounded",
)


@tried("A tenant's ended builds, each kept for a week", "BUILDS_KEPT_MAX", slow=True)
def ended_builds(rig, limit):
    rig.tenant = new_tenant(rig.api, sandboxes=1)
    rig.cleanup.enter_context(rig.tenant.create())  # so that none begins
    first, *_ = [f"/v1/builds/{queued(rig).expect(202)['id']}" for _ in range(limit)]
    rig.tenant.get(first).expect(200)
    queued(rig).expect(202)
    rig.tenant.get(first).expect(404)


untried("A tenant's templates", "TEMPLATES_PER_TENANT_MAX", "so many builds take an hour")
elsewhere(
    "A tenant's layers, uploads and cached steps",
    SETTING,
    f"{REQUESTS}::test_uploads_reach_s3_and_are_bounded",
)
elsewhere(
    "How long those stay unused",
    SETTING,
    "system/test_templates.py::test_layers_stay_until_nothing_needs_them",
)

elsewhere(
    "Their number",
    "broker/templates/objects.h:OBJECTS_PER_TENANT_MAX",
    "unit/broker/bookkeeping_test.c::tiny_uploads_are_limited_in_number",
)
elsewhere(
    "A tenant's templates' variables, commands and lists of layers",
    "broker/templates/images.h:IMAGES_MIB_PER_TENANT_MAX",
    "unit/broker/bookkeeping_test.c::descriptors_are_limited_in_size",
)


def set_pool(api, **body):
    return api.request("PUT", "/v1/templates/base/pool", body)


@tried("A tenant's warm sandboxes, unless an operator asks", SETTING, slow=True)
def warm_sandboxes(rig, limit):
    tenant = new_tenant(rig.start("--max-sandboxes=1").api)
    assert_refusal(set_pool(tenant, size=limit + 1), 429, limit)
    assert set_pool(tenant, size=limit).expect(200)["size"] == limit


@tried("A tenant's pools", "POOLS_PER_TENANT_MAX", slow=True)
def pools(rig, limit):
    api = rig.start("--max-sandboxes=1").api
    tags = [f"t{n}" for n in range(limit)]
    build(api, "a", template="base", tags=tags)
    api.create()  # so that the pools stay empty
    for tag in tags:
        api.request("PUT", "/v1/templates/a/pool", {"size": 1, "tag": tag}).expect(200)
    assert_refusal(set_pool(api, size=1), 429, limit)
    assert len(api.get("/v1/pools").expect(200)["data"]) == limit
