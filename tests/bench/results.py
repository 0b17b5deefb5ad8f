"""One line of the benchmark, and how it is shown."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


class Timings(list[float]):
    """Samples in milliseconds."""

    @contextmanager
    def sample(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.append((time.perf_counter() - start) * 1000)


@dataclass(frozen=True)
class Result:
    """The ratio is our median over the baseline's, and the target is the worst ratio allowed."""

    name: str
    unit: str
    ours: Sequence[float]
    baseline_name: str = ""
    baseline: Sequence[float] = ()
    target: float | None = None
    higher_is_better: bool = False

    def _median(self, samples: Sequence[float]) -> float | None:
        return statistics.median(samples) if samples else None

    def _p95(self, samples: Sequence[float]) -> float | None:
        """The value that 95% of the samples are at least as good as."""
        best_first = sorted(samples, reverse=self.higher_is_better)
        return best_first[math.ceil(0.95 * len(samples)) - 1] if len(samples) > 1 else None

    def as_json(self) -> dict[str, Any]:
        ours, baseline = statistics.median(self.ours), self._median(self.baseline)
        ratio = ours / baseline if baseline else None
        met = None
        if ratio is not None and self.target is not None:
            met = ratio >= self.target if self.higher_is_better else ratio <= self.target
        return {
            "name": self.name,
            "ours": ours,
            "baseline": baseline,
            "unit": self.unit,
            "ratio": ratio,
            "target": self.target,
            "met": met,
            "higher_is_better": self.higher_is_better,
            "ours_p95": self._p95(self.ours),
            "baseline_p95": self._p95(self.baseline),
            "baseline_name": self.baseline_name or None,
            "samples": len(self.ours),
        }


def _cells(result: Result) -> list[str]:
    line = result.as_json()

    def number(key: str) -> str:
        return "" if line[key] is None else f"{line[key]:.2f}"

    bound = ">=" if result.higher_is_better else "<="
    return [
        *(result.name, result.unit, number("ours"), number("ours_p95")),
        *(result.baseline_name, number("baseline"), number("baseline_p95"), number("ratio")),
        "" if result.target is None else f"{bound} {result.target:.2f}",
        {None: "", True: "yes", False: "NO"}[line["met"]],
    ]


def table(results: Sequence[Result]) -> str:
    heading = ["what", "unit", "p50", "p95", "baseline", "p50", "p95", "ratio", "target", "met"]
    alignments = "<<>><>>>><"
    rows = [heading, *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(map("{:{}{}}".format, row, alignments, widths)).rstrip() for row in rows
    )
