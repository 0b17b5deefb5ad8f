"""Server-sent events."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from typing import Any, Self


@dataclass(frozen=True)
class Event:
    type: str
    id: str | None
    data: Any  # the parsed JSON

    @property
    def output(self) -> bytes:
        return base64.b64decode(self.data["data_base64"], validate=True)


def output_of(events: Iterable[Event], stream: str = "stdout") -> bytes:
    return b"".join(event.output for event in events if event.type == stream)


class EventStream:
    """An iterator of events that reads only as far as it is asked to. Close it to hang up."""

    def __init__(self, connection: HTTPConnection, response: HTTPResponse) -> None:
        self._connection = connection
        self.response = response

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        fields: dict[str, str] = {}
        while line := self.response.readline():
            name, _, value = line.decode().rstrip("\r\n").partition(":")
            if name:
                fields[name] = value.removeprefix(" ")
            elif not line.strip() and "data" in fields:
                return Event(fields.get("event", ""), fields.get("id"), json.loads(fields["data"]))
        self.close()
        assert not fields, f"the stream ended inside an event: {fields}"
        raise StopIteration

    def until(self, event_type: str) -> list[Event]:
        """The events up to and including the next one of that type."""
        events = []
        for event in self:
            events.append(event)
            if event.type == event_type:
                return events
        raise AssertionError(f"the stream ended without `{event_type}`, after {events[-5:]}")

    def close(self) -> None:
        self.response.close()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
