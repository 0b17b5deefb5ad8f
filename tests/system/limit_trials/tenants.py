"""What a tenant may keep."""

from harness import wait_until
from policy_tools import put_secret

from .table import counted, edge, elsewhere, tried, untried

elsewhere(
    "A tenant's `sandboxes`, `vcpus` and `memory_mib`",
    None,
    "system/test_tenants.py::test_a_quota_counts_what_runs_and_outlives_the_broker",
)
elsewhere(
    "A tenant's `total_sandboxes`, with the suspended and the stopped",
    None,
    "system/test_tenants.py::test_the_total_counts_sandboxes_that_are_on_no_host",
)
elsewhere(
    "A tenant's `requests_per_second`",
    None,
    "system/test_tenants.py::test_a_rate_limit_binds_one_tenant_until_it_is_lifted",
)


@edge("A tenant's name", "api-gateway/tenants/tenants.c:NAME_LENGTH_MAX", 400)
def name(rig, size):
    return rig.api.request("PUT", f"/v1/tenants/{'t' * size}", {})


@counted("A tenant's keys", "KEYS_PER_TENANT_MAX", 429, already=1)
def keys(rig, index):
    return rig.private.post("/v1/keys", {})


@counted("A tenant's secrets", "broker/network/vault.c:SECRETS_PER_TENANT_MAX", 429)
def secrets(rig, index):
    return rig.private.post("/v1/secrets", {"name": f"s{index}", "value": "v"})


@counted(
    "A tenant's credential references", "broker/network/references.c:REFERENCES_PER_TENANT_MAX", 429
)
def references(rig, index):
    if index == 0:
        put_secret(rig.private, "a", "v")
    body = {"provider": "warren", "secret_name": "a", "request_id": f"r{index}"}
    return rig.private.post("/v1/credential-references", body)


untried("A tenant's snapshots", "SNAPSHOTS_PER_TENANT_MAX", "so many take hours, and a large disk")


@tried(
    "Entries in a tenant's events, and in its audit log",
    "common/redis/record_log.h:RECORD_LOG_LENGTH",
    slow=True,
)
def log_length(rig, limit):
    """The bulk of it is copies of a real entry, written straight into Redis."""
    cluster = rig.start()
    put_secret(cluster.api, "a", "v")
    [log] = wait_until(lambda: cluster.redis("KEYS", "warren:audit*").decode().split())
    copy = """local entry = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1][2]
        for n = 1, ARGV[1] do redis.call('XADD', KEYS[1], '0-*', unpack(entry)) end"""

    def oldest_after(count):
        cluster.redis("EVAL", copy, "1", log, str(count))
        newest = cluster.api.get("/v1/audit?order=desc&limit=1").json["data"]
        put_secret(cluster.api, "a", "v")
        wait_until(lambda: cluster.api.get("/v1/audit?order=desc&limit=1").json["data"] != newest)
        return int(cluster.api.get("/v1/audit?limit=1").json["data"][0]["id"])

    assert oldest_after(limit - 2) == 1
    assert 4000 < oldest_after(5000) <= 5002


untried("How long usage is kept", "USAGE_DAYS_KEPT", "it would take over a year")


@counted("A cluster's tenants", "TENANTS_MAX", 429, already=1)
def tenants(rig, index):
    return rig.private.request("PUT", f"/v1/tenants/t{index}", {})
