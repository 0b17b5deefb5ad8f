"""A greedy search over actions that cannot be undone. Each step forks the sandbox, tries one action
in each child, and goes on from the best. Here the actions edit a number in a file."""

import base64
import os
from typing import Any

import httpx

GOAL = 10
ACTIONS = ["n + 1", "n * 3"]

api = httpx.Client(
    base_url=f"{os.environ['WARREN_URL']}/v1",
    headers={"Authorization": f"Bearer {os.environ['WARREN_API_KEY']}", "Prefer": "wait"},
    timeout=300,
)


def operate(method: str, path: str, body: object = None) -> Any:
    operation = api.request(method, path, json=body).raise_for_status().json()["operation"]
    if operation["state"] != "succeeded":
        raise RuntimeError(operation["terminal_error"]["message"])
    return operation["result"]


def apply(sandbox: str, action: str) -> int:
    script = f"n=$(cat n); echo $(({action})) | tee n"
    answer = api.post(f"/sandboxes/{sandbox}/exec", json={"command": ["sh", "-c", script]})
    return int(base64.b64decode(answer.raise_for_status().json()["stdout_base64"]))


def main() -> None:
    best = operate("POST", "/sandboxes", {"template": "base", "idle_timeout": "5m"})["sandbox_id"]
    value = apply(best, "1")
    while value != GOAL:
        forked = operate("POST", f"/sandboxes/{best}:fork", {"count": len(ACTIONS)})
        children = [child["sandbox_id"] for child in forked["results"]]
        values = [apply(child, action) for child, action in zip(children, ACTIONS, strict=True)]
        winner = min(range(len(ACTIONS)), key=lambda index: abs(values[index] - GOAL))
        for loser in {best, *children} - {children[winner]}:
            operate("DELETE", f"/sandboxes/{loser}")
        best, value = children[winner], values[winner]
        print(f"{ACTIONS[winner]} = {value}")
    operate("DELETE", f"/sandboxes/{best}")


if __name__ == "__main__":
    main()
