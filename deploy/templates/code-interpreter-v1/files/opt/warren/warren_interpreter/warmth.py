"""Work that is done before any client waits for it. It leaves no name and no history behind."""

import json
import shlex
from pathlib import Path

from .context import Cell, Context, Event

# The agent runs this script in a VM that waits in a pool.
REHEARSAL_PATH = Path("/dev/shm/warren-rehearsal")

# Before the template's snapshot, so that all its sandboxes share the memory.
FIRST_USES = """
import io, gc, matplotlib.pyplot, pandas
frame = pandas.read_csv(io.StringIO("a,b\\n1,2\\n1,4"))
display(frame.groupby("a").sum(), frame.describe())
frame.plot()
matplotlib.pyplot.show()
gc.collect()
gc.freeze()  # or each collection would copy the pages that sandboxes share
"""

# A restored guest copies each page on first write, and an emulator translates code on first use.
REHEARSAL = """
import pandas, random, numpy.random, ssl
random.seed(), numpy.random.seed(), ssl.RAND_add(b"0", 0)
frame = pandas.DataFrame({"a": [1, 2], "b": [0.5, 1.5]})
print(frame.a.sum(), frame.b.mean())
display(frame)
"""

FORGET = """
shell = get_ipython()
del shell.history_manager.input_hist_parsed[1:], shell.history_manager.input_hist_raw[1:]
shell.execution_count = 0
"""


def without_trace(code: str) -> str:
    return f"exec({code + FORGET!r}, {{}})"


async def warm_up(python: Context, port: int) -> None:
    async def check(event: Event) -> None:
        if event["type"] == "error":
            raise RuntimeError(f"the kernel cannot warm up: {event}")

    await python.run(Cell(without_trace(FIRST_USES), {}, check))
    body = json.dumps({"code": without_trace(REHEARSAL)})
    curl = ["curl", "-s", "-H", "Warren-Has-Access: true", "-d", body, f"127.0.0.1:{port}/execute"]
    REHEARSAL_PATH.write_text(f"exec {shlex.join(curl)}\n")
