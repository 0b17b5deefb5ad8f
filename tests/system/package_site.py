"""A Python index, an npm registry and a git server, each with one small package."""

import io
import json
import os
import subprocess
import tarfile
import zipfile
from email.parser import BytesHeaderParser
from pathlib import Path

from harness.web_origin import Exchange

WHEEL = "greeting-1.0-py3-none-any.whl"


def wheel(name: str = "greeting") -> bytes:
    files = {
        f"{name}.py": "print('hello from pip')\n",
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{name}-1.0.dist-info/RECORD": "",
    }
    with io.BytesIO() as out:
        with zipfile.ZipFile(out, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        return out.getvalue()


def tarball() -> bytes:
    files = {
        "package/package.json": b'{"name": "greeting", "version": "1.0.0"}',
        "package/index.js": b"console.log('hello from npm')",
    }
    with io.BytesIO() as out:
        with tarfile.open(fileobj=out, mode="w:gz") as archive:
            for name, data in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        return out.getvalue()


def git_answer(root: Path, method, path, query, headers, body) -> tuple[str, bytes]:
    """The content type and the body with which git's own server answers."""
    env = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": headers.get("git-protocol", ""),
        "REQUEST_METHOD": method,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": headers.get("content-type", ""),
    }
    output = subprocess.check_output(["git", "http-backend"], env=env, input=body)
    head, _, rest = output.partition(b"\r\n\r\n")
    return BytesHeaderParser().parsebytes(head)["content-type"], rest


class PackageSite:
    def __init__(self, folder: Path):
        self.folder = folder
        repository = folder / "greeting.git"
        repository.mkdir()
        (repository / "greeting").write_text("hello from git\n")
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Greet"]):
            subprocess.run([*git, *command], cwd=repository, check=True)

    async def serve(self, exchange: Exchange) -> None:
        if exchange.path.startswith("/greeting.git/"):
            await self._serve_git(exchange)
        elif exchange.path == "/simple/greeting/":
            page = f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>'.encode()
            await exchange.answer(page, headers=[("content-type", "text/html")])
        elif exchange.path == f"/{WHEEL}":
            await exchange.answer(wheel())
        elif exchange.path == "/greeting":
            dist = {"tarball": f"https://{exchange.headers['host']}/greeting.tgz"}
            versions = {"1.0.0": {"name": "greeting", "version": "1.0.0", "dist": dist}}
            package = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
            await exchange.answer(json.dumps(package).encode())
        elif exchange.path == "/greeting.tgz":
            await exchange.answer(tarball())
        else:
            await exchange.answer(b"", 404)

    async def _serve_git(self, exchange: Exchange) -> None:
        request = (exchange.method, exchange.path, exchange.query, exchange.headers)
        kind, body = git_answer(self.folder, *request, await exchange.body())
        await exchange.answer(body, headers=[("content-type", kind)])
