"""A real kube-apiserver and etcd, with RBAC and admission. No controller or scheduler runs."""

import json
import secrets
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from .helm import TOOLS
from .waiting import DEADLINE_SECONDS, wait_until

BRIDGE = "pods"
NODE_ADDRESS = "10.244.0.1"
PORT = 6443


class KubeServer:
    def __init__(self, folder: Path) -> None:
        self.authority = folder / "certs/apiserver.crt"
        self.token = secrets.token_hex(16)

    def request(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        context = ssl.create_default_context(cafile=self.authority)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        connection = HTTPSConnection(NODE_ADDRESS, PORT, timeout=DEADLINE_SECONDS, context=context)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        status, content = self.request(method, path, body)
        assert status < 300, f"{method} {path}: {content.decode()}"
        return json.loads(content)

    def is_ready(self) -> bool:
        with suppress(OSError):
            return self.request("GET", "/readyz")[0] == 200
        return False

    def create(self, item: Any, query: str = "") -> Any:
        """An unknown or repeated field is an error."""
        version, kind = item["apiVersion"], item["kind"]
        path = "/api/v1" if version == "v1" else f"/apis/{version}"
        resources = self.call("GET", path)["resources"]
        resource = next(r for r in resources if r["kind"] == kind and "/" not in r["name"])
        if resource["namespaced"]:
            path += f"/namespaces/{item['metadata']['namespace']}"
        return self.call("POST", f"{path}/{resource['name']}?fieldValidation=Strict{query}", item)

    def add(self, kind: str, namespace: str, name: str, **fields: Any) -> Any:
        metadata = {"name": name, "namespace": namespace}
        return self.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})

    def add_namespace(self, name: str, security_level: str) -> None:
        """With what the controllers would put into it."""
        labels = {"pod-security.kubernetes.io/enforce": security_level}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self.add("ServiceAccount", name, "default")
        self.add("ConfigMap", name, "kube-root-ca.crt", data={"ca.crt": self.authority.read_text()})


def _commands(folder: Path, token: str) -> list[list[str]]:
    key = folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    programs = {
        "etcd": {"data-dir": folder / "etcd", "unsafe-no-fsync": "true"},
        "kube-apiserver": {
            "etcd-servers": "http://127.0.0.1:2379",
            "bind-address": NODE_ADDRESS,
            "advertise-address": NODE_ADDRESS,
            "secure-port": PORT,
            "cert-dir": folder / "certs",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "allow-privileged": "true",
            "service-cluster-ip-range": "10.96.0.0/16",
            "service-account-issuer": f"https://{NODE_ADDRESS}:{PORT}",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
        },
    }
    return [
        [str(TOOLS / program), *(f"--{name}={value}" for name, value in flags.items())]
        for program, flags in programs.items()
    ]


@contextmanager
def kube_server(folder: Path) -> Iterator[KubeServer]:
    """It listens on a bridge in the tests' own network namespace, which pods can join."""
    server = KubeServer(folder)
    with ExitStack() as cleanup:
        subprocess.run(["ip", "link", "add", BRIDGE, "up", "type", "bridge"], check=True)
        cleanup.callback(subprocess.run, ["ip", "link", "delete", BRIDGE])
        # Its own address keeps the bridge's from changing as pods come and go.
        subprocess.run(["ip", "link", "set", BRIDGE, "address", "02:00:00:00:00:01"], check=True)
        subprocess.run(["ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", BRIDGE], check=True)
        log = cleanup.enter_context((folder / "kubernetes.log").open("wb"))
        for command in _commands(folder, server.token):
            process = cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            cleanup.callback(process.kill)
        wait_until(server.is_ready, f"the API server, whose log is in {folder}", interval=0.5)
        yield server
