"""A release of the chart that really runs. This stands in for the controllers, DNS and the network
plugin: it makes workloads' pods, names them after their Services, and enforces NetworkPolicies."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from .build import BIN, CACHE, ROOT
from .cluster import SANITIZER_REPORT
from .helm import render, workloads
from .kube_pod import Pod
from .kube_server import NODE_ADDRESS, KubeServer


def pod_of(workload: Any, name: str, node: str) -> Any:
    template = workload["spec"]["template"]
    claims = workload["spec"].get("volumeClaimTemplates", [])
    volumes = [{"name": claim["metadata"]["name"], "emptyDir": {}} for claim in claims]
    volumes += template["spec"].get("volumes", [])
    namespace = workload["metadata"]["namespace"]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {**template["metadata"], "name": name, "namespace": namespace},
        "spec": {**template["spec"], "nodeName": node, "volumes": volumes},
    }


class Release:
    def __init__(self, server: KubeServer, namespace: str, values: Any, folder: Path) -> None:
        self.server = server
        self.folder = folder
        self.objects = [server.create(each) for each in render(values, namespace)]
        self.workloads = workloads(self.objects)
        self.pods: list[Pod] = []
        script = ROOT / "deploy/container/kubernetes/stock-images"
        subprocess.run([script, "pack", CACHE, folder / "images", "base"], check=True)

    def schedule(self, workload: str, node: str = "control") -> Pod:
        """The pod has its address, and is yet to be started."""
        number = 10 + len(self.pods)
        pod = self.server.create(pod_of(self.workloads[workload], f"{workload}-{number}", node))
        pod["spec"].setdefault("volumes", [])
        self.pods.append(Pod(self.server, pod, number, self.folder))
        self._name_services()
        for each in self.pods:
            self._filter(each)
        return self.pods[-1]

    def _selected(self, labels: dict[str, str]) -> list[Pod]:
        return [pod for pod in self.pods if labels.items() <= pod.metadata["labels"].items()]

    def _name_services(self) -> None:
        lines = ["127.0.0.1 localhost\n"]
        for service in (each for each in self.objects if each["kind"] == "Service"):
            for pod in self._selected(service["spec"]["selector"]):
                # So a name can lead straight to the pod.
                assert all(p["port"] == pod.port(p["targetPort"]) for p in service["spec"]["ports"])
                lines.append(f"{pod.address} {service['metadata']['name']}\n")
        (self.folder / "hosts").write_text("".join(lines))

    def _sources(self, rule: Any) -> list[str]:
        if not rule.get("from"):
            return ["0.0.0.0/0"]
        selectors = [peer["podSelector"] for peer in rule["from"] if "podSelector" in peer]
        return [pod.address for each in selectors for pod in self._selected(each["matchLabels"])]

    def _filter(self, pod: Pod) -> None:
        """A pod's node may always reach it."""
        rules = ["ct state established accept", f"ip saddr {NODE_ADDRESS} accept"]
        policies = [
            each["spec"]
            for each in self.objects
            if each["kind"] == "NetworkPolicy"
            and pod in self._selected(each["spec"]["podSelector"]["matchLabels"])
        ]
        for rule in (rule for policy in policies for rule in policy["ingress"]):
            for source in self._sources(rule):
                rules += [f"ip saddr {source} tcp dport {p['port']} accept" for p in rule["ports"]]
        if policies:
            rules.append("meta l4proto tcp reject with tcp reset")
        chain = f"chain input {{ type filter hook input priority 0; {'; '.join(rules)}; }}"
        pod.network.run("nft", f"flush ruleset; table ip admission {{ {chain}; }}")

    def close(self) -> None:
        for pod in self.pods:
            pod.close()
        for state in self.folder.glob("*/var/lib/warren/worker"):
            subprocess.run([BIN / "warren-worker", "--teardown", "--state-dir", state], check=True)
        for large in [self.folder / "images", *self.folder.glob("*/var")]:
            shutil.rmtree(large)
        logs = {path: path.read_text(errors="replace") for path in self.folder.glob("*/*.log")}
        for path, log in sorted(logs.items()):
            print(f"==> {path.relative_to(self.folder)} <==", *log.splitlines()[-12:], sep="\n")
        reports = [found[0] for log in logs.values() for found in SANITIZER_REPORT.finditer(log)]
        assert not reports, reports[0]
