"""Records what this build stores, into a new folder. It needs root."""

import argparse
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import msgpack

from harness import Api, Cluster, Sandbox, build_image, isolate_network, wait_until
from harness.images import Image, busybox_layer, sha256
from harness.internet import Internet

from . import redis_dump

WAIT = {"Prefer": "wait"}
CENTURY = "36500d"
KEY_FILES = {"key": "e2b_" + 40 * "1", "secrets-key": 64 * "2"}
POLICY = {
    "egress": {"allow": ["api.test", {"cidr": "192.0.2.0/24", "ports": ["80-90"]}]},
    "network_credential_rules": [
        {
            "destination": "api.test",
            "credential_header_bindings": [{"header_name": "authorization", "secret": "token"}],
        }
    ],
}


def put(api: Api, path: str, body: Any) -> str:
    api.request("PUT", path, body).expect(200)
    return path


def make_settings(api: Api) -> list[str]:
    """Each of these functions returns the routes that show what it made."""
    secret = {"value": "a sealed value", "hosts": ["api.test"], "metadata": {"a": "b"}}
    tenant = put(api, "/v1/tenants/evals", {"limits": {"sandboxes": 7}})
    api.post("/v1/keys", {"tenant": "evals", "role": "admin", "name": "ci"}).expect(201)
    return [
        tenant,
        "/v1/keys?tenant=evals",
        put(api, f"{tenant}/network-ceiling", {"egress": {"allow": ["*.test"]}}),
        put(api, "/v1/egress-profiles/packages", {"allow": ["packages.test:443"]}),
        put(api, "/v1/secrets/token", secret),
    ]


def make_template(api: Api) -> list[str]:
    image = Image([(busybox_layer(), "plain")], Env=["PATH=/bin"], WorkingDir="/app").saved()
    api.request("PUT", f"/v1/uploads/{sha256(image)}", data=image).expect(200)
    body = {"name": "tiny", "archive": sha256(image), "resources": {"memory_mib": 256}}
    build = api.post("/v1/builds", body).expect(202)["id"]
    with api.events(f"/v1/builds/{build}/logs") as events:
        assert events.until("end")[-1].data["state"] == "succeeded"
    return ["/v1/templates/tiny"]


def make_job(api: Api) -> list[str]:
    body = {"command": ["cat", "note"], "files": {"note": "kept"}, "artifacts": ["note"]}
    job = api.post("/v1/jobs", body, headers=WAIT).expect(202)["job"]
    assert job["state"] == "succeeded", job
    return [f"/v1/jobs/{job['id']}", f"/v1/jobs/{job['id']}/artifacts", "/v1/jobs"]


def put_to_sleep(sandbox: Sandbox) -> list[str]:
    api = sandbox.api
    api.post(f"{sandbox.path}/ports/3000/open", {"visibility": "public"}).expect(200)
    suspension = sandbox.act("suspend")
    api.finish(api.post(f"{sandbox.path}/snapshots", {"name": "saved"}, headers=WAIT))
    wait_until(lambda: sandbox.info()["durable"], "the upload", 900)
    return [
        sandbox.path,
        f"{sandbox.path}/network-policy",
        f"/v1/operations/{suspension['id']}",
        "/v1/snapshots/saved",
        "/v1/events?limit=3",
        "/v1/audit?limit=3",
    ]


def copy_running(vm: Path, out: Path) -> None:
    for name in ("process", "confinement", "claim", "policy"):
        shutil.copyfile(vm / name, out / "worker" / name)
    [log] = vm.glob("egress.*")
    stretches = re.finditer(rb"[^\0](?:\0{0,32}[^\0])*", log.read_bytes())
    text = "".join(f"{found.start()} {found[0].hex()}\n" for found in stretches)
    (out / "egress-log.txt").write_text(text)


def copy_at_rest(cluster: Cluster, out: Path) -> None:
    state = cluster.data_dir / "workers/worker-1"
    shutil.copyfile(state / "membership", out / "worker/membership")
    shutil.copyfile(next(state.glob("snapshots/*/manifest")), out / "worker/snapshot-manifest")
    dump = redis_dump.dump(cluster)
    (out / "redis.jsonl").write_text(dump)
    [image] = [row[2] for row in map(json.loads, dump.splitlines()) if ":image:" in row[1]]
    descriptor = msgpack.unpackb(bytes.fromhex(image), strict_map_key=False)[2]
    (out / "worker/template-descriptor").write_bytes(msgpack.packb(descriptor))
    shutil.copytree(cluster.data_dir / "blobs/jobs", out / "data/blobs/jobs")
    for name in ("format", "blobs/cluster", *KEY_FILES):
        shutil.copyfile(cluster.data_dir / name, out / "data" / name)


def record(cluster: Cluster, out: Path) -> None:
    api = cluster.api
    routes = [*make_settings(api), *make_template(api), *make_job(api)]
    sandbox = api.create(
        name="sleeper",
        env={"A": "1"},
        metadata={"n": 7},
        network_policy=POLICY,
        auto_lifecycle={"wake": {"on": ["command"]}},
    )
    sandbox.sh("curl -sf https://api.test/seen; curl -s http://denied.test/; true")
    state = cluster.data_dir / "workers/worker-1"
    [claim] = [it for it in state.glob("vms/*/claim") if sandbox.id.encode() in it.read_bytes()]
    copy_running(claim.parent, out)
    routes += put_to_sleep(sandbox)
    answers = {route: api.get(route).expect(200) for route in routes}
    (out / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    copy_at_rest(cluster, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    out = parser.parse_args().folder.resolve()
    out.mkdir()
    (out / "worker").mkdir()
    build_image()
    isolate_network()
    with tempfile.TemporaryDirectory() as scratch, Internet(Path(scratch)) as internet:
        internet.site("api.test")
        cluster = Cluster(Path(scratch), "--job-retention", CENTURY, pool=0, env=internet.env)
        cluster.data_dir.mkdir(mode=0o700)
        (cluster.data_dir / "format").write_text("1\n")
        for name, key in KEY_FILES.items():
            (cluster.data_dir / name).write_text(f"{key}\n")
        with cluster:
            record(cluster, out)


main()
