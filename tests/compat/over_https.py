"""For test_e2b_https.py: uses a sandbox by its host name, with both flavours of the SDK."""

import asyncio

from e2b import AsyncSandbox, Sandbox

TEXT = "x" * 3_000_000


async def use_asynchronously(sandbox_id):
    sandbox = await AsyncSandbox.connect(sandbox_id)
    result, text = await asyncio.gather(sandbox.commands.run("cat a"), sandbox.files.read("a"))
    assert result.stdout == text == TEXT


if __name__ == "__main__":
    with Sandbox.create() as sandbox:
        sandbox.files.write("a", TEXT)
        assert sandbox.commands.run("cat a").stdout == TEXT
        asyncio.run(use_asynchronously(sandbox.sandbox_id))
        print(sandbox.download_url("a"))
