"""`warren doctor` on the host that the tests run on."""

import json
import subprocess

from harness import BIN


def doctor(*flags):
    return subprocess.run([BIN / "warren", "doctor", *flags], capture_output=True, text=True)


def test_it_foretells_what_a_worker_does(cluster, tmp_path):
    result = doctor("--json", f"--state-dir={tmp_path}/not/yet")
    assert result.returncode == 0, result
    report = json.loads(result.stdout)
    (node,) = cluster.api.nodes()
    assert report["can_run_sandboxes"]
    assert (report["vmm"], report["accelerator"]) == (node["vmm"], node["accelerator"])
    findings = {finding["check"]: finding for finding in report["findings"]}
    assert node["vmm_version"] in findings[node["vmm"]]["message"]
    assert (findings["jail"]["level"] == "ok") == node["confinement"]["jail"]
    assert (findings["cgroups"]["level"] == "ok") == node["confinement"]["cgroup"]
    assert doctor("--strict", f"--state-dir={tmp_path}").returncode == (
        0 if report["fit_for_production"] else 1
    )
    assert not list(tmp_path.iterdir())


def test_a_failure_comes_with_its_remedy(tmp_path):
    (tmp_path / "file").touch()
    result = doctor(f"--state-dir={tmp_path}/file/state")
    assert result.returncode == 1
    assert f"cannot write to {tmp_path}/file/state" in result.stdout
    assert "-> Choose a state directory" in result.stdout
    assert result.stdout.endswith("Sandboxes cannot run here.\n")
