"""Whether ten times the work costs more than ten times as much.

The cost is the CPU time of the daemons, Redis and the VMMs. Each line gives it for a tenth of the
large size, beside all of the usual size just before."""

import io
import tarfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harness import Api, Cluster, Sandbox, resident_kib
from harness.api import WAIT
from harness.usage import cpu_seconds

from ..context import Bench
from ..results import Result

FACTOR = 10
TARGET = 1.25
TENANTS_SANDBOXES = "warren:sandboxes:default"
DAEMONS = ("gateway", "broker", "worker-1", "egress-1", "redis")

Work = Callable[[], object]


@dataclass(frozen=True)
class Stage:
    cluster: Cluster
    sandbox: Sandbox  # the only one that the host has room for, so that jobs and builds just wait

    @property
    def api(self) -> Api:
        return self.cluster.api

    def new_tenant(self) -> Api:
        name = uuid.uuid4().hex
        self.api.request("PUT", f"/v1/tenants/{name}", {}).expect(200)
        return Api(self.api.url, self.api.post("/v1/keys", {"tenant": name}).expect(201)["secret"])

    def new_folder(self) -> str:
        return f"/dev/shm/{uuid.uuid4().hex}"

    def patch(self, body: dict[str, Any]) -> None:
        self.api.request("PATCH", self.sandbox.path, body, headers=WAIT).expect(202)


def read_pages(api: Api, path: str, count: int) -> int:
    seen, cursor = 0, ""
    while cursor is not None:
        page = api.get(f"{path}?limit=100&cursor={cursor}").expect(200)
        seen, cursor = seen + len(page["data"]), page["next_cursor"]
    assert seen >= count, (path, seen)
    return seen


def variables(stage: Stage, count: int) -> Work:
    env = {f"V{n}": "x" * 200 for n in range(count)}
    return lambda: stage.sandbox.exec(["true"], env=env)


def headers(stage: Stage, count: int) -> Work:
    fields = {f"X-Header-{n}": "x" * 200 for n in range(count)}
    return lambda: stage.api.get(stage.sandbox.path, headers=fields).expect(200)


def metadata(stage: Stage, count: int) -> Work:
    return lambda: stage.patch({"metadata": {f"k{n}": "x" * 250 for n in range(count)}})


def rules(stage: Stage, count: int) -> Work:
    policy = {"egress": {"allow": [f"GET h{n}.example.test/*/v{n}" for n in range(count)]}}
    return lambda: stage.patch({"network_policy": {"mode": "set", "policy": policy}})


def dockerfile(stage: Stage, count: int) -> Work:
    text = "FROM scratch\n" + "".join(f"RUN echo {n}\n" for n in range(count))

    def submit() -> None:
        build = stage.api.post("/v1/builds", {"name": "a", "dockerfile": text}).expect(202)
        stage.api.post(f"/v1/builds/{build['id']}:cancel").expect(200)

    return submit


def listing(stage: Stage, count: int) -> Work:
    folder = stage.new_folder()
    stage.sandbox.sh(f"mkdir {folder}; cd {folder}; seq {count} | xargs touch")
    return lambda: stage.api.post(f"{stage.sandbox.path}/files:list", {"path": folder}).expect(200)


def archive(stage: Stage, count: int) -> Work:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for n in range(count):
            tar.addfile(tarfile.TarInfo(str(n)))

    def there_and_back() -> None:
        url = f"{stage.sandbox.path}/files/archive?path={stage.new_folder()}"
        stage.api.request("PUT", url, data=content.getvalue()).expect(200)
        assert len(stage.api.get(url).body) > count * tarfile.BLOCKSIZE

    return there_and_back


def form(stage: Stage, count: int) -> Work:
    label = uuid.UUID(stage.sandbox.id.removeprefix("sbx_")).hex
    info = stage.api.get(f"/sandboxes/{label}", headers={"X-API-Key": stage.api.key}).expect(200)
    fields = {
        "Authorization": None,
        "Content-Type": "multipart/form-data; boundary=b",
        "E2b-Sandbox-Id": label,
        "E2b-Sandbox-Port": "49983",
        "X-Access-Token": info["envdAccessToken"],
    }
    part = '--b\r\nContent-Disposition: form-data; name="file"; filename="{}/{}"\r\n\r\nx\r\n'
    folder = stage.new_folder()
    data = ("".join(part.format(folder, n) for n in range(count)) + "--b--\r\n").encode()
    return lambda: stage.api.post("/files", data=data, headers=fields).expect(200)


def sandboxes(stage: Stage, count: int) -> Work:
    """A list is read from Redis alone, so copies of a real record stand in for the VMs."""
    stage.patch({"metadata": {}, "network_policy": {"mode": "inherit_template_default"}})
    copy = """local record = redis.call('GET', 'warren:sandbox:' .. ARGV[1])
        for n = 1, ARGV[2] do
            local id = ARGV[1]:sub(1, -7) .. string.format('%06d', n)
            local first, last = record:find(ARGV[1], 1, true)
            local renamed = record:sub(1, first - 1) .. id .. record:sub(last + 1)
            redis.call('SET', 'warren:sandbox:' .. id, renamed)
            redis.call('ZADD', KEYS[1], 0, id)
        end"""
    stage.cluster.redis("EVAL", copy, "1", TENANTS_SANDBOXES, stage.sandbox.id, str(count))
    return lambda: read_pages(stage.api, "/v1/sandboxes", count)


def secrets(stage: Stage, count: int) -> Work:
    tenant = stage.new_tenant()
    for _ in range(count):
        tenant.post("/v1/secrets", {"name": uuid.uuid4().hex, "value": "v"}).expect(201)
    return lambda: read_pages(tenant, "/v1/secrets", count)


def sessions(stage: Stage, count: int) -> Work:
    path = f"{stage.sandbox.path}/sessions"
    for _ in range(count - read_pages(stage.api, path, 0)):
        stage.api.post(f"{stage.sandbox.path}/commands", {"command": ["true"]}).expect(201)
    return lambda: read_pages(stage.api, path, count)


def jobs(stage: Stage, count: int) -> Work:
    batch = {"jobs": [{"command": ["echo", str(n)]} for n in range(count)]}
    return lambda: stage.api.post("/v1/jobs:batch", batch).expect(202)


CASES: list[tuple[str, Callable[[Stage, int], Work], int]] = [
    ("variables of an exec", variables, 25),
    ("headers", headers, 25),
    ("entries of metadata", metadata, 6),
    ("rules of a policy", rules, 100),
    ("steps of a submitted Dockerfile", dockerfile, 100),
    ("entries of a listing", listing, 500),
    ("files of an archive, in and out", archive, 100),
    ("parts of a form", form, 30),
    ("sandboxes in pages", sandboxes, 1000),
    ("secrets in pages", secrets, 1000),
    ("sessions in pages", sessions, 200),
    ("jobs of a batch", jobs, 1000),
]


def cpu_ms(cluster: Cluster, work: Work, samples: int) -> list[float]:
    pids = [*map(cluster.pid, DAEMONS), *cluster.vmms()]
    costs = []
    for _ in range(1 + samples):
        before = sum(map(cpu_seconds, pids))
        work()
        costs.append((sum(map(cpu_seconds, pids)) - before) * 1000)
    return costs[1:]  # the first warms up


def peak_mib(cluster: Cluster) -> float:
    return sum(resident_kib(cluster.pid(name), "VmHWM") for name in DAEMONS) / 1024


def measure(bench: Bench) -> Iterator[Result]:
    samples = 3 if bench.quick else 7
    with bench.cluster("--max-sandboxes=1", pool=0) as cluster, cluster.api.create() as sandbox:
        stage = Stage(cluster, sandbox)
        at_rest = peak_mib(cluster)
        for _, make, count in CASES:
            cpu_ms(cluster, make(stage, count), samples)
        usual_mib = peak_mib(cluster) - at_rest
        for name, make, count in CASES:
            baseline = cpu_ms(cluster, make(stage, count), samples)
            tenths = [
                cost / FACTOR for cost in cpu_ms(cluster, make(stage, count * FACTOR), samples)
            ]
            line = f"a tenth of {count * FACTOR:,} {name}"
            yield Result(line, "CPU ms", tenths, f"{count:,} of them", baseline, TARGET)
        tenth_mib = (peak_mib(cluster) - at_rest) / FACTOR
    line = "a tenth of the memory for all those"
    yield Result(line, "MiB", [tenth_mib], "at the usual sizes", [usual_mib], TARGET)
