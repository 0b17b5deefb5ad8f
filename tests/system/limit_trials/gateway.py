"""HTTP, and what a gateway shares out."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from harness import Response, wait_until
from http_fixture import head, make_certificate, read_response, running
from policy_tools import new_tenant
from spare_gateway import spare_gateway
from test_http2 import Client

from .rig import padded
from .table import KIB, MIB, SECOND, SETTING, edge, elsewhere, tried, untried

SERVER = "common/http/server.c"
CLAIMS = "api-gateway/web/claims.c"
JOB_CHECK = {"jobs": [{"command": ["true"]}], "validate_only": True}


def raw(rig, data):
    with rig.api.connect() as connection:
        connection.sendall(data)
        response = read_response(connection)
        return Response(response.status, response.headers, response.read())


@edge("A request's line and headers", "common/http/headers.h:HTTP_HEAD_SIZE_MAX", 431, far=100)
def head_size(rig, size):
    return raw(
        rig, head("GET", "/health", "A: " + "x" * (size - len(head("GET", "/health", "A: "))))
    )


@edge("Headers in a request", "common/http/headers.h:HTTP_HEADER_COUNT_MAX", 431)
def header_count(rig, count):
    return raw(rig, head("GET", "/health", *(f"H{n}: 1" for n in range(count - 1))))


@edge("Parameters in a query", "common/http/url.c:PARAMETERS_MAX", 400)
def parameters(rig, count):
    return rig.api.get("/health?" + "&".join(f"p{n}=1" for n in range(count)))


@edge(
    "A JSON body, unless a row below says more", "api-gateway/web/router.h:BODY_LIMIT_DEFAULT", 413
)
def body_size(rig, size):
    return rig.tenant.request("PUT", "/v1/secrets/a", data=padded({"value": "v"}, size))


@tried("Values in a JSON body", "api-gateway/web/body.c:JSON_VALUES_MAX", slow=True)
def values(rig, limit):
    def send(count):
        return rig.api.post(f"{rig.box.path}/exec", {"command": ["true"], "padding": [0] * count})

    with rig.refusing():
        for count in (limit, 5 * limit):
            assert str(limit) in send(count).expect(413)["message"]
    assert send(limit - 10).expect(200)["exit_code"] == 0


@edge("An `Idempotency-Key`", "api-gateway/web/idempotency.c:KEY_LENGTH_MAX", 400)
def key_length(rig, size):
    headers = {"Idempotency-Key": "k" * size}
    return rig.tenant.request("PUT", "/v1/secrets/a", {"value": "v"}, headers=headers)


untried(
    "How long an `Idempotency-Key` is remembered",
    "api-gateway/web/idempotency.c:RETENTION_MS",
    "it would take a day",
)


@tried(
    "Items in a page, or 100 secrets, 200 templates, 350 entries of an egress log",
    "api-gateway/native/pages.c:LIMIT_MAX",
    slow=True,
)
def page_size(rig, limit):
    for n in range(limit + 5):
        rig.tenant.request("PUT", f"/v1/secrets/s{n}", {"value": "v"}).expect(200)
    wait_until(lambda: rig.tenant.get(f"/v1/audit?after={limit + 4}").json["data"])
    for asked in (limit, 50 * limit):
        page = rig.tenant.get(f"/v1/audit?limit={asked}").expect(200)
        rest = rig.tenant.get(f"/v1/audit?limit={asked}&cursor={page['next_cursor']}").expect(200)
        assert (len(page["data"]), len(rest["data"])) == (limit, 5)


untried("`Prefer: wait`", "api-gateway/web/request.c:WAIT_SECONDS_MAX", "it would take 5 minutes")


@tried("Time for a request's headers to arrive", f"{SERVER}:HEAD_TIMEOUT_MS", slow=True)
def head_time(rig, limit):
    request = head("GET", "/health")
    with rig.api.connect() as timely, rig.api.connect() as late:
        began = time.monotonic()
        for connection in (timely, late):
            connection.sendall(request[:10])
        timely.sendall(request[10:])
        assert read_response(timely).status == 200
        assert read_response(late).status == 408
        assert time.monotonic() - began > limit / SECOND - 1


elsewhere(
    "Silence in a request's body",
    f"{SERVER}:BODY_TIMEOUT_MS",
    "system/test_http.py::test_only_a_wanted_body_has_a_deadline",
)
elsewhere(
    "An idle connection",
    f"{SERVER}:IDLE_TIMEOUT_MS",
    "system/test_http.py::test_closes_silent_and_idle_connections",
)


@tried(
    "The rest of a body that was answered early",
    "common/http/connection.h:DISCARD_SIZE_MAX",
    slow=True,
)
def discarded(rig, limit):
    def taken(size):
        sent = 0
        with rig.api.connect() as connection, suppress(ConnectionError):
            connection.sendall(head("POST", "/v1/sandboxes", f"Content-Length: {size}"))
            while sent < size:
                connection.sendall(bytes(MIB))
                sent += MIB
            assert read_response(connection).status == 401
        return sent

    with rig.refusing():
        assert taken(limit) == limit
        assert taken(10 * limit) < limit + 32 * MIB


elsewhere(
    "HTTP/2 streams on a connection, a guest's too",
    "common/http/http2.c:STREAMS_MAX",
    "system/test_http2.py::test_bounds_the_streams",
)


@tried(
    "HTTP/2 requests cancelled unanswered in 10 s", "common/http/http2.c:CANCELLATIONS_MAX", True
)
def cancellations(rig, limit):
    with running(**make_certificate(rig.fixture("tmp_path"))) as server, Client(server) as client:
        for _ in range(min(limit, 900)):  # nghttp2 has its own limit, of about 1,000 at once
            client.h2.reset_stream(client.request("/hold"))
        assert client.get("/").headers[":status"] == "200"
        for _ in range(2 * limit):
            client.h2.reset_stream(client.request("/hold"))
        client.run_until(lambda: client.goaway is not None)


elsewhere(
    "Connections, or 3/4 of its descriptors if fewer",
    f"{SERVER}:CONNECTIONS_MAX",
    "system/test_slow_clients.py::test_a_real_client_is_served_among_stalled_ones",
)
elsewhere(
    "A tenant's streams, waits and calls into sandboxes",
    SETTING,
    "system/test_gateway_limits.py::test_a_tenants_streams_are_limited_and_given_back",
)

BODY_SIZE = 32 * MIB


def hold_bodies(gateway, key, total, held):
    """Connections that each lack the last byte of a body, and hold just under `total` in all."""
    connections = []
    for _ in range(total // BODY_SIZE):
        size = BODY_SIZE - 1000
        headers = f"Authorization: Bearer {key}", f"Content-Length: {size}"
        connections.append(held.enter_context(gateway.connect()))
        connections[-1].sendall(head("POST", "/v1/jobs:batch", *headers))
        connections[-1].sendall(padded(JOB_CHECK, size - 1))
    return connections


def assert_bodies_are_bounded(rig, tenants, share, status):
    with spare_gateway(rig.cluster) as gateway, ExitStack() as held:
        keys = [new_tenant(rig.api)[1].key for _ in range(tenants)]
        holders = [each for key in keys for each in hold_bodies(gateway, key, share, held)]
        key = keys[0] if tenants == 1 else rig.api.key
        headers = {"Authorization": f"Bearer {key}"}
        body = padded(JOB_CHECK, BODY_SIZE)
        refused = gateway.api.post("/v1/jobs:batch", data=body, headers=headers).expect(status)
        assert f"{tenants * share // MIB} MiB" in refused["message"]
        for connection in holders:
            connection.sendall(b" ")
            response = read_response(connection)
            assert response.status < 300, json.load(response)


@tried(
    "Memory for a tenant's bodies, but for streamed uploads",
    f"{CLAIMS}:MEMORY_PER_TENANT_MAX",
    slow=True,
)
def tenants_bodies(rig, limit):
    assert_bodies_are_bounded(rig, 1, limit, 429)


@tried("Memory for all tenants' bodies", f"{CLAIMS}:MEMORY_MAX", slow=True)
def all_bodies(rig, limit):
    assert_bodies_are_bounded(rig, 4, limit // 4, 503)


@tried(
    "Memory for output that is gathered into a tenant's answers, beyond 16 KiB of each stream",
    f"{CLAIMS}:OUTPUT_PER_TENANT_MAX",
    slow=True,
)
def gathered_output(rig, limit):
    size = limit // 8
    with (
        spare_gateway(rig.cluster, f"--exec-output-kib={size // KIB}") as gateway,
        gateway.api.create() as sandbox,
    ):

        def talk_at_once(count):
            """What was kept of each command's output. None ends before all have written theirs."""
            script = f"""printf '<'; head -c {size - 2} /dev/zero; printf '>'
                mkdir -p /tmp/{count}; touch /tmp/{count}/$$
                until [ $(ls /tmp/{count} | wc -l) = {count} ]; do sleep 1; done"""

            def talk(_):
                result = sandbox.exec(["sh", "-c", script])
                assert (result.exit_code, result.stdout.replace(b"\0", b"")) == (0, b"<>")
                assert len(result.stdout) + result.json["stdout_dropped_bytes"] == size
                assert result.json["output_truncated"] == (len(result.stdout) < size)
                return len(result.stdout)

            with ThreadPoolExecutor(count) as pool:
                return list(pool.map(talk, range(count)))

        assert limit - MIB < sum(talk_at_once(16)) <= limit + 16 * 16 * KIB
        assert talk_at_once(8) == [size] * 8


elsewhere(
    "Memory for such output of all tenants",
    f"{CLAIMS}:OUTPUT_MAX",
    "unit/gateway/claims_test.c::gathered_output_is_bounded_and_leaves_room_for_bodies",
)
elsewhere(
    "Memory for unfinished headers and unread answers",
    f"{SERVER}:HELD_SIZE_MAX",
    "system/test_slow_clients.py::test_unfinished_heads_share_a_bounded_memory",
)
elsewhere(
    "WebSockets from one address that have shown no token",
    "api-gateway/sessions/admission.c:STRANGERS_PER_ADDRESS_MAX",
    "system/test_native_sessions.py::test_sockets_without_a_token_are_few_and_brief",
)
