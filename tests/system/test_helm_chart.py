"""The chart as Helm sees it. test_kubernetes.py runs it."""

import re
import subprocess

import pytest
import yaml

from harness import BIN
from harness.helm import CHART, VALUE_SETS, helm, needs_tools, render, workloads

pytestmark = needs_tools


@pytest.mark.parametrize("name", VALUE_SETS)
def test_lint(name):
    result = helm("lint", "--strict", CHART, values=VALUE_SETS[name])
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"gatway": {}}, "gatway"),
        ({"worker": {"drainSecond": 5}}, "drainSecond"),
        ({"broker": {"replicas": "two"}}, "replicas"),
        ({"pools": {"templates": [{"template": "base"}]}}, "size"),
        ({"s3": {"bucket": "b"}}, "needs s3.existingSecret"),
        ({"s3": {"existingSecret": "s3"}}, "need s3.bucket"),
        ({"broker": {"settings": {"pool": 1}}}, "settings.pool is set by the chart"),
    ],
)
def test_a_wrong_value_is_refused(values, cause):
    result = helm("template", "warren", CHART, values=values)
    assert result.returncode != 0
    assert cause in result.stderr


def test_the_chart_is_of_this_version():
    version = subprocess.check_output([BIN / "warren-worker", "--version"], text=True).split()[-1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_every_flag_is_one_that_its_daemon_has():
    flags = {}
    for workload in workloads(render(VALUE_SETS["production-values"])).values():
        pod = workload["spec"]["template"]["spec"]
        for container in pod.get("initContainers", []) + pod["containers"]:
            if container["command"][0].startswith("warren-"):
                flags[container["command"][0]] = container["args"]
    assert len(flags) == 4
    assert "--job-queue-max=5000000" in flags["warren-broker"]
    for program, given in flags.items():
        known = re.findall(r"--[\w-]+", subprocess.check_output([BIN / program, "-h"], text=True))
        assert {flag.partition("=")[0] for flag in given} <= set(known), program


def test_a_workers_node_is_given_no_secret():
    pods = {name: each["spec"]["template"]["spec"] for name, each in workloads(render({})).items()}
    worker = pods.pop("warren-worker")
    assert re.findall(r"'secret\w*': ([^,}]+)", str(worker)) == ["{'name': 'warren-trust'"]
    for pod in pods.values():
        required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        assert required["nodeSelectorTerms"] == [
            {"matchExpressions": [{"key": "warren/worker", "operator": "DoesNotExist"}]}
        ]
