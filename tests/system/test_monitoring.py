"""Metrics, probes, logs, status and usage, with a real Prometheus."""

import datetime
import json
import os
import pty
import re
import select
import socket
import subprocess
import time
from contextlib import suppress
from urllib.parse import urlencode

import pytest
import yaml

from cli_tools import fail, started, succeed
from harness import BIN, ROOT, Api, Cluster, Sandbox, messages, wait_until
from native import conforms, refusal
from policy_tools import allowing, new_tenant

DAEMONS = ["gateway", "broker", "worker-1", "egress-1"]
RULES = ROOT / "deploy/monitoring/alerts.yml"
TABLE = (ROOT / "schemas/metrics.def").read_text()
DECLARED = set(re.findall(r"^(?:COUNTER|GAUGE|HISTOGRAM)\((\w+),", TABLE, re.M))
DOWNLOAD_SIZE = 300_000


def keyless(address, path):
    return Api(f"http://{address}", "").get(path, headers={"Authorization": None})


def addresses(cluster):
    groups = json.loads((cluster.data_dir / "metrics-targets.json").read_text())
    return {group["labels"]["instance"]: group["targets"][0] for group in groups}


def samples(address):
    lines = keyless(address, "/metrics").body.decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def status_at(address, path):
    with suppress(OSError):
        return keyless(address, path).status
    return None


def queries():
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    panels = json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    return [each["expr"].replace("$__rate_interval", "1m") for each in rules + targets]


def names_in(text):
    return {name.removesuffix("_bucket") for name in re.findall(r"\b(?:warren|process)_\w+", text)}


@pytest.fixture(scope="module")
def cluster(internet, tmp_path_factory):
    site = internet.site("ok.test")
    site.routes["/big"] = lambda handler: handler.answer(bytes(DOWNLOAD_SIZE))
    flags = ["--metrics-listen", "127.0.0.1:0", "--log-format", "json"]
    with Cluster(tmp_path_factory.mktemp("monitored"), *flags, env=internet.env) as private:
        yield private


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.api


@pytest.fixture(scope="module")
def busy(cluster, api):
    """A warm sandbox that has made one download, and was refused another."""
    cluster.wait_until_pools_are_full()
    with api.create(name="busy", network_policy=allowing("ok.test")) as sandbox:
        sandbox.sh("curl -sf -o /dev/null http://ok.test/big && ! curl -sf http://203.0.113.250/")
        yield sandbox


def test_the_rules_the_dashboard_and_the_manual_name_real_metrics():
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    assert all(names_in(query) for query in queries())
    assert names_in(" ".join(queries())) <= DECLARED
    assert names_in((ROOT / "docs/monitoring.md").read_text()) == DECLARED


@pytest.mark.parametrize("daemon", DAEMONS)
def test_each_daemon_answers_probes_and_passes_promtool(cluster, busy, daemon):
    address = addresses(cluster)[daemon]
    assert [status_at(address, path) for path in ("/livez", "/readyz", "/v1/nodes")] == [
        200,
        200,
        404,
    ]
    subprocess.run(
        ["promtool", "check", "metrics"], input=keyless(address, "/metrics").body, check=True
    )
    values = samples(address)
    assert values["warren_ready"] == 1
    assert values["process_cpu_seconds_total"] > 0
    assert values["process_resident_memory_bytes"] > 1 << 20
    assert 3 < values["process_open_fds"] < values["process_max_fds"]


def test_prometheus_scrapes_the_cluster(cluster, busy, tmp_path):
    targets = [{"files": [str(cluster.data_dir / "metrics-targets.json")]}]
    with_key = {
        "job_name": "api",
        "authorization": {"credentials": cluster.api.key},
        "static_configs": [{"targets": [cluster.api.url.removeprefix("http://")]}],
    }
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "warren", "file_sd_configs": targets}, with_key],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = free_address()

    def ask(query):
        answer = keyless(address, f"/api/v1/query?{urlencode({'query': query})}").expect(200)
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    with subprocess.Popen(
        ["prometheus", *flags, f"--web.listen-address={address}"], cwd=tmp_path
    ) as server:
        try:
            wait_until(lambda: status_at(address, "/-/ready") == 200, "Prometheus to start")
            wait_until(lambda: ask("sum(up)") == [len(DAEMONS) + 1], "every target to be scraped")
            assert ask('warren_sandboxes{state="running"}') == [1]
            assert ask('warren_hosts{condition="ready"}') == [1]
            assert ask("warren_pool_hits_total") == [1]
            assert ask('warren_egress_bytes_total{direction="received"}')[0] > DOWNLOAD_SIZE
            assert ask('sum(warren_egress_verdicts_total{verdict="denied"})') == [1]
            for query in queries():
                ask(query)
            stored = keyless(address, "/api/v1/label/__name__/values").expect(200)["data"]
            assert names_in(" ".join(queries())) <= names_in(" ".join(stored))
        finally:
            server.kill()


def test_the_public_port_wants_an_operator_and_counts_by_route(cluster, api):
    refusal(api.get("/metrics", headers={"Authorization": None}), 401, "unauthorized")
    refusal(new_tenant(api, "admin")[1].get("/metrics"), 403, "forbidden")
    for number in range(3):
        api.request("BREW" if number == 0 else "GET", f"/invented-{number}")
        api.get(f"/v1/operations/invented-{number}")
    text = api.get("/metrics").body.decode()
    assert "invented" not in text
    assert "BREW" not in text
    assert 'warren_http_requests_total{method="GET",route="/metrics",status="403"} 1\n' in text
    assert re.search(
        r'_total{method="GET",route="/v1/operations/{operation_id}",status="4.."} 3\n', text
    )


def test_stats_have_the_real_traffic(api, busy):
    stats = conforms(api.get(f"{busy.path}/stats").expect(200), "Stats")
    assert stats["net_gateway_reachable"]
    assert DOWNLOAD_SIZE < stats["network_rx_bytes"] < DOWNLOAD_SIZE + 2000
    assert 0 < stats["network_tx_bytes"] < 2000
    assert stats["bytes_forwarded"] == stats["network_rx_bytes"] + stats["network_tx_bytes"]
    assert (stats["tcp_total_connections"], stats["tcp_denied_connections"]) == (2, 1)
    wait_until(
        lambda: api.get(f"{busy.path}/stats").json["tcp_active_connections"] == 0,
        "the connections to close",
    )


def test_one_id_leads_through_the_logs(cluster, api):
    def logged(request_id):
        lines = [json.loads(line) for name in DAEMONS for line in cluster.log(name).splitlines()]
        return {line["program"] for line in lines if line.get("request_id") == request_id}

    headers = {"Prefer": "wait", "X-Request-Id": "my-create"}
    accepted = api.post("/v1/sandboxes", {"template": "base"}, headers=headers)
    with Sandbox(api, accepted.expect(202)["sandbox_id"]) as sandbox:
        ran = api.post(f"{sandbox.path}/exec", {"command": ["true"]})
        ran.expect(200)
        headers = {"X-Request-Id": "my-stream"}
        with api.events(f"{sandbox.path}/commands", {"command": ["true"]}, headers) as events:
            events.until("process_exited")
    ends = {"warren-gateway", "warren-worker"}
    wait_until(lambda: logged("my-create") == {*ends, "warren-broker"}, "the create's lines")
    wait_until(lambda: logged(ran.headers["x-request-id"]) == ends, "the exec's lines")
    wait_until(lambda: logged("my-stream") == ends, "the command's lines")


def test_up_echoes_warnings_as_json(cluster):
    lines = [json.loads(line) for line in cluster.log("up").splitlines() if line.startswith("{")]
    echoed = [line for line in lines if line["program"] != "up"]
    assert {line["level"] for line in echoed} <= {"warn", "error"}
    warnings = [json.loads(line) for line in cluster.log("worker-1").splitlines()]
    warnings = [line for line in warnings if line["level"] == "warn"]
    if not warnings:
        pytest.skip("this host gives its worker nothing to warn of")
    assert warnings[0] in echoed


def test_status_is_the_clusters_or_the_tenants(cluster, api, busy):
    name, member, _ = new_tenant(api)
    api.request("PUT", f"/v1/tenants/{name}", {"limits": {"sandboxes": 1}}).expect(200)
    with member.create():
        job = member.post("/v1/jobs", {"template": "base", "command": ["true"]}).expect(202)
        whole = conforms(api.get("/v1/status").expect(200), "Status")
        part = conforms(member.get("/v1/status").expect(200), "Status")
        assert samples(addresses(cluster)["broker"])["warren_jobs_queued"] == 1
        member.post(f"/v1/jobs/{job['job_id']}:cancel")
    assert (whole["health"], whole["tenant"], whole["hosts"]["ready"]) == ("ok", None, 1)
    assert whole["sandboxes"]["by_state"]["running"] == whole["sandboxes"]["total"] == 2
    assert whole["jobs"] == part["jobs"] == {"queued": 1, "running": 0}
    assert (part["tenant"], part["hosts"], part["pools"]) == (name, None, None)
    assert part["sandboxes"]["total"] == 1
    assert part["capacity"]["sandboxes"] == {"used": 1, "limit": 1}
    assert part["capacity"]["memory_mib"] == {"used": 512, "limit": None}
    for route in ("/v1/status", "/v1/usage"):
        refusal(member.get(f"{route}?tenant=default"), 404, "not_found")
        refusal(api.get(f"{route}?tenant=nobody"), 404, "not_found")


def test_the_exit_status_tells_the_health(cluster, api, busy):
    assert re.search(r"^Sandboxes +1 running$", succeed(cluster, "status"), re.M)
    api.post("/v1/nodes/worker-1:cordon").expect(200)
    down = cluster.cli("status", "--json")
    api.post("/v1/nodes/worker-1:uncordon").expect(200)
    assert (down.returncode, json.loads(down.stdout)["problems"]) == (2, ["no host is ready"])


def test_top_prints_a_frame_or_draws_until_q(cluster, busy):
    frame = succeed(cluster, "top")
    assert re.search(rf"^{busy.id} +busy +- +\d+s +[\d.]+ MiB .* KiB$", frame, re.M), frame
    assert "\033" not in frame

    ours, theirs = pty.openpty()
    shown = bytearray()

    def shows(pattern):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return re.search(pattern, shown)

    with started(cluster, "top", stdin=theirs, stdout=theirs) as top:
        wait_until(lambda: shows(rb"busy +\d+%"), "a second frame, with the use of CPU")
        os.write(ours, b"q")
        wait_until(lambda: shows(rb"\033\[\?1049l"), "the screen to be given back")
        assert top.wait() == 0
    os.close(ours)
    os.close(theirs)


def test_usage_by_period(cluster, api):
    name, member, _ = new_tenant(api)
    today = datetime.datetime.now(datetime.UTC).date()
    with member.create():
        wait_until(lambda: member.get("/v1/usage").json["data"][0]["memory_mib_seconds"], "usage")
    (total,) = member.get("/v1/usage").json["data"]
    # An earlier day, as the broker would have left it.
    past = today - datetime.timedelta(days=3)
    amount = messages.encode("usage_amount", {"vcpu_ms": 7000, "memory_mib_ms": 9000})
    key = f"warren:usage:{(past - datetime.date(1970, 1, 1)).days}"
    literal = "".join(f"\\{byte:03}" for byte in amount)
    cluster.redis("EVAL", f"redis.call('HSET', '{key}', '{name}', '{literal}')", "0")

    then = {"tenant": name, "vcpu_seconds": 7, "memory_mib_seconds": 9}
    report = conforms(member.get(f"/v1/usage?from={past}&to={past}").expect(200), "UsageReport")
    assert (report["from"], report["data"]) == (str(past), [then])
    assert then in api.get(f"/v1/usage?to={past}").json["data"]
    assert member.get(f"/v1/usage?from={past + datetime.timedelta(days=1)}").json["data"] == [total]
    table = succeed(cluster, "usage", f"--from={past}", f"--to={past}", "--tenant", name)
    assert table.splitlines()[1].split() == [name, "7", "9"]
    for query in ("from=yesterday", "to=2026-02-30", "from=1999-01-01", f"from={today}&to={past}"):
        refusal(api.get(f"/v1/usage?{query}"), 400, "invalid_request")
    assert "such as 2026-01-31" in fail(cluster, "usage", "--from", "1/2/26")


def test_usage_runs_on_through_a_takeover(cluster, api):
    name, member, _ = new_tenant(api)
    before = time.time()
    with member.create():
        made = time.time()
        cluster.kill("broker")
        deleting = time.time()
    after = time.time()
    (used,) = member.get("/v1/usage").expect(200)["data"]
    # Bounds that hold however slow the machine is.
    assert 512 * (deleting - made) - 2 <= used["memory_mib_seconds"] <= 512 * (after - before) + 1
    assert used["vcpu_seconds"] == used["memory_mib_seconds"] // 512
    series = f'warren_tenant_memory_mib_seconds_total{{tenant="{name}"}}'
    assert int(samples(addresses(cluster)["broker"])[series]) == used["memory_mib_seconds"]


def test_a_standby_broker_is_ready_and_one_without_redis_is_not(cluster, tmp_path):
    def probe(redis):
        address = free_address()
        command = [BIN / "warren-broker", f"--redis=unix://{redis}", f"--metrics-listen={address}"]
        command += ["--gateway-listen=ipc://spare-1.sock", "--worker-listen=ipc://spare-2.sock"]
        command += [f"--blob-store={tmp_path}"]
        with subprocess.Popen(command, cwd=cluster.data_dir / "run") as broker:
            try:
                wait_until(lambda: status_at(address, "/livez") == 200, "the broker to live")
                wanted = 200 if redis == "redis.sock" else 503
                wait_until(lambda: status_at(address, "/readyz") == wanted, f"a {wanted}")
                return samples(address)
            finally:
                broker.kill()

    standby = probe("redis.sock")
    assert (standby["warren_ready"], standby["warren_broker_leading"]) == (1, 0)
    assert "warren_jobs_queued" not in standby
    assert probe("absent.sock")["warren_ready"] == 0


def test_bad_settings_are_refused(cluster, tmp_path):
    def refusal_of(*flags):
        return cluster.cli("up", "--data-dir", tmp_path, *flags).stderr.decode()

    assert "is not text or json" in refusal_of("--log-format", "xml")
    assert "--metrics-listen takes HOST:PORT" in refusal_of("--metrics-listen", "9470")
    taken = addresses(cluster)["gateway"]
    assert "another with --metrics-listen" in refusal_of("--metrics-listen", taken)
