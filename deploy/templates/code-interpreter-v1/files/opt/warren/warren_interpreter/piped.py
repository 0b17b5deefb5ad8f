"""Languages whose runner takes each cell on one pipe, and says on another when it is done.

A runner writes its output straight to its stdout and stderr, and the report of a cell comes last.
So once the report has arrived, all of the cell's output is already in those pipes.
"""

import asyncio
import codecs
import json
import os
import shlex
import tempfile
from abc import abstractmethod
from pathlib import Path

from .context import Cell, Context, Event
from .sandbox import Sandbox

PIPE_CAPACITY = 1 << 16
FOLDER = Path(__file__).parent


async def await_readable(descriptors: list[int]) -> None:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    for descriptor in descriptors:
        loop.add_reader(descriptor, readable.set)
    try:
        await readable.wait()
    finally:
        for descriptor in descriptors:
            loop.remove_reader(descriptor)


class Pipe:
    """From a runner. We hold its other end too, so it never reads as ended."""

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self) -> str:
        try:
            return self._decoder.decode(os.read(self.reader, PIPE_CAPACITY))
        except BlockingIOError:
            return ""

    def close(self) -> None:
        os.close(self.reader)
        os.close(self.writer)


class PipedContext(Context):
    """The runner's last two arguments are descriptors. On the first it reads a line that names a
    file, which holds the cell. On the second it writes a line: a JSON list of events."""

    _pipes: dict[str, Pipe] | None = None
    _count = 0

    @abstractmethod
    def _runner(self) -> list[str]: ...

    @abstractmethod
    def _describe_cell(self, cell: Cell, changed_env: dict[str, str]) -> str:
        """The content of the file."""

    async def _launch(self) -> None:
        pipes = self._pipes = {name: Pipe() for name in ("stdout", "stderr", "cells", "reports")}
        os.set_blocking(pipes["cells"].reader, True)
        shared = [pipes["cells"].reader, pipes["reports"].writer]
        self._count = 0
        self._sandbox_env: dict[str, str] = {}
        await self._spawn(
            [*self._runner(), *map(str, shared)],
            stdout=pipes["stdout"].writer,
            stderr=pipes["stderr"].writer,
            pass_fds=shared,
        )

    async def _release(self, cell: Cell | None) -> None:
        if cell is not None:
            await self._forward_output(cell)
        for pipe in (self._pipes or {}).values():
            pipe.close()
        self._pipes = None

    async def _forward_output(self, cell: Cell) -> None:
        assert self._pipes is not None
        for stream in ("stdout", "stderr"):
            if text := self._pipes[stream].read():
                await cell.emit_output(stream, text)

    async def _execute(self, cell: Cell, sandbox: Sandbox) -> None:
        pipes = self._pipes
        assert pipes is not None
        self._count += 1
        await cell.emit({"type": "number_of_executions", "execution_count": self._count})
        changed_env = dict(sandbox.env.items() - self._sandbox_env.items())
        self._sandbox_env = sandbox.env
        with tempfile.NamedTemporaryFile("w", prefix="cell-", dir="/dev/shm") as file:
            file.write(self._describe_cell(cell, changed_env))
            file.flush()
            os.write(pipes["cells"].writer, f"{file.name}\n".encode())
            report = ""
            while not report.endswith("\n"):
                await await_readable([pipes[name].reader for name in pipes if name != "cells"])
                report += pipes["reports"].read()
                await self._forward_output(cell)
        events: list[Event] = json.loads(report)
        for event in events:
            await cell.emit(event)


class BashContext(PipedContext):
    def _runner(self) -> list[str]:
        return ["bash", "--noprofile", "--norc", str(FOLDER / "runner.sh")]

    def _describe_cell(self, cell: Cell, changed_env: dict[str, str]) -> str:
        def assignments(env: dict[str, str]) -> list[str]:
            return [f"{name}={shlex.quote(env[name])}" for name in env if name.isidentifier()]

        exports = [f"export {assignment};" for assignment in assignments(changed_env)]
        return " ".join([*exports, *assignments(cell.env), "eval", shlex.quote(cell.code)])


class NodeContext(PipedContext):
    def _runner(self) -> list[str]:
        return ["node", str(FOLDER / "runner.js"), self.language]

    def _describe_cell(self, cell: Cell, changed_env: dict[str, str]) -> str:
        return json.dumps({"code": cell.code, "cellEnv": cell.env, "changedEnv": changed_env})
