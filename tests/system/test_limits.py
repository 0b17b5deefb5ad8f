"""Every row of docs/limits.md has the code's value, and is tried on both sides of it."""

import re
from contextlib import ExitStack

import pytest

from harness import ROOT
from limit_trials.rig import TRIAL_MIB_MAX, Rig
from limit_trials.table import ENTRIES, rows, value_in_code

ROWS = rows()


def test_each_row_has_one_entry():
    assert sorted(row.name for row in ROWS) == sorted(ENTRIES)


def test_each_value_is_the_codes():
    assert {row.name: row.value for row in ROWS} == {row.name: value_in_code(row) for row in ROWS}


def test_the_tests_that_stand_in_exist():
    for entry in ENTRIES.values():
        if entry.test:
            path, name = entry.test.split("::")
            assert re.search(rf"\b{name}\(", (ROOT / "tests" / path).read_text()), entry.test


def cases():
    for row in ROWS:
        entry = ENTRIES.get(row.name)
        if entry is None or entry.test:
            continue
        marks = [pytest.mark.slow, pytest.mark.timeout(900)] if entry.slow else []
        if entry.why_untried:
            marks = [pytest.mark.slow, pytest.mark.skip(f"{row.name}: {entry.why_untried}")]
        yield pytest.param(row, id=re.sub(r"\W+", "_", row.name).strip("_"), marks=marks)


@pytest.mark.parametrize("row", list(cases()))
def test_both_sides(request, row):
    with ExitStack() as cleanup:
        rig = Rig(request, cleanup)
        with rig.memory_cap(TRIAL_MIB_MAX):
            ENTRIES[row.name].trial(rig, row.value)
