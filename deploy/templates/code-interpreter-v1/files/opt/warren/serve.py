"""The start command of `code-interpreter-v1`."""

import asyncio

from warren_interpreter.server import serve

asyncio.run(serve())
