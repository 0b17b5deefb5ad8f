"""As much of DNS as the tests need, at both ends."""

import socket
import struct
from typing import NamedTuple

A, TXT, AAAA, HTTPS = 1, 16, 28, 65
NXDOMAIN = 3
HEADER = struct.Struct("!6H")
RECORD = struct.Struct("!HHHIH")  # a pointer to the question's name, type, class, TTL, size


class Answer(NamedTuple):
    code: int
    records: list[bytes]

    @property
    def addresses(self) -> list[str]:
        return [socket.inet_ntoa(record) for record in self.records]


def query(name: str, kind: int = A) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return HEADER.pack(7, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def question_of(message: bytes) -> tuple[str, int, int]:
    """The name, the type, and where the question ends."""
    labels, at = [], HEADER.size
    while size := message[at]:
        labels.append(message[at + 1 : at + 1 + size].decode("latin-1"))
        at += 1 + size
    return ".".join(labels), int.from_bytes(message[at + 1 : at + 3]), at + 5


def reply(asked: bytes, answer: Answer) -> bytes:
    _, kind, end = question_of(asked)
    header = HEADER.pack(
        HEADER.unpack_from(asked)[0], 0x8180 | answer.code, 1, len(answer.records), 0, 0
    )
    records = (RECORD.pack(0xC00C, kind, 1, 0, len(data)) + data for data in answer.records)
    return header + asked[HEADER.size : end] + b"".join(records)


def answer_of(message: bytes) -> Answer:
    _, flags, _, count, _, _ = HEADER.unpack_from(message)
    records, at = [], question_of(message)[2]
    for _ in range(count):
        start = at + RECORD.size
        at = start + RECORD.unpack_from(message, at)[-1]
        records.append(message[start:at])
    return Answer(flags & 0xF, records)
