"""A client that behaves as the manual tells one to, and accepts no error without a cause."""

import itertools
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from http.client import HTTPException
from typing import Any, TypeVar

from websockets.exceptions import WebSocketException

from harness import Api, Event, EventStream, Response, wait_until
from harness.api import Headers

from .kills import BROKER, DAEMONS, GATEWAY, REDIS, WORKER, Kills

T = TypeVar("T")

# For the slowest step, on a machine with many times more work than cores.
PATIENCE_SECONDS = 600.0
RETRY_SECONDS = 0.3
# A transfer or a connection into a sandbox passes through these.
CARRIERS = (GATEWAY, WORKER)
BROKEN_CONNECTION = (ConnectionError, HTTPException, WebSocketException)


class Interrupted(Exception):
    """Something failed that may be tried again, provided that one of `causes` was killed."""

    def __init__(self, what: object, causes: Collection[str]) -> None:
        super().__init__(what)
        self.causes = causes


def check_available(response: Response) -> Response:
    if response.status in (502, 503):
        raise Interrupted(response, (BROKER, WORKER, REDIS))
    if response.status == 409 and "Retry-After" in response.headers:
        raise Interrupted(response, DAEMONS)
    return response


class Client:
    def __init__(self, api: Api, kills: Kills) -> None:
        self.api = api
        self.kills = kills
        self.repeats = 0

    def persist(self, attempt: Callable[[], T], breakers: Collection[str] = (GATEWAY,)) -> T:
        """Calls `attempt` until it is not interrupted. `breakers` can cut its connections."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            began = time.monotonic()
            try:
                return attempt()
            except (Interrupted, *BROKEN_CONNECTION) as error:
                causes = error.causes if isinstance(error, Interrupted) else breakers
                assert self.kills.since(began, causes), f"no kill explains {error!r}"
                assert time.monotonic() < deadline, f"it never got past {error!r}"
            self.repeats += 1
            time.sleep(RETRY_SECONDS)

    def request(self, method: str, path: str, body: Any = None, **options: Any) -> Response:
        """For what does no harm if it is done twice."""
        is_transfer = "/files" in path
        return self.persist(
            lambda: check_available(self.api.request(method, path, body, **options)),
            CARRIERS if is_transfer else (GATEWAY,),
        )

    def once(self, method: str, path: str, body: Any = None, **headers: str | None) -> Response:
        """For what must take effect once, however often it is sent."""
        keyed = {"Idempotency-Key": str(uuid.uuid4()), **headers}
        return self.request(method, path, body, headers=keyed)

    def get(self, path: str) -> Any:
        return self.request("GET", path).expect(200)

    def remove(self, path: str) -> None:
        """A repeat may find that the first request did it."""
        repeats = self.repeats
        answer = self.request("DELETE", path)
        assert answer.status in (200, 204) or (answer.status == 404 and self.repeats > repeats), (
            answer
        )
        self.request("GET", path).expect(404)

    def wait_for(self, path: str, condition: Callable[[Any], object]) -> Any:
        """The resource, once it meets the condition."""

        def met() -> Any:
            resource = self.get(path)
            return resource if condition(resource) else None

        return wait_until(met, f"{path} to change", PATIENCE_SECONDS, RETRY_SECONDS)

    def finish(self, accepted: Response) -> Any:
        """The operation of a 202 answer, once it has ended, well or not."""
        path = f"/v1/operations/{accepted.expect(202)['operation_id']}"
        operation = self.wait_for(path, lambda it: it["state"] not in ("queued", "running"))
        assert accepted.json.get("operation", operation)["state"] == operation["state"], accepted
        return operation

    def open_events(self, path: str, headers: Headers) -> EventStream:
        connection = self.api.send("GET", path, headers={"Accept": "text/event-stream", **headers})
        response = connection.getresponse()
        if response.status != 200:
            refusal = Response(response.status, response.headers, response.read())
            connection.close()
            check_available(refusal).expect(200)
        return EventStream(connection, response)

    def follow(
        self, path: str, last_type: str, headers: Headers | None = None, hang_up_after: int = 0
    ) -> list[Event]:
        """A stream's events up to one of `last_type`, resumed after each break.

        With `hang_up_after`, the client itself leaves once, after that many events.
        """
        events: list[Event] = []

        def read(most: int | None = None) -> None:
            last_id = next((event.id for event in reversed(events) if event.id), None)
            with self.open_events(path, {**(headers or {}), "Last-Event-ID": last_id}) as stream:
                for event in itertools.islice(_whole_events(stream), most):
                    if event.type == "error":
                        raise Interrupted(event, (BROKER, WORKER, REDIS))
                    events.append(event)
                    if event.type == last_type:
                        return

        if hang_up_after:
            self.persist(lambda: read(hang_up_after))
        if not events or events[-1].type != last_type:
            self.persist(read)
        return events


def _whole_events(stream: EventStream) -> Iterator[Event]:
    """The caller stops at the last event, so any end is a break."""
    try:
        yield from stream
    except (AssertionError, ValueError) as error:
        raise ConnectionError("the stream ended inside an event") from error
    raise ConnectionError("the stream ended early")
