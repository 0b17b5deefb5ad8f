"""A context is one process of one language, whose state lasts from cell to cell."""

import asyncio
import contextlib
import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .sandbox import Sandbox, current_sandbox

# An interrupt that comes just before a cell begins is lost, so it is repeated.
INTERRUPT_INTERVAL_SECONDS = 1
INTERRUPTS_BEFORE_KILL = 10

Event = dict[str, Any]


@dataclass
class Cell:
    code: str
    env: dict[str, str]
    # Waits while the client is behind.
    emit: Callable[[Event], Awaitable[None]]
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)

    async def emit_output(self, stream: str, text: str) -> None:
        await self.emit({"type": stream, "text": text, "timestamp": time.time_ns()})

    async def emit_error(self, name: str, value: str, traceback: str = "") -> None:
        await self.emit({"type": "error", "name": name, "value": value, "traceback": traceback})


class Context(ABC):
    def __init__(self, context_id: str, language: str, cwd: str) -> None:
        self.id = context_id
        self.language = language
        self.cwd = cwd
        self.is_closed = False
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    @abstractmethod
    async def _launch(self) -> None:
        """Calls `_spawn`, and prepares to talk to the process."""

    @abstractmethod
    async def _execute(self, cell: Cell, sandbox: Sandbox) -> None:
        """Returns when the cell has ended. It is cancelled if the process exits first."""

    @abstractmethod
    async def _release(self, cell: Cell | None) -> None:
        """Frees what `_launch` made, after giving any last output to the cell."""

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    async def run(self, cell: Cell) -> None:
        async with self._turn:
            if cell.abandoned.is_set():
                return
            if self.is_closed:
                await cell.emit_error("ContextRemoved", "the context was removed")
                return
            if self._process is not None and self._process.returncode is not None:
                await self._report_exit(cell, "before this cell, which was not run")
                return
            try:
                if self._process is None:
                    await self._launch()
            except OSError as error:
                await self._stop(None)
                await cell.emit_error("ContextFailed", f"cannot start {self.language}: {error}")
                return
            await self._supervise(cell)

    async def restart(self) -> None:
        """Ends any cell that is running. The next one gets a new process."""
        self._signal(signal.SIGKILL)
        async with self._turn:
            await self._stop(None)

    async def close(self) -> None:
        self.is_closed = True
        await self.restart()

    async def _spawn(self, argv: Sequence[str], **options: Any) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=self.cwd,
            env={**os.environ, **current_sandbox().env},
            stdin=asyncio.subprocess.DEVNULL,
            start_new_session=True,
            **options,
        )

    async def _supervise(self, cell: Cell) -> None:
        assert self._process is not None
        execution = asyncio.create_task(self._execute(cell, current_sandbox()))
        exit_ = asyncio.create_task(self._process.wait())
        interruption = asyncio.create_task(self._interrupt_if_abandoned(cell))
        done, _ = await asyncio.wait([execution, exit_], return_when=asyncio.FIRST_COMPLETED)
        for task in (execution, exit_, interruption):
            task.cancel()
        if execution in done:
            execution.result()
        else:
            await asyncio.wait([execution])
            await self._report_exit(cell, "during this cell")

    async def _interrupt_if_abandoned(self, cell: Cell) -> None:
        await cell.abandoned.wait()
        for _ in range(INTERRUPTS_BEFORE_KILL):
            self._signal(signal.SIGINT)
            await asyncio.sleep(INTERRUPT_INTERVAL_SECONDS)
        self._signal(signal.SIGKILL)

    async def _report_exit(self, cell: Cell, when: str) -> None:
        assert self._process is not None and self._process.returncode is not None
        status = self._process.returncode
        how = f"exited with {status}"
        if status == -signal.SIGKILL:
            how = "was killed (out of memory, restarted, or deaf to an interrupt)"
        elif status < 0:
            how = f"died of signal {-status}"
        await self._stop(cell)
        await cell.emit_error(
            "ContextDied", f"the {self.language} process {how} {when}; its state is lost"
        )

    async def _stop(self, cell: Cell | None) -> None:
        if self._process is not None:
            self._signal(signal.SIGKILL)
            await self._process.wait()
            self._process = None
        await self._release(cell)

    def _signal(self, number: int) -> None:
        if self._process is not None and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)
