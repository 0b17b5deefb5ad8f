"""Tiny container images, and a real registry to push them to."""

import base64
import gzip
import hashlib
import io
import json
import socket
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.request import Request, urlopen

from .waiting import DEADLINE_SECONDS, wait_until

USERNAME, PASSWORD = "reader", "correct horse"
PASSWORD_HASH = "$2b$04$NAAqoPoWvDub4WgMs9jVB.83N88v6wvv9j4jt4OPsuVnze4oYYkxO"
BASIC = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()

OCI_TYPES = {
    "index": "application/vnd.oci.image.index.v1+json",
    "manifest": "application/vnd.oci.image.manifest.v1+json",
    "config": "application/vnd.oci.image.config.v1+json",
    "plain": "application/vnd.oci.image.layer.v1.tar",
    "gzip": "application/vnd.oci.image.layer.v1.tar+gzip",
    "zstd": "application/vnd.oci.image.layer.v1.tar+zstd",
}
DOCKER_TYPES = {
    "index": "application/vnd.docker.distribution.manifest.list.v2+json",
    "manifest": "application/vnd.docker.distribution.manifest.v2+json",
    "config": "application/vnd.docker.container.image.v1+json",
    "gzip": "application/vnd.docker.image.rootfs.diff.tar.gzip",
}


def sha256(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass
class Member:
    """`facts` are attributes of a TarInfo."""

    name: str
    content: bytes = b""
    facts: Mapping[str, Any] = field(default_factory=dict)


def file(name: str, content: bytes = b"", **facts: Any) -> Member:
    return Member(name, content, facts)


def folder(name: str, mode: int = 0o755) -> Member:
    return file(name, type=tarfile.DIRTYPE, mode=mode)


def symlink(name: str, target: str) -> Member:
    return file(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name: str, other: str) -> Member:
    return file(name, type=tarfile.LNKTYPE, linkname=other)


def tar(*members: Member) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for member in members:
            header = tarfile.TarInfo(member.name)
            header.size = len(member.content)
            for name, value in member.facts.items():
                setattr(header, name, value)
            writer.addfile(header, io.BytesIO(member.content))
    return archive.getvalue()


def compress(content: bytes, method: str) -> bytes:
    if method == "zstd":
        return subprocess.check_output(["zstd", "-q"], input=content)
    return gzip.compress(content, 1, mtime=0) if method == "gzip" else content


def busybox_layer() -> bytes:
    """A root with the user `app`, and a profile that sets PATH anew, as most images' do."""
    applets = subprocess.check_output(["/bin/busybox", "--list"], text=True).split()
    profile = b'export PATH=/bin\nfor each in /etc/profile.d/*.sh; do . "$each"; done\n'
    return tar(
        file("bin/busybox", Path("/bin/busybox").read_bytes(), mode=0o755),
        *(symlink(f"bin/{name}", "busybox") for name in applets if name != "busybox"),
        file("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/tmp:/bin/sh\n"),
        file("etc/group", b"root:x:0:\napp:x:1000:\nstaff:x:50:\n"),
        file("etc/profile", profile),
        folder("etc/profile.d"),
        folder("root", 0o700),
        folder("tmp", 0o1777),
    )


class Image:
    """Each layer is a tar and how to compress it. `config` is as in an image's: Env, User..."""

    def __init__(
        self,
        layers: Sequence[tuple[bytes, str]],
        types: Mapping[str, str] = OCI_TYPES,
        architecture: str = "amd64",
        **config: Any,
    ) -> None:
        self.types = types
        self.platform = {"os": "linux", "architecture": architecture}
        self.tars = [content for content, _ in layers]
        self.blobs: dict[str, bytes] = {}
        rootfs = {"type": "layers", "diff_ids": [sha256(content) for content in self.tars]}
        self.config = json.dumps({**self.platform, "config": config, "rootfs": rootfs}).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": types["manifest"],
            "config": self._add("config", self.config),
            "layers": [self._add(method, compress(content, method)) for content, method in layers],
        }
        self.manifest = json.dumps(manifest).encode()

    def _describe(self, kind: str, content: bytes) -> dict[str, Any]:
        return {"mediaType": self.types[kind], "digest": sha256(content), "size": len(content)}

    def _add(self, kind: str, content: bytes) -> dict[str, Any]:
        self.blobs[sha256(content)] = content
        return self._describe(kind, content)

    @property
    def entry(self) -> dict[str, Any]:
        return {**self._describe("manifest", self.manifest), "platform": self.platform}

    def saved(self) -> bytes:
        """As `docker save` writes it."""
        config = sha256(self.config).removeprefix("sha256:") + ".json"
        layers = {f"{position}/layer.tar": content for position, content in enumerate(self.tars)}
        listing = json.dumps([{"Config": config, "Layers": list(layers)}]).encode()
        files = {"manifest.json": listing, config: self.config, **layers}
        return tar(*(file(name, content) for name, content in files.items()))

    def layout(self) -> bytes:
        """As an OCI archive."""
        blobs = {**self.blobs, sha256(self.manifest): self.manifest}
        return tar(
            file("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
            file("index.json", index_of(self)),
            *(file("blobs/" + digest.replace(":", "/"), blob) for digest, blob in blobs.items()),
        )


def index_of(*images: Image) -> bytes:
    entries = [image.entry for image in images]
    index = {"schemaVersion": 2, "mediaType": images[0].types["index"], "manifests": entries}
    return json.dumps(index).encode()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


class Registry:
    """Debian's docker-registry, over plain HTTP on loopback, behind USERNAME and PASSWORD."""

    def __init__(self, place: Path) -> None:
        self.place = place
        self.host = free_address()

    def __enter__(self) -> Self:
        (self.place / "users").write_text(f"{USERNAME}:{PASSWORD_HASH}\n")
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(self.place / "store")}},
            "http": {"addr": self.host},
            "auth": {"htpasswd": {"realm": "tests", "path": str(self.place / "users")}},
        }
        (self.place / "settings.yml").write_text(json.dumps(settings))
        with (self.place / "registry.log").open("wb") as log:
            command = ["docker-registry", "serve", str(self.place / "settings.yml")]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

        def is_serving() -> bool:
            assert self.process.poll() is None, (self.place / "registry.log").read_text()
            with suppress(OSError):
                return self.request("GET", f"http://{self.host}/v2/") is not None
            return False

        wait_until(is_serving, "the registry to serve")
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def request(self, method: str, url: str, body: bytes | None = None, **headers: str) -> Any:
        """The response, with its body read into `content`."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        request = Request(url, body, {"Authorization": BASIC, **named}, method=method)
        with urlopen(request, timeout=DEADLINE_SECONDS) as response:
            response.content = response.read()
            return response

    def push(self, repository: str, *images: Image) -> str:
        """Several images make a multi-platform index. Returns the name to pull."""
        base = f"http://{self.host}/v2/{repository}"
        for image in images:
            for digest, blob in image.blobs.items():
                place = self.request("POST", f"{base}/blobs/uploads/", b"").headers["Location"]
                url = f"{place}&digest={digest}"
                self.request("PUT", url, blob, Content_Type="application/octet-stream")
            url = f"{base}/manifests/{sha256(image.manifest) if images[1:] else 'latest'}"
            self.request("PUT", url, image.manifest, Content_Type=image.types["manifest"])
        if images[1:]:
            kind = images[0].types["index"]
            self.request("PUT", f"{base}/manifests/latest", index_of(*images), Content_Type=kind)
        return f"{self.host}/{repository}"

    def path_of(self, digest: str) -> Path:
        digits = digest.removeprefix("sha256:")
        return self.place / f"store/docker/registry/v2/blobs/sha256/{digits[:2]}/{digits}/data"
