"""The chart on a real Kubernetes API server, and the cluster that its pods make."""

import base64
import json
import os
import subprocess
from contextlib import closing

import pytest

from harness import Api, wait_until
from harness.helm import VALUE_SETS, needs_tools, render, workloads
from harness.host import is_host_root, process_is_alive, vmms_using
from harness.kube_release import Release, pod_of
from harness.kube_server import NODE_ADDRESS, kube_server
from harness.s3 import ACCESS_KEY, BUCKET, PORT, SECRET_KEY

pytestmark = [
    needs_tools,
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(not is_host_root(), reason="pods' namespaces and users need root"),
]

SECRETS = "/api/v1/namespaces/live/secrets"
LIVE_VALUES = {
    "pools": {"perWorker": 1, "templates": [{"template": "base", "size": 1, "memory": "512m"}]},
    "s3": {"bucket": BUCKET, "endpoint": f"http://{NODE_ADDRESS}:{PORT}", "existingSecret": "s3"},
    "worker": {"settings": {"allow_emulation": True, "vmm_cgroup": "auto"}},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with kube_server(tmp_path_factory.mktemp("kubernetes")) as started:
        yield started


@pytest.mark.parametrize("name", VALUE_SETS)
def test_the_api_server_accepts_it_and_only_the_worker_needs_privileges(server, name):
    namespace = f"with-{name}"
    server.add_namespace(namespace, "restricted")
    # A PodMonitor's definition comes with the Prometheus Operator.
    objects = [each for each in render(VALUE_SETS[name], namespace) if each["kind"] != "PodMonitor"]
    for each in objects:
        server.create(each)

    for pod_name, workload in workloads(objects).items():
        path = f"/api/v1/namespaces/{namespace}/pods"
        status, answer = server.request("POST", path, pod_of(workload, pod_name, "node"))
        if pod_name == "warren-worker":
            assert status == 403 and b"violates PodSecurity" in answer
        else:
            assert status == 201, answer


def run_job(release, name):
    pod = release.schedule(name)
    pod.start()
    container = next(iter(pod.containers))
    pod.wait_for_success(container)
    return pod.log(container)


@pytest.fixture(scope="module")
def release(server, s3, tmp_path_factory):
    server.add_namespace("live", "privileged")
    keys = {"access-key": ACCESS_KEY, "secret-key": SECRET_KEY}
    server.add("Secret", "live", "s3", stringData=keys)
    with closing(Release(server, "live", LIVE_VALUES, tmp_path_factory.mktemp("pods"))) as release:
        run_job(release, "warren-secrets")
        names = ("redis", "issuer", "broker-0", "broker-1", "gateway")
        release.running = {name: release.schedule(f"warren-{name}") for name in names}
        release.running["worker"] = release.schedule("warren-worker", "node-a")
        for pod in release.running.values():
            pod.start()
        for pod in release.running.values():
            pod.wait_until_ready()
        yield release


@pytest.fixture(scope="module")
def api(release):
    key = base64.b64decode(release.server.call("GET", f"{SECRETS}/warren-api-key")["data"]["key"])
    api = Api(f"http://{release.running['gateway'].address}:8080", key.decode())
    wait_until(lambda: api.get("/readyz").status == 200, "a node that takes work")
    return api


def test_the_pods_run_a_command_and_a_job(api):
    with api.create() as sandbox:
        assert sandbox.sh("echo $((6 * 7))") == "42\n"
    job = {"template": "base", "command": ["echo", "done"]}
    path = f"/v1/jobs/{api.post('/v1/jobs', job).expect(202)['job_id']}"
    wait_until(lambda: api.get(path).json["state"] == "succeeded", "the job")
    assert base64.b64decode(api.get(path).json["result"]["stdout_base64"]) == b"done\n"


def test_a_declared_pool_is_filled(release, api):
    run_job(release, next(name for name in release.workloads if name.startswith("warren-pool-")))

    def pools():
        return [(p["template"], p["size"], p["ready"]) for p in api.get("/v1/pools").json["data"]]

    wait_until(lambda: pools() == [("base", 1, 1)], "the pool")


def test_the_brokers_expose_what_an_autoscaler_needs(release, api):
    text = ""
    for pod in (release.running["broker-0"], release.running["broker-1"]):
        assert pod.metadata["annotations"]["prometheus.io/port"] == str(pod.port("metrics"))
        with closing(pod.connect("metrics")) as connection:
            connection.request("GET", "/metrics")
            text += connection.getresponse().read().decode()
    assert text.count("\nwarren_jobs_queued ") == text.count("\nwarren_pool_misses_total ") == 1


def test_an_upgrade_keeps_the_secrets_and_makes_a_lost_one_again(release):
    def contents():
        items = release.server.call("GET", SECRETS)["items"]
        return {each["metadata"]["name"]: each["data"] for each in items}

    before = contents()
    release.server.call("DELETE", f"{SECRETS}/warren-broker")
    assert run_job(release, "warren-secrets").count("made ") == 1
    assert contents() == before


def test_the_issuer_serves_only_a_workers_pod_and_only_for_its_node(release):
    issuer, worker = release.running["issuer"], release.running["worker"]

    def ask(token):
        with closing(issuer.connect("https", "HTTPS")) as connection:
            connection.request("POST", "/", headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    account = "/api/v1/namespaces/live/serviceaccounts/warren-worker/token"
    unbound = release.server.call("POST", account, {"spec": {"audiences": ["warren-issuer"]}})
    for token, cause in [
        ("", "no token"),
        ("nonsense", "does not accept"),
        (worker.token(None), "does not accept"),
        (issuer.token("warren-issuer"), "not the workers' service account"),
        (unbound["status"]["token"], "names no node"),
    ]:
        status, answer = ask(token)
        assert status == 403 and cause in answer["message"]

    status, files = ask(worker.token("warren-issuer"))
    authorities = {f"{role}-ca.pem" for role in ("broker", "gateway", "worker")}
    assert (status, set(files)) == (200, {"certificate.pem", "key.pem", "token", *authorities})
    show = ["openssl", "x509", "-noout", "-subject", "-issuer"]
    names = subprocess.check_output(show, input=files["certificate.pem"], text=True).splitlines()
    assert names[0].endswith("node-a") and names[1].endswith("Warren worker authority")


@pytest.mark.parametrize(
    ("target", "port", "is_open"),
    [
        ("broker-0", "workers", True),
        ("broker-0", "gateways", False),
        ("broker-0", "metrics", False),
        ("redis", "redis", False),
    ],
)
def test_what_the_network_policies_let_a_worker_reach(release, target, port, is_open):
    pod = release.running[target]
    with release.running["worker"].network.open() as connection:
        assert (connection.connect_ex((pod.address, pod.port(port))) == 0) == is_open


def vmms_of(worker):
    """Their files' names are those inside the container, so they are told by their disks."""
    disks = {path.stat().st_ino for path in worker.volumes["state"].glob("worker/vms/*/disk")}
    return {
        pid
        for pid in vmms_using("/var/lib/warren/worker")
        if any(file.stat().st_ino in disks for file in os.scandir(f"/proc/{pid}/fd"))
    }


def test_a_sandbox_outlives_its_workers_container_and_is_drained_to_a_new_node(release, api):
    old = release.running["worker"]
    assert old.spec["hostPID"]
    with api.create() as sandbox:
        pid = sandbox.sh("setsid sleep 9999 >/dev/null 2>&1 & echo $!").strip()

        def still_runs():
            answer = api.post(f"{sandbox.path}/exec", {"command": ["test", "-d", f"/proc/{pid}"]})
            return answer.status == 200 and answer.json["exit_code"] == 0

        before = vmms_of(old)
        old.processes["worker"].kill()
        old.processes["worker"].wait()
        old.start_container("worker")
        old.wait_until_ready()
        wait_until(still_runs, "the sandbox to be adopted")
        assert any(map(process_is_alive, before))

        old.stop()
        assert "drained" in old.log("worker")
        assert not any(map(process_is_alive, before))
        assert not list(old.volumes["state"].glob("worker/vms/*/disk"))

        # It has nothing of the first node's, so the sandbox comes through the blob store.
        new = release.running["worker"] = release.schedule("warren-worker", "node-b")
        new.start()
        new.wait_until_ready()
        wait_until(still_runs, "the sandbox to run on the new node")
        assert vmms_of(new)
