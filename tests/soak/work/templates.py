"""Builds of small templates."""

from typing import Any

from harness.images import Image, busybox_layer, sha256

from ..client import Interrupted
from ..kills import VMM, WORKER
from ..turn import Turn

PARENT = "tiny"
SMALL = {"memory_mib": 256}


def _build(turn: Turn, **body: Any) -> None:
    def attempt() -> None:
        queued = turn.client.once("POST", "/v1/builds", {"resources": SMALL, **body}).expect(202)
        *lines, end = turn.client.follow(f"/v1/builds/{queued['id']}/logs", "end")
        assert [line.data["id"] for line in lines] == list(range(1, len(lines) + 1))
        if end.data["state"] != "succeeded":
            # Each such kill costs it one of its three attempts.
            raise Interrupted(end.data, (VMM, WORKER))

    turn.client.persist(attempt)


def build_parent(turn: Turn) -> None:
    """Once, before the rest."""
    image = Image([(busybox_layer(), "plain")], Env=["PATH=/bin"]).saved()
    turn.client.request("PUT", f"/v1/uploads/{sha256(image)}", data=image).expect(200)
    _build(turn, name=PARENT, archive=sha256(image))


def build(turn: Turn) -> None:
    template = f"/v1/templates/{turn.name}"
    turn.cleanup.callback(turn.client.request, "DELETE", template)
    dockerfile = f"FROM template://{PARENT}\nRUN echo {turn.name} > /mark"
    _build(turn, name=turn.name, dockerfile=dockerfile)
    assert turn.sh(turn.create(template=turn.name), "cat /mark") == f"{turn.name}\n"
