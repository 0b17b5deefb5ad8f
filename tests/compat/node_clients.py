"""Where `make setup` has put Node and E2B's npm packages."""

import subprocess
from pathlib import Path

from harness import ROOT

INSTALLED = ROOT / "build/compat"
MODULES = INSTALLED / "node_modules"
NODE = INSTALLED / "node"
CLI = MODULES / ".bin/e2b"
SCRIPTS = Path(__file__).with_name("node")
TIMEOUT_SECONDS = 280


def node_env(cluster):
    assert NODE.exists(), "E2B's npm packages are not installed: run `make setup`"
    # The CLI would also read a login from the home folder.
    return {**cluster.client_env, "NODE_PATH": str(MODULES), "HOME": str(cluster.folder)}


def run(command, env, status=0, **options):
    """Returns all that it printed."""
    result = subprocess.run(
        command,
        env=env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=TIMEOUT_SECONDS,
        **{"input": "", **options},
    )
    assert result.returncode == status, result.stdout
    return result.stdout
