"""The chart, through the real Helm."""

import json
import subprocess
from typing import Any

import pytest
import yaml

from .build import ROOT

TOOLS = ROOT / "build/kubernetes/bin"
CHART = ROOT / "deploy/helm/warren"
VALUE_SETS = {
    "default": {},
    **{path.stem: yaml.safe_load(path.read_text()) for path in sorted(CHART.glob("ci/*.yaml"))},
}

needs_tools = pytest.mark.skipif(
    not (TOOLS / "helm").exists(),
    reason="no Helm or Kubernetes: `make setup` installs them if micromamba is on PATH",
)


def helm(*arguments: object, values: Any) -> subprocess.CompletedProcess[str]:
    command = [str(TOOLS / "helm"), *map(str, arguments), "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values: Any, namespace: str = "warren") -> list[Any]:
    """The objects of the release `warren`, hooks included."""
    result = helm("template", "warren", CHART, f"--namespace={namespace}", values=values)
    assert result.returncode == 0, result.stderr
    return [document for document in yaml.safe_load_all(result.stdout) if document]


def workloads(objects: list[Any]) -> dict[str, Any]:
    """Those that have pods, by name."""
    return {
        each["metadata"]["name"]: each for each in objects if "template" in each.get("spec", {})
    }
