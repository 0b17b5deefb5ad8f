"""The inputs that the repository keeps: a file for each target, and in it a line for each input.

A line has the escapes of a Python bytes literal, and a backslash at its end continues it. Empty
lines and those that begin with # are skipped.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).parent


def seeds_of(target: str) -> Path:
    """Chosen inputs: well-formed ones, and each that once showed a fault."""
    return FOLDER / "seeds" / f"{target}.txt"


def corpus_of(target: str) -> Path:
    """What fuzzing found beyond the seeds. `--keep` rewrites it."""
    return FOLDER / "corpus" / f"{target}.txt"


def read(path: Path) -> list[bytes]:
    text = path.read_bytes() if path.exists() else b""
    lines = re.findall(rb"^(?!#)(?:\\.|[^\\\n])+", text, re.MULTILINE | re.DOTALL)
    return [line.decode("unicode_escape").encode("latin-1") for line in lines]


def line_of(data: bytes) -> bytes:
    line = data.decode("latin-1").encode("unicode_escape")
    return re.sub(rb"^#| $", lambda found: b"\\x%02x" % found[0][0], line) + b"\n"


def unpack(inputs: Iterable[bytes], folder: Path) -> Path:
    """Writes a file for each, under the name that libFuzzer would give it."""
    folder.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)
    return folder
