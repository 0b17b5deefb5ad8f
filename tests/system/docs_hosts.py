"""Stand-ins, in the closed internet, for the public hosts that the manual's examples name."""

import subprocess
from pathlib import Path

from harness.internet import Handler, Internet
from package_site import git_answer, wheel

TOKEN = "a-token-for-the-example"
PROJECT = {
    "requirements.txt": "six\n",
    "test_app.py": (
        "import importlib.util, unittest\n"
        "class Test(unittest.TestCase):\n"
        "    def test_the_dependency_is_installed(self):\n"
        "        self.assertTrue(importlib.util.find_spec('six'))\n"
    ),
}


def serve_python_index(internet: Internet) -> None:
    """As on PyPI, the files are on a second host."""
    name = "six-1.0-py3-none-any.whl"
    page = f'<!DOCTYPE html><a href="https://files.pythonhosted.org/{name}">{name}</a>'.encode()
    index, files = internet.site("pypi.org"), internet.site("files.pythonhosted.org")
    index.routes["/simple/six/"] = lambda handler: handler.answer(page, content_type="text/html")
    files.routes[f"/{name}"] = lambda handler: handler.answer(wheel("six"))


def serve_github(internet: Internet, folder: Path) -> None:
    repository = folder / "example/app.git"
    repository.mkdir(parents=True)
    for name, text in PROJECT.items():
        (repository / name).write_text(text)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *command], cwd=repository, check=True)

    def serve_git(handler: Handler) -> None:
        path, _, query = handler.path.partition("?")
        kind, body = git_answer(folder, handler.command, path, query, handler.headers, handler.body)
        handler.answer(body, content_type=kind)

    def serve_user(handler: Handler) -> None:
        handler.answer(b"{}", 200 if handler.headers["authorization"] == f"Bearer {TOKEN}" else 401)

    site = internet.site("github.com")
    for route in ("info/refs", "git-upload-pack"):
        site.routes[f"/example/app.git/{route}"] = serve_git
    internet.site("api.github.com").routes["/user"] = serve_user
