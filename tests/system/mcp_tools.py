"""The official MCP SDK's client, over either transport, for tests that are not asynchronous."""

import json
import re
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from harness import BIN


class Model:
    """Calls tools as a model would."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def start(self, tool, **arguments):
        """A future, which can be cancelled."""
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result()

    def text(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        return result.content[0].text

    def failure(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def create(self, **arguments):
        return sandbox_ids(self.text("create_sandbox", **arguments))[0]

    def delete_all(self):
        for sandbox_id in sandbox_ids(self.text("list_sandboxes")):
            self.text("delete_sandbox", sandbox_id=sandbox_id)


def sandbox_ids(text):
    return re.findall(r"sbx_[0-9a-f-]+", text)


@contextmanager
def _connected(opening):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opening) as client:
        model = Model(portal, client)
        yield model
        model.delete_all()


def over_http(api, settings, mode="auto", query=""):
    headers = {"Authorization": f"Bearer {api.key}", "Warren-Sandbox": json.dumps(settings)}

    @asynccontextmanager
    async def opening():
        async with AsyncExitStack() as stack:
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=300))
            transport = streamable_http_client(f"{api.url}/mcp{query}", http_client=http)
            yield await stack.enter_async_context(Client(transport, mode=mode))

    return _connected(opening())


def over_stdio(cluster, *flags, mode="auto"):
    server = StdioServerParameters(
        command=str(BIN / "warren"), args=["mcp", *flags], env=cluster.client_env
    )
    return _connected(Client(server, mode=mode))
