"""Python, in a Jupyter kernel."""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.connect import write_connection_file

from .context import Cell, Context, Event
from .sandbox import Sandbox

KERNEL = Path(__file__).with_name("kernel.py")

# The name of each representation in a result.
FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "application/vnd.warren.table+json": "data",
}
BASE64_FORMATS = ("png", "jpeg", "pdf")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def result_of(bundle: dict[str, Any], is_main: bool) -> Event:
    result: Event = {"type": "result", "is_main_result": is_main}
    for media_type, value in bundle.items():
        name = FORMATS.get(media_type)
        if name is None:
            result.setdefault("extra", {})[media_type] = value
        else:
            result[name] = value.replace("\n", "") if name in BASE64_FORMATS else value
    return result


class PythonContext(Context):
    _client: AsyncKernelClient | None = None
    _folder: str | None = None
    _is_ready = False

    async def _launch(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="warren-kernel-", dir="/dev/shm")
        connection_file, _ = write_connection_file(
            f"{self._folder}/connection.json", ip=f"{self._folder}/socket", transport="ipc"
        )
        await self._spawn(
            [sys.executable, "-P", str(KERNEL), "-f", connection_file], stdout=DEVNULL
        )
        self._client = AsyncKernelClient(connection_file=connection_file)
        self._client.load_connection_file()
        # At ZeroMQ's own limit the kernel would drop output, and perhaps the cell's end with it.
        self._client.context.rcvhwm = 0
        self._client.start_channels(stdin=False, hb=False, control=False)
        self._is_ready = False

    async def _release(self, cell: Cell | None) -> None:
        if self._client is not None:
            self._client.context.destroy(linger=0)
            self._client = None
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    async def _await_subscription(self, client: AsyncKernelClient) -> None:
        """Output that the kernel publishes before we have subscribed is lost."""
        while not self._is_ready:
            client.kernel_info()
            await client.get_shell_msg()
            self._is_ready = await client.iopub_channel.msg_ready()

    async def _execute(self, cell: Cell, sandbox: Sandbox) -> None:
        client = self._client
        assert client is not None
        await self._await_subscription(client)
        request = client.session.msg(
            "execute_request",
            {"code": cell.code, "silent": False, "allow_stdin": False, "stop_on_error": False},
            metadata={"sandbox_id": sandbox.id, "sandbox_env": sandbox.env, "cell_env": cell.env},
        )
        client.shell_channel.send(request)
        while True:
            message = await client.get_iopub_msg()
            if message["parent_header"].get("msg_id") != request["msg_id"]:
                continue
            if message["content"].get("execution_state") == "idle":
                break
            await self._forward(message["msg_type"], message["content"], cell)
        # An interrupt can cost a cell its reply, so none is waited for.
        while await client.shell_channel.msg_ready():
            await client.get_shell_msg()

    @staticmethod
    async def _forward(kind: str, content: dict[str, Any], cell: Cell) -> None:
        if kind == "execute_input":
            count = content["execution_count"]
            await cell.emit({"type": "number_of_executions", "execution_count": count})
        elif kind == "stream":
            await cell.emit_output(content["name"], content["text"])
        elif kind in ("execute_result", "display_data"):
            await cell.emit(result_of(content["data"], kind == "execute_result"))
        elif kind == "error":
            traceback = COLOUR.sub("", "\n".join(content["traceback"]))
            await cell.emit_error(content["ename"], content["evalue"], traceback)
