"""The routes. A cell's answer is one JSON event on each line."""

import asyncio
import contextlib
import gc
import json
from typing import Any

from tornado.iostream import StreamClosedError
from tornado.web import Application, RequestHandler

from .context import Cell, Context, Event
from .contexts import Contexts, Refusal
from .warmth import warm_up

PORT = 49999
BODY_BYTES_MAX = 16 << 20
KEEP_ALIVE_SECONDS = 5

contexts = Contexts()


class Handler(RequestHandler):
    def set_default_headers(self) -> None:
        for what in ("Origin", "Methods", "Headers"):
            self.set_header(f"Access-Control-Allow-{what}", "*")

    def options(self, *_: str) -> None:
        self.set_status(204)

    def log_exception(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if not isinstance(error, Refusal):
            super().log_exception(kind, error, traceback)

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", [None, "the request failed"])[1]
        self.set_status(error.status if isinstance(error, Refusal) else status_code)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(str(error).encode(errors="replace"))

    def read_body(self, **kinds: type) -> dict[str, Any]:
        """The named fields, with None for those that are absent."""
        try:
            body = json.loads(self.request.body or b"{}")
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the body is not valid JSON: {error}") from error
        if not isinstance(body, dict):
            raise Refusal(400, "the body must be a JSON object")
        for name, kind in kinds.items():
            if not isinstance(body.get(name), kind | None):
                raise Refusal(400, f"{name} must be a {kind.__name__}")
        return {name: body.get(name) for name in kinds}

    def reply(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(value))


def check_env(env: dict[str, object]) -> None:
    for name, value in env.items():
        if not isinstance(value, str) or not name or "=" in name or "\0" in name + value:
            raise Refusal(400, f"{name[:64]!r} in env_vars is not a variable with a string")


class Execute(Handler):
    _cell: Cell | None = None

    def initialize(self) -> None:
        # Tornado never finishes a flush that another one overtakes.
        self._writing = asyncio.Lock()

    async def post(self) -> None:
        # The port may be public. The gateway passes this header on from no client, and adds it for
        # those who may run commands.
        if "Warren-Has-Access" not in self.request.headers:
            raise Refusal(401, "X-Access-Token must be this sandbox's token")
        body = self.read_body(code=str, context_id=str, language=str, env_vars=dict)
        if body["code"] is None:
            raise Refusal(400, "code is required")
        check_env(body["env_vars"] or {})
        context = self._choose(body["context_id"], body["language"])
        self._cell = Cell(body["code"], body["env_vars"] or {}, self._emit)
        self.set_header("Content-Type", "application/x-ndjson")
        self.flush()
        keeping_alive = asyncio.create_task(self._keep_alive())
        try:
            await context.run(self._cell)
        finally:
            keeping_alive.cancel()
        await self._emit({"type": "end_of_execution"})

    def on_connection_close(self) -> None:
        if self._cell is not None:
            self._cell.abandoned.set()

    @staticmethod
    def _choose(context_id: str | None, language: str | None) -> Context:
        if context_id and language:
            raise Refusal(400, "give either context_id or language, not both")
        return (
            contexts.find(context_id) if context_id else contexts.default_for(language or "python")
        )

    async def _emit(self, event: Event) -> None:
        assert self._cell is not None
        async with self._writing:
            if self._cell.abandoned.is_set():
                return
            # Half of a surrogate pair is no text to most parsers.
            self.write(f"{json.dumps(event, ensure_ascii=False)}\n".encode(errors="replace"))
            with contextlib.suppress(StreamClosedError):
                await self.flush()

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            await self._emit({"type": "keepalive"})


class ContextList(Handler):
    def get(self) -> None:
        self.reply([context.describe() for context in contexts.by_id.values()])

    def post(self) -> None:
        body = self.read_body(language=str, cwd=str)
        self.reply(contexts.create(body["language"] or "python", body["cwd"]).describe())


class ContextItem(Handler):
    async def delete(self, context_id: str) -> None:
        await contexts.remove(context_id)
        self.set_status(204)


class ContextRestart(Handler):
    async def post(self, context_id: str) -> None:
        await contexts.find(context_id).restart()
        self.set_status(204)


class Health(Handler):
    def get(self) -> None:
        self.reply("OK")


async def serve() -> None:
    """It listens only once the kernel is warm, which is what the ready check waits for."""
    await warm_up(contexts.default_for("python"), PORT)
    routes: list[Any] = [
        ("/execute", Execute),
        ("/contexts", ContextList),
        ("/contexts/([^/]+)", ContextItem),
        ("/contexts/([^/]+)/restart", ContextRestart),
        ("/health", Health),
    ]
    application = Application(routes, log_function=lambda _: None)
    application.listen(PORT, "127.0.0.1", max_body_size=BODY_BYTES_MAX)
    gc.freeze()
    await asyncio.Event().wait()
