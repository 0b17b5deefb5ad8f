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


def wheel() -> bytes:
    files = {
        "greeting.py": "print('hello from pip')\n",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeting-1.0.dist-info/RECORD": "",
    }
    with io.BytesIO() as out:
        with zipfile.ZipFile(out, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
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
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": exchange.headers.get("git-protocol", ""),
            "REQUEST_METHOD": exchange.method,
            "PATH_INFO": exchange.path,
            "QUERY_STRING": exchange.query,
            "CONTENT_TYPE": exchange.headers.get("content-type", ""),
        }
        body = await exchange.body()
        output = subprocess.check_output(["git", "http-backend"], env=env, input=body)
        head, _, rest = output.partition(b"\r\n\r\n")
        kind = BytesHeaderParser().parsebytes(head)["content-type"]
        await exchange.answer(rest, headers=[("content-type", kind)])
