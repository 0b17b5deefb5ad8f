"""Templates: a rebuild against a first build, and a create from a large one against `base`."""

import secrets
from collections.abc import Iterator

from harness import Api

from ..client import Client
from ..context import Bench
from ..results import Result, Timings

BUILDS = 3


def measure(bench: Bench) -> Iterator[Result]:
    with bench.cluster(pool=0) as cluster:
        yield rebuilds(bench, cluster.api)
        yield large_creates(bench, cluster.api)


def build(api: Api, name: str, dockerfile: str) -> None:
    queued = api.post("/v1/builds", {"name": name, "dockerfile": dockerfile}).expect(202)
    with api.events(f"/v1/builds/{queued['id']}/logs") as events:
        ended = events.until("end")[-1].data
    assert ended["state"] == "succeeded", ended


def rebuilds(bench: Bench, api: Api) -> Result:
    """A small change to `base` is the quickest first build, and so the hardest to beat."""
    first, again = Timings(), Timings()
    for _ in range(1 if bench.quick else BUILDS):
        dockerfile = (
            f"FROM template://base\nWORKDIR /app\nRUN echo {secrets.token_hex(8)} > version"
        )
        with first.sample():
            build(api, "small", dockerfile)
        with again.sample():
            build(api, "small", dockerfile)
    return Result("rebuild with nothing changed", "ms", again, "first build", first, target=0.05)


def large_creates(bench: Bench, api: Api) -> Result:
    size_mib = 32 if bench.quick else 2048
    fill = f"yes | dd of=/large bs=1M count={size_mib} iflag=fullblock status=progress"
    build(api, "large", f"FROM template://base\nRUN {fill}")
    creates = {"large": Timings(), "base": Timings()}
    with Client(api) as client:
        for _ in range(bench.samples):
            for template, timings in creates.items():
                with timings.sample():
                    sandbox = client.create(template=template)
                client.delete(sandbox)
    name = f"create from a template of {size_mib} MiB, with an empty pool"
    return Result(name, "ms", creates["large"], "base", creates["base"], target=1.2)
