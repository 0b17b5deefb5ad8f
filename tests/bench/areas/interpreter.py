"""A first cell, against starting Python and importing pandas in a sandbox of the same template."""

from collections.abc import Iterator

from ..context import Bench
from ..results import Result, Timings

TEMPLATE = "code-interpreter-v1"
CODE = "import pandas; print(pandas.DataFrame({'a': [1, 2]}).a.sum())"


def measure(bench: Bench) -> Iterator[Result]:
    cells, baseline = Timings(), Timings()
    with bench.cluster(pool=0) as cluster:
        api = cluster.api
        api.create(template=TEMPLATE).delete()
        for _ in range(max(2, bench.samples // 8)):
            with api.create(template=TEMPLATE) as fresh, baseline.sample():
                assert fresh.exec(["python3", "-c", CODE]).stdout == b"3\n"
            with cells.sample():
                sandbox = api.create(template=TEMPLATE)
                outcome = api.post(f"{sandbox.path}/code", {"code": CODE}).expect(200)
            assert outcome["stdout"] == "3\n"
            sandbox.delete()
    yield Result(
        "create and a first cell of pandas", "ms", cells, "python -c", baseline, target=0.1
    )
