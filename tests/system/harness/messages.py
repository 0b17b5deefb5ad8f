"""Warren's internal messages as dictionaries, by the tables in schemas/."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import msgpack

from .build import ROOT

Message = dict[str, Any]
ZEROS = {"BOOL": False, "UINT": 0, "INT": 0, "TEXT": "", "BYTES": b"", "TEXTS": (), "MANY": ()}


class Field(NamedTuple):
    kind: str
    tag: int
    name: str
    type: str


@cache
def _tables() -> str:
    return "".join(path.read_text() for path in sorted((ROOT / "schemas").rglob("*.def")))


@cache
def _fields(message_type: str) -> list[Field]:
    table = _tables().split(f"\nMESSAGE({message_type},")[1].split("\n\n")[0]
    rows = re.findall(r"^ +([A-Z]+)\((\d+), (\w+)(?:, (\w+))?", table, re.M)
    return [Field(kind, int(tag), name, inner) for kind, tag, name, inner in rows]


@cache
def rows(macro: str) -> dict[str, list[str]]:
    """A table such as CALL's: the other arguments of each row, by its first."""
    found = re.findall(rf"^{macro}\((\w+), ([^)]*)\)", _tables(), re.M)
    return {name: rest.split(", ") for name, rest in found}


def _tagged(message_type: str, message: Mapping[str, Any]) -> dict[int, Any]:
    fields = {field.name: field for field in _fields(message_type)}
    tagged: dict[int, Any] = {}
    for name, value in message.items():
        field = fields[name]
        if field.kind == "ONE":
            tagged[field.tag] = _tagged(field.type, value)
        else:
            tagged[field.tag] = (
                [_tagged(field.type, each) for each in value] if field.kind == "MANY" else value
            )
    return tagged


def _named(message_type: str, tagged: Mapping[int, Any]) -> Message:
    message: Message = {}
    for field in _fields(message_type):
        value = tagged.get(field.tag, ZEROS.get(field.kind, {}))
        if field.kind == "ONE":
            value = _named(field.type, value)
        elif field.kind == "MANY":
            value = [_named(field.type, each) for each in value]
        message[field.name] = value
    return message


def encode(message_type: str, message: Mapping[str, Any]) -> bytes:
    return bytes(msgpack.packb(_tagged(message_type, message)))


def decode(message_type: str, encoded: bytes) -> Message:
    return _named(message_type, msgpack.unpackb(encoded, strict_map_key=False) if encoded else {})
