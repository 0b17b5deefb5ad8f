"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, as it is reached only when a test is about to fail.
DEADLINE_SECONDS = 120.0


def wait_until(
    condition: Callable[[], T | None],
    what: str = "the condition",
    timeout: float = DEADLINE_SECONDS,
    interval: float = 0.05,
) -> T:
    """Calls `condition` until it gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value
