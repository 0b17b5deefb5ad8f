"""A first cell, against starting Python and importing pandas in a sandbox of the same template."""

from collections.abc import Iterator

from harness import wait_until

from ..context import Bench
from ..results import Result, Timings

TEMPLATE = "code-interpreter-v1"
CODE = "import pandas; print(pandas.DataFrame({'a': [1, 2]}).a.sum())"


def measure(bench: Bench) -> Iterator[Result]:
    cells = {0: Timings(), 1: Timings()}
    baseline = Timings()
    with bench.cluster(pool=0) as cluster:
        api = cluster.api
        api.boot(TEMPLATE)
        for _ in range(max(2, bench.samples // 8)):
            with api.create(template=TEMPLATE) as fresh, baseline.sample():
                assert fresh.exec(["python3", "-c", CODE]).stdout == b"3\n"
        for pool, timings in cells.items():
            api.request("PUT", f"/v1/templates/{TEMPLATE}/pool", {"size": pool}).expect(200)
            for _ in baseline:
                if pool > 0:
                    wait_until(lambda: api.get("/v1/pools").json["data"][0]["ready"], "the pool")
                with timings.sample():
                    sandbox = api.create(template=TEMPLATE)
                    outcome = api.post(f"{sandbox.path}/code", {"code": CODE}).expect(200)
                assert outcome["stdout"] == "3\n"
                sandbox.delete()
    name = "create and a first cell of pandas"
    yield Result(name, "ms", cells[1], "python -c", baseline, target=0.1)
    yield Result("the same with an empty pool", "ms", cells[0], "python -c", baseline)
