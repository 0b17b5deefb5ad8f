"""The page's rows, the code's values, and the ways to tie a trial to a row.

    @edge("A sandbox's `name`", "LABEL_MAX", 400)
    def name(rig, size): ...         # returns the answer, having checked a success to be whole

    @counted(row, source, status)    # (rig, index): makes one more; returns the answer
    @tried(row, source)              # (rig, limit): anything else
    elsewhere(row, source, test)     # another file's test tries it, perhaps at a lower setting
    untried(row, source, why)

A source is `NAME` in schemas/sizes.h, `PATH:NAME`, or SETTING for the row's own flag. Trials get
the page's value, in bytes or milliseconds where it has a unit.
"""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import ROOT

KIB, MIB = 1 << 10, 1 << 20
SECOND, DAY = 1000, 86_400_000
UNITS = {"": 1, "%": 1, "bytes": 1, "KiB": KIB, "MiB": MIB, "GiB": 1 << 30}
UNITS |= {"s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "day": DAY, "days": DAY}
UNITS_OF_NAMES = {"kib": KIB, "mib": MIB, "seconds": SECOND, "s": SECOND, "days": DAY}
SETTING = "the row's setting"


@dataclass(frozen=True)
class Row:
    name: str
    value: int  # 0 for none
    setting: str


@dataclass(frozen=True)
class Entry:
    source: str | None
    trial: Callable | None = None
    slow: bool = False
    test: str = ""
    why_untried: str = ""


ENTRIES: dict[str, Entry] = {}


def quantity(text):
    number, unit = re.fullmatch(r"([\d,]+) ?(\S*)", text.replace("none", "0")).groups()
    return int(number.replace(",", "")) * UNITS[unit]


def rows():
    table = (ROOT / "docs/limits.md").read_text().partition("\n## ")[0]
    lines = [line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")][2:]
    cells = [[cell.strip() for cell in line] for line in lines]
    return [Row(name, quantity(value), flag.strip("`")) for name, value, _, flag in cells if value]


def unit_of(name):
    words = name.lower().split("_")
    return next((UNITS_OF_NAMES[word] for word in words if word in UNITS_OF_NAMES), 1)


def constant(path, name):
    """The value of an enumerator, a macro or a Python constant, whose terms may be others."""
    shared = ("schemas/sizes.h", "common/blob/object.h")
    text = "\n".join((ROOT / each).read_text() for each in (path, *shared))
    found = re.search(rf"^(?:\s*{name} =|#define {name}) ([^,/\n]+)", text, re.M)
    assert found, f"{path} has no {name}"
    product = 1
    terms, _, shift = re.sub(r'\(\w+_t\)|[()"]', "", found[1]).partition("<<")
    for term in terms.split("*"):
        term = term.strip()
        product *= int(term) if term[0].isdigit() else constant(path, term)
    return product << int(shift or 0)


def default_of(flag):
    name = flag.removeprefix("--").replace("-", "_")
    text = "".join(path.read_text() for path in (ROOT / "schemas/settings").glob("*.def"))
    number, unit = re.search(rf'\({name}, [^,]+, "?(\d+)(\w*)', text).groups()
    return int(number) * ({"d": DAY, "m": UNITS["min"]}.get(unit) or UNITS[unit]) * unit_of(name)


def value_in_code(row):
    source = ENTRIES[row.name].source
    if source is None:
        return 0
    if source is SETTING:
        return default_of(row.setting)
    path, _, name = source.rpartition(":")
    return constant(path or "schemas/sizes.h", name) * unit_of(name)


def enter(row, entry):
    assert row not in ENTRIES, row
    ENTRIES[row] = entry


def elsewhere(row, source, test):
    enter(row, Entry(source, test=test))


def untried(row, source, why):
    enter(row, Entry(source, why_untried=why))


def tried(row, source, slow=False):
    def add(trial):
        enter(row, Entry(source, trial, slow))
        return trial

    return add


def names_limit(text, limit):
    forms = {limit // unit for unit in UNITS.values() if limit % unit == 0}
    return any(int(number) in forms for number in re.findall(r"\d+", text))


def assert_refusal(answer, status, limit):
    assert answer.status == status, answer.body[:500]
    assert names_limit(answer.body.decode(), limit), answer.body


def assert_success(answer):
    assert answer.status < 300, answer.body[:500]


def edge(row, source, status, slow=False, far=10, step=1):
    """Far above, a wider limit may be met first: the body's, say, before that of a field in it."""

    def add(attempt):
        def trial(rig, limit):
            with rig.refusing():
                assert_refusal(attempt(rig, limit + step), status, limit)
                huge = attempt(rig, limit * far)
                assert huge.status in (status, 400, 413), huge.body[:500]
                assert re.search(rb'"message":"[^"]*\d', huge.body), huge.body
            assert_success(attempt(rig, limit))

        tried(row, source, slow)(trial)
        return attempt

    return add


def counted(row, source, status, slow=True, already=0):
    def add(make):
        def trial(rig, limit):
            assert_success(make(rig, already))
            with ThreadPoolExecutor(8) as pool:
                for answer in pool.map(lambda index: make(rig, index), range(already + 1, limit)):
                    assert_success(answer)
            with rig.refusing():
                for index in range(limit, limit + 20):
                    assert_refusal(make(rig, index), status, limit)

        tried(row, source, slow)(trial)
        return make

    return add


def split(total, piece):
    """Sizes of up to `piece` that add up to `total`."""
    return [min(piece, total - start) for start in range(0, total, piece)]
