"""Each public method of the SDKs is called by these tests, or is named here as out of scope."""

import inspect
import re
from pathlib import Path

import e2b
import pytest
from e2b.sandbox_async.commands import command as async_commands
from e2b.sandbox_async.commands import pty as async_pty
from e2b.sandbox_async.filesystem import filesystem as async_files
from e2b.sandbox_sync.commands import command as commands
from e2b.sandbox_sync.commands import pty
from e2b.sandbox_sync.filesystem import filesystem as files

from node_clients import MODULES, SCRIPTS

# What the tests call an object of each class. Any class that is not here must be out of scope.
NAMES = {
    "Sandbox": "sandbox|shared|plain|sdk|Sandbox",
    "SandboxApi": "sandbox|shared|Sandbox",
    "SandboxPaginator": "paginator",
    "SnapshotPaginator": "paginator",
    "Filesystem": "files",
    "WatchHandle": "watch",
    "Commands": "commands",
    "CommandHandle": "command|sleeper|again",
    "CommandInputHandle": "input",
    "Pty": "pty",
    "Git": "git",
    "Template": "Template",
    "Secret": "Secret|secrets",
    "SecretPaginator": "paginator",
}

# Warren lacks these; the tests check that they are refused.
LACKING = r"Volume\w*"
# These make no request of their own.
LOCAL = r"\w+Error|\w*ApiClient|ClientFactory|ConnectionConfig|E2B|EntryInfo|WriteInfo"
LOCAL += r"|ReadyCmd|LogEntry\w*|Template\w+"
# Of a template's methods, these do. The others only add to its recipe.
TEMPLATE_CALLS = r"build\w*|\w*[eE]xists|\w+[tT]ags|get\w+[sS]tatus"
# A sandbox with MCP cannot be created.
METHODS_OUT_OF_SCOPE = {"get_mcp_token", "get_mcp_url", "getMcpToken", "getMcpUrl"}


def python_methods():
    inner = [files.Filesystem, commands.Commands, pty.Pty]
    inner += [async_files.Filesystem, async_commands.Commands, async_pty.Pty]
    for kind in [*filter(inspect.isclass, vars(e2b).values()), *inner]:
        if kind.__module__.startswith("e2b") and not issubclass(kind, (BaseException, dict, str)):
            for name in dir(kind):
                if not name.startswith("_") and callable(getattr(kind, name)):
                    yield kind.__name__.removeprefix("Async"), name


def npm_methods():
    declarations = (MODULES / "e2b/dist/index.d.ts").read_text()
    for kind, body in re.findall(r"^declare class (\w+)(.*?)^}", declarations, re.M | re.S):
        for name in re.findall(r"^  (?:static )?(\w+)[<(]", body, re.M):
            if name != "constructor":
                yield kind.replace("TemplateBase", "Template"), name


@pytest.mark.parametrize(
    ("methods", "sources"),
    [
        (python_methods, list(Path(__file__).parent.glob("test_*.py"))),
        (npm_methods, list(SCRIPTS.glob("*.test.cjs"))),
    ],
    ids=["python", "npm"],
)
def test_every_public_method_is_covered(methods, sources):
    text = "".join(source.read_text() for source in sources)
    in_scope = {
        (kind, name)
        for kind, name in methods()
        if not re.fullmatch(f"{LACKING}|{LOCAL}", kind)
        and name not in METHODS_OUT_OF_SCOPE
        and (kind != "Template" or re.fullmatch(TEMPLATE_CALLS, name))
    }
    assert len(in_scope) > 60
    uncovered = [
        f"{kind}.{name}"
        for kind, name in sorted(in_scope)
        if kind not in NAMES or not re.search(rf"\b(?:{NAMES[kind]})\.{name}\b", text)
    ]
    assert uncovered == []
