"""A real S3 server that checks signatures: SeaweedFS, inside the tests' network namespace."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from .build import ROOT
from .waiting import DEADLINE_SECONDS, wait_until

WEED = ROOT / "build/s3/bin/weed"
# The server names sockets in /tmp after its ports, so two runs with the same ports would mix.
PORT = 10000 + os.getpid() % 2500 * 4
ENDPOINT = f"http://127.0.0.1:{PORT}"
BUCKET = "warren"
ACCESS_KEY = "test-access"
SECRET_KEY = "test/secret+key"


@dataclass(frozen=True)
class S3Server:
    def settings(self, prefix: str, host: str = "127.0.0.1") -> dict[str, str]:
        """The environment that makes a daemon use this server. A fleet reaches it at HUB."""
        return {
            "WARREN_BLOB_STORE": f"s3://{BUCKET}/{prefix}",
            "WARREN_S3_ENDPOINT": f"http://{host}:{PORT}",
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
        "ip.bind": "0.0.0.0",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "s3.port": PORT,
        "master.port": PORT + 1,
        "filer.port": PORT + 2,
        "volume.port": PORT + 3,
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
        for port in range(PORT, PORT + 4):
            for path in Path("/tmp").glob(f"seaweedfs-*-[12]{port % 10000:04}.sock"):
                path.unlink()
