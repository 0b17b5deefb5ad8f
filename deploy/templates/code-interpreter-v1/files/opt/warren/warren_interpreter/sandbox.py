"""The interpreter starts before the template's snapshot, so it inherits nothing of the sandbox
that it ends up in. It asks the sandbox's agent before each cell."""

import os
import socket
from dataclasses import dataclass

AGENT_ADDRESS = "\0warren-sandbox"


@dataclass(frozen=True)
class Sandbox:
    id: str  # empty before the snapshot; a fork's child has a new one
    env: dict[str, str]


def current_sandbox() -> Sandbox:
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(AGENT_ADDRESS)
        answer = b"".join(iter(lambda: agent.recv(1 << 16), b""))
    sandbox_id, *variables = os.fsdecode(answer).split("\0")[:-1]
    return Sandbox(sandbox_id, dict(variable.split("=", 1) for variable in variables))
