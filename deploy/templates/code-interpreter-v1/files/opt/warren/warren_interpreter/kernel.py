"""Runs ipykernel, with what a sandbox needs of it: each cell's variables, fresh randomness in each
sandbox, and tables and JSON as results."""

import json
import os
import random
import sys
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from IPython.core.formatters import BaseFormatter
from jupyter_client.jsonutil import json_default

TABLE_MEDIA_TYPE = "application/vnd.warren.table+json"
TABLE_CELLS_MAX = 100_000
JSON_BYTES_MAX = 1 << 20


def reseed() -> None:
    """Every sandbox of a template, and every child of a fork, begins with the same memory."""
    random.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "ssl" in sys.modules:
        sys.modules["ssl"].RAND_add(os.urandom(32), 32)


class Surroundings:
    """Follows the metadata that python.py sends with each cell."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._sandbox_id = ""
        self._sandbox_env: dict[str, str] = {}
        self._shadowed: dict[str, str | None] = {}

    def enter(self, *_: object) -> None:
        metadata = self._kernel.get_parent()["metadata"]
        if metadata["sandbox_id"] != self._sandbox_id:
            reseed()
            # What a cell has set for itself is left alone in a fork's child.
            os.environ.update(metadata["sandbox_env"].items() - self._sandbox_env.items())
            self._sandbox_id = metadata["sandbox_id"]
            self._sandbox_env = metadata["sandbox_env"]
        for name, value in metadata["cell_env"].items():
            self._shadowed.setdefault(name, os.environ.get(name))
            os.environ[name] = value

    def leave(self, *_: object) -> None:
        while self._shadowed:
            name, value = self._shadowed.popitem()
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def columns_of(frame: Any) -> dict[str, list[Any]] | None:
    if frame.size > TABLE_CELLS_MAX:
        return None
    table = json.loads(frame.to_json(orient="split", date_format="iso", default_handler=str))
    return {
        str(name): [row[position] for row in table["data"]]
        for position, name in enumerate(frame.columns)
    }


def plain_json(value: object) -> object:
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return None
    return json.loads(text) if len(text) <= JSON_BYTES_MAX else None


def add_formatters(display: Any) -> None:
    tables = BaseFormatter(
        parent=display, format_type=TABLE_MEDIA_TYPE, print_method="_repr_table_"
    )
    tables._return_type = dict
    tables.for_type_by_name("pandas.core.frame", "DataFrame", columns_of)
    display.formatters[TABLE_MEDIA_TYPE] = tables
    for kind in (dict, list):
        display.formatters["application/json"].for_type(kind, plain_json)


def pack(message: object) -> bytes:
    """Jupyter's own loses a message that holds half of a surrogate pair, even an error."""
    return json.dumps(message, default=json_default, ensure_ascii=False).encode(errors="replace")


def main() -> None:
    app = IPKernelApp.instance()
    app.initialize(
        [*sys.argv[1:], "--HistoryManager.enabled=False", "--InteractiveShell.colors=NoColor"]
    )
    app.iopub_socket.sndhwm = 0
    app.session.pack = pack
    surroundings = Surroundings(app.kernel)
    app.shell.events.register("pre_run_cell", surroundings.enter)
    app.shell.events.register("post_run_cell", surroundings.leave)
    add_formatters(app.shell.display_formatter)
    app.start()


if __name__ == "__main__":
    main()
