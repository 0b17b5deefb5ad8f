"""Lets one test drive both of the Python SDK's flavours."""

import asyncio
import inspect
import threading
from contextlib import contextmanager
from dataclasses import is_dataclass

from harness.waiting import DEADLINE_SECONDS


@contextmanager
def background_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


class Blocking:
    """An object of the asynchronous SDK, whose calls run on `loop` and are waited for."""

    def __init__(self, target, loop):
        self._target = target
        self._loop = loop

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(DEADLINE_SECONDS)

    def _wrap(self, value):
        is_client = type(value).__module__.startswith("e2b") and not is_dataclass(value)
        return Blocking(value, self._loop) if is_client or callable(value) else value

    def __getattr__(self, name):
        return self._wrap(getattr(self._target, name))

    def __call__(self, *arguments, **options):
        async def call():
            result = self._target(*arguments, **options)
            return await result if inspect.isawaitable(result) else result

        return self._wrap(self._run(call()))

    def __iter__(self):
        async def gather():
            return [item async for item in self._target]

        return iter(self._run(gather()))


def is_async(client):
    return isinstance(client, Blocking)
