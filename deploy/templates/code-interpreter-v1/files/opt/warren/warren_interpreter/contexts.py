"""The contexts of this sandbox."""

import os
import uuid

from .context import Context
from .piped import BashContext, NodeContext
from .python import PythonContext

CONTEXTS_MAX = 64

KINDS: dict[str, type[Context]] = {
    "python": PythonContext,
    "javascript": NodeContext,
    "typescript": NodeContext,
    "bash": BashContext,
}
ALIASES = {"js": "javascript", "ts": "typescript"}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def language_named(name: str) -> str:
    language = ALIASES.get(name.lower(), name.lower())
    if language not in KINDS:
        raise Refusal(400, f"the language {name[:64]!r} is not one of {', '.join(KINDS)}")
    return language


class Contexts:
    def __init__(self) -> None:
        self.by_id: dict[str, Context] = {}
        self._defaults: dict[str, Context] = {}

    def create(self, language: str, cwd: str | None) -> Context:
        language = language_named(language)
        cwd = os.path.abspath(cwd or ".")
        if not os.path.isdir(cwd):
            raise Refusal(400, f"there is no folder {cwd}")
        if len(self.by_id) >= CONTEXTS_MAX:
            raise Refusal(429, f"a sandbox may have {CONTEXTS_MAX} contexts")
        context = KINDS[language](str(uuid.uuid4()), language, cwd)
        self.by_id[context.id] = context
        return context

    def default_for(self, language: str) -> Context:
        language = language_named(language)
        if language not in self._defaults or self._defaults[language].is_closed:
            self._defaults[language] = self.create(language, None)
        return self._defaults[language]

    def find(self, context_id: str) -> Context:
        if context_id not in self.by_id:
            raise Refusal(404, f"there is no context {context_id[:64]}")
        return self.by_id[context_id]

    async def remove(self, context_id: str) -> None:
        await self.by_id.pop(self.find(context_id).id).close()
