"""A real S3 server that checks signatures: SeaweedFS, on this namespace's loopback."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from .build import ROOT
from .waiting import DEADLINE_SECONDS, wait_until

WEED = ROOT / "build/s3/bin/weed"
ENDPOINT = "http://127.0.0.1:8333"
BUCKET = "warren"
ACCESS_KEY = "test-access"
SECRET_KEY = "test/secret+key"


@dataclass(frozen=True)
class S3Server:
    def settings(self, prefix: str) -> dict[str, str]:
        """The environment that makes a daemon use this server."""
        return {
            "WARREN_BLOB_STORE": f"s3://{BUCKET}/{prefix}",
            "WARREN_S3_ENDPOINT": ENDPOINT,
            "WARREN_S3_ACCESS_KEY": ACCESS_KEY,
            "WARREN_S3_SECRET_KEY": SECRET_KEY,
        }

    def put(self, path: str, content: str = "") -> bool:
        command = ["curl", "--silent", "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3"]
        command += ["--user", f"{ACCESS_KEY}:{SECRET_KEY}", "-X", "PUT", "--data", content]
        command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", f"{ENDPOINT}/{path}"]
        return subprocess.run(command, capture_output=True).returncode == 0


def _start(folder: Path) -> subprocess.Popen[bytes]:
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = {
        "dir": folder,
        "ip": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "volume.port": 8380,
        "volume.max": 32,
        "volume.minFreeSpace": "64MiB",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    with (folder / "weed.log").open("wb") as log:
        arguments = [f"-{name}={value}" for name, value in flags.items()]
        return subprocess.Popen([WEED, "server", *arguments], cwd=folder, stdout=log, stderr=log)


@pytest.fixture(scope="session")
def s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    if not WEED.exists():
        pytest.skip("no S3 server: `make setup` installs one if micromamba is on PATH")
    process = _start(tmp_path_factory.mktemp("s3"))
    server = S3Server()
    try:
        wait_until(lambda: server.put(BUCKET), "the bucket to be made", interval=0.2)
        wait_until(lambda: server.put(f"{BUCKET}/probe", "x"), "S3 to take data", interval=0.2)
        yield server
    finally:
        process.kill()
        process.wait(DEADLINE_SECONDS)
