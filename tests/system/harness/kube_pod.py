"""Does a kubelet's work for one pod, from the spec that the API server holds.

A pod is a network namespace. A container is a mount namespace with the spec's volumes, user and
variables, whose image is this machine's /usr and the build. It has no cgroup and no pid namespace.
"""

import base64
import os
import re
import shlex
import ssl
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from socket import create_connection
from typing import Any

from .build import BUILD, ROOT
from .kube_server import BRIDGE, NODE_ADDRESS, PORT, KubeServer
from .namespace import Namespace
from .waiting import DEADLINE_SECONDS, wait_until

IMAGE = {
    "/usr": Path("/usr"),
    "/etc": Path("/etc"),
    **{f"/opt/warren/{name}": BUILD / name for name in ("bin", "lib")},
    "/opt/warren/kubernetes": ROOT / "deploy/container/kubernetes",
}
IMAGE_PATH = "/opt/warren/bin:/usr/local/bin:/usr/sbin:/usr/bin"


class Pod:
    def __init__(self, server: KubeServer, pod: Any, number: int, folder: Path) -> None:
        """`folder` has `hosts`, the packed `images`, and a folder for each node."""
        self.server = server
        self.metadata, self.spec = pod["metadata"], pod["spec"]
        self.address = f"10.244.0.{number}"
        self.shared = folder
        self.folder: Path = folder / self.metadata["name"]
        self.folder.mkdir()
        self.api_path = f"/api/v1/namespaces/{self.metadata['namespace']}"
        listed = self.spec.get("initContainers", []) + self.spec["containers"]
        self.containers = {container["name"]: container for container in listed}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.volumes: dict[str, Path] = {}
        self.network = Namespace()
        self.link = f"pod{number}"
        link = f"ip link add {self.link} up master {BRIDGE} type veth peer eth0"
        subprocess.run([*link.split(), "netns", str(self.network.pid)], check=True)
        self.network.run("ip", "address", "add", f"{self.address}/24", "dev", "eth0")
        self.network.run("ip", "link", "set", "eth0", "up")

    # ---- Volumes and variables ----

    def _secret(self, name: str) -> dict[str, str]:
        data = self.server.call("GET", f"{self.api_path}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def token(self, audience: str | None) -> str:
        bound = {"apiVersion": "v1", "kind": "Pod", "name": self.metadata["name"]}
        body = {"spec": {"audiences": [audience] if audience else [], "boundObjectRef": bound}}
        path = f"{self.api_path}/serviceaccounts/{self.spec['serviceAccountName']}/token"
        return str(self.server.call("POST", path, body)["status"]["token"])

    def _project(self, source: Any) -> dict[str, str]:
        match source:
            case {"secret": {"name": name} | {"secretName": name}}:
                return self._secret(name)
            case {"serviceAccountToken": wish}:
                return {wish["path"]: self.token(wish.get("audience"))}
            case {"configMap": {"name": name}}:
                return dict(self.server.call("GET", f"{self.api_path}/configmaps/{name}")["data"])
            case {"downwardAPI": {"items": items}}:
                return {item["path"]: self._value(item) for item in items}
        raise NotImplementedError(source)

    def _make_volume(self, volume: Any) -> Path:
        if "hostPath" in volume:
            path = Path(volume["hostPath"]["path"])
            if path.parts[1] not in ("sys", "run"):  # the nodes share a kernel, and so its uids
                path = self.shared / self.spec["nodeName"] / path.relative_to("/")
            if volume["hostPath"]["type"] == "DirectoryOrCreate":
                path.mkdir(parents=True, exist_ok=True)
            return path
        folder: Path = self.folder / volume["name"]
        folder.mkdir()
        if "emptyDir" in volume:
            folder.chmod(0o777)
            return folder
        options = volume.get("projected") or volume["secret"]
        for source in options.get("sources", [volume]):
            for name, text in self._project(source).items():
                (folder / name).write_text(text)
                (folder / name).chmod(options["defaultMode"])
                os.chown(folder / name, 0, self.spec["securityContext"].get("fsGroup", 0))
        return folder

    def _value(self, source: Any) -> str:
        if "secretKeyRef" in source:
            return self._secret(source["secretKeyRef"]["name"])[source["secretKeyRef"]["key"]]
        fields = {
            "metadata.namespace": self.metadata["namespace"],
            "spec.nodeName": self.spec["nodeName"],
            "status.podIP": self.address,
        }
        return str(fields[source["fieldRef"]["fieldPath"]])

    def _variables(self, container: Any) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
        variables |= {"KUBERNETES_SERVICE_HOST": NODE_ADDRESS, "KUBERNETES_SERVICE_PORT": str(PORT)}
        for source in container.get("envFrom", []):
            variables |= self._secret(source["secretRef"]["name"])
        for each in container.get("env", []):
            variables[each["name"]] = each.get("value") or self._value(each["valueFrom"])
        return variables | {"PATH": IMAGE_PATH}

    # ---- Containers ----

    def _root_script(self, container: Any) -> str:
        binds = [(source, target, True) for target, source in IMAGE.items()]
        binds += [(self.shared / "hosts", "/etc/hosts", True)]
        binds += [(self.shared / "images", "/opt/warren/images", True)]
        binds += [(Path(name), name, False) for name in ("/dev", "/proc", "/sys")]
        for mount in container.get("volumeMounts", []):
            target = re.sub("^/var/run/", "/run/", mount["mountPath"])
            binds.append((self.volumes[mount["name"]], target, mount.get("readOnly", False)))
        lines = [
            "mkdir -p root; mount -t tmpfs -o mode=755 none root; cd root",
            "mkdir var run tmp old; ln -s ../run var/run; ln -s usr/bin usr/lib usr/lib64 .",
        ]
        for source, target, is_read_only in binds:
            options = "rbind,ro" if is_read_only else "rbind"
            lines.append(f"[ -e .{target} ] || mkdir -p .{target}")
            lines.append(f"mount -n -o {options} {shlex.quote(str(source))} .{target}")
        lines.append("pivot_root . old; cd /; umount -n -l /old")
        if container["securityContext"].get("readOnlyRootFilesystem"):
            lines.append("mount -n -o remount,bind,ro /")
        return "\n".join([*lines, 'exec "$@"'])

    def start_container(self, name: str) -> subprocess.Popen[bytes]:
        container = self.containers[name]
        variables = self._variables(container)
        command = [
            re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word)
            for word in container["command"] + container.get("args", [])
        ]
        security = container["securityContext"]
        if not security.get("privileged"):
            user = [f"--reuid={security['runAsUser']}", f"--regid={security['runAsGroup']}"]
            limits = ["--clear-groups", "--bounding-set=-all", "--no-new-privs"]
            command = ["setpriv", *user, *limits, *command]
        enter = ["nsenter", f"--target={self.network.pid}", "--net", "unshare", "--mount"]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [*enter, "sh", "-ec", self._root_script(container), "sh", *command],
                env=variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self.processes[name]

    def start(self) -> None:
        self.volumes = {each["name"]: self._make_volume(each) for each in self.spec["volumes"]}
        for container in self.spec.get("initContainers", []):
            self.start_container(container["name"])
            if container.get("restartPolicy") == "Always":
                self.wait_for_probe(container["name"], "startupProbe")
            else:
                self.wait_for_success(container["name"])
        for container in self.spec["containers"]:
            self.start_container(container["name"])

    def wait_for_success(self, name: str, timeout: float = DEADLINE_SECONDS) -> None:
        assert self.processes[name].wait(timeout) == 0, self.log(name)
        del self.processes[name]

    def stop(self) -> None:
        """As a deletion does: the main containers first, and then the sidecars."""
        for name in reversed(list(self.containers)):
            if name in self.processes:
                self.processes[name].terminate()
                self.wait_for_success(name, self.spec["terminationGracePeriodSeconds"])

    def close(self) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()
        subprocess.run(["ip", "link", "delete", self.link], check=True)

    # ---- Looking ----

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def port(self, name: str) -> int:
        ports = (port for each in self.containers.values() for port in each.get("ports", []))
        return int(next(port["containerPort"] for port in ports if port["name"] == name))

    def connect(self, port: str, scheme: str = "HTTP") -> HTTPConnection:
        if scheme == "HTTP":
            return HTTPConnection(self.address, self.port(port), timeout=DEADLINE_SECONDS)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # a kubelet checks no certificate
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return HTTPSConnection(self.address, self.port(port), context=context)

    def _passes(self, name: str, probe: Any) -> bool:
        assert self.processes[name].poll() is None, self.log(name)
        with suppress(OSError):
            if "tcpSocket" in probe:
                create_connection((self.address, self.port(probe["tcpSocket"]["port"]))).close()
                return True
            wish = probe["httpGet"]
            with closing(self.connect(wish["port"], wish["scheme"])) as connection:
                connection.request("GET", wish["path"])
                return connection.getresponse().status == 200
        return False

    def wait_for_probe(self, name: str, kind: str) -> None:
        probe = self.containers[name][kind]
        wait_until(lambda: self._passes(name, probe), f"the {kind} of {name}", interval=0.2)

    def wait_until_ready(self) -> None:
        for name in self.processes:
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                if kind in self.containers[name]:
                    self.wait_for_probe(name, kind)
