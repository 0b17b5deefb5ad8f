"""One run of a scenario."""

import base64
import functools
import random
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from harness import Response, wait_until

from .client import Client, Interrupted
from .kills import BROKER, REDIS, VMM, WORKER
from .world import World

Scenario = Callable[["Turn"], None]


def path_of(sandbox: str) -> str:
    return f"/v1/sandboxes/{sandbox}"


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Turn:
    """A sandbox is its id. Those that a turn makes are deleted when it ends."""

    def __init__(self, world: World, chance: random.Random, resident: str | None = None) -> None:
        self.world = world
        self.chance = chance
        self.client = Client(world.cluster.api, world.kills)
        self.name = f"n{uuid.uuid4().hex[:12]}"  # no other turn has it
        self.cleanup = ExitStack()
        self._resident = resident
        self.began = time.monotonic()
        self._sandboxes: list[str] = []
        self._last_start = -1.0

    def run(self, scenario: Scenario) -> bool:
        """False if the scenario ended early, because one of its VMMs was killed."""
        with self.cleanup:
            try:
                scenario(self)
            except Exception:
                if not self._lost_a_vmm():
                    raise
                return False
        return True

    def _lost_a_vmm(self) -> bool:
        for kill in self.world.kills.since(self.began, [VMM]):
            if kill.sandbox in self._sandboxes:
                notice = functools.partial(self._is_truly_listed, kill.sandbox)
                wait_until(notice, f"the end of {kill.sandbox} to be noticed", interval=1)
                return True
            if kill.sandbox is None and kill.began < self._last_start:
                return True
        return False

    def _is_truly_listed(self, sandbox: str) -> bool:
        """One whose VMM was killed may be gone, or have been saved or restored meanwhile."""
        answer = self.client.request("GET", path_of(sandbox))
        state = "deleted" if answer.status == 404 else answer.expect(200)["state"]
        if state == "running":
            stats = self.client.persist(lambda: self.client.api.get(f"{path_of(sandbox)}/stats"))
            return stats.status == 200
        assert state != "failed" or answer.json["failure_message"], answer
        return state in ("failed", "deleted", "suspended", "stopped")

    # ---- Sandboxes ----

    def starts_vm(self) -> None:
        """Call it after anything that needed a VM with no claim yet: the killer cannot name it."""
        self._last_start = time.monotonic()

    def adopt(self, sandbox: str) -> str:
        self._sandboxes.append(sandbox)
        self.cleanup.callback(self.delete, sandbox)
        return sandbox

    def create(self, **body: Any) -> str:
        def attempt() -> str:
            accepted = self.client.once("POST", "/v1/sandboxes", {"template": "base", **body})
            sandbox = self.adopt(accepted.expect(202)["sandbox_id"])
            self._succeed(accepted)
            return sandbox

        return self.client.persist(attempt)

    def some_sandbox(self) -> str:
        """The resident, if this turn's thread has it."""
        return self._resident or self.create()

    def operate(self, sandbox: str, suffix: str, body: Any = None, method: str = "POST") -> Any:
        """The result of an operation that succeeds."""
        path = path_of(sandbox) + suffix
        return self.client.persist(lambda: self._succeed(self.client.once(method, path, body)))

    def _succeed(self, accepted: Response) -> Any:
        operation = self.client.finish(accepted)
        self.starts_vm()
        if operation.get("terminal_error_code") in ("capacity_unavailable", "service_unavailable"):
            raise Interrupted(operation, (BROKER, WORKER, REDIS))
        assert operation["state"] == "succeeded", operation
        return operation["result"]

    def delete(self, sandbox: str) -> None:
        accepted = self.client.once("DELETE", path_of(sandbox))
        if accepted.status != 404:
            operation = self.client.finish(accepted)
            assert operation["state"] == "succeeded", operation
        self.client.request("GET", path_of(sandbox)).expect(404)

    def state(self, sandbox: str) -> str:
        return str(self.client.get(path_of(sandbox))["state"])

    # ---- Inside them ----

    def exec(self, sandbox: str, script: str, **body: Any) -> Any:
        """The script may run more than once."""
        body = {"command": ["sh", "-c", script], **body}
        return self.client.request("POST", f"{path_of(sandbox)}/exec", body).expect(200)

    def sh(self, sandbox: str, script: str, **body: Any) -> str:
        result = self.exec(sandbox, script, **body)
        assert result["exit_code"] == 0, result
        return base64.b64decode(result["stdout_base64"]).decode()

    def write(self, sandbox: str, path: str, data: bytes) -> None:
        route = f"{path_of(sandbox)}/files/content?path={path}"
        written = self.client.request("PUT", route, data=data).expect(200)
        assert written["bytes_written"] == len(data), written

    def read(self, sandbox: str, path: str) -> bytes:
        answer = self.client.request("GET", f"{path_of(sandbox)}/files/content?path={path}")
        assert answer.status == 200, answer
        return answer.body

    def folder(self, sandbox: str) -> str:
        """A new folder, which leaves the resident as it was."""
        place = {"path": f"/tmp/{self.name}", "recursive": True}
        self.client.request("POST", f"{path_of(sandbox)}/files:mkdir", place).expect(200)
        if sandbox == self._resident:
            route = f"{path_of(sandbox)}/files:remove"
            self.cleanup.callback(lambda: self.client.request("POST", route, place).expect(200))
        return f"/tmp/{self.name}"

    def session(self, sandbox: str, kind: str, body: Any) -> Any:
        return self.client.once("POST", f"{path_of(sandbox)}/{kind}", body).expect(201)

    def some_bytes(self, most: int) -> bytes:
        """Each order of magnitude is as likely as the next."""
        return self.chance.randbytes(int(most ** self.chance.random()))


def bearer(session: Any) -> dict[str, str]:
    return {"Authorization": f"Bearer {session['attach']['token']}"}
