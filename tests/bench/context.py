"""What every area is given."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, Cluster


class Bench:
    def __init__(self, quick: bool) -> None:
        self.quick = quick
        self.samples = 5 if quick else 40
        self.accelerator = "nothing"

    @contextmanager
    def cluster(
        self, *flags: str, pool: int, env: Mapping[str, str] | None = None
    ) -> Iterator[Cluster]:
        """A cluster whose pool has a fixed size, and is full."""
        with (
            tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder,
            Cluster(Path(folder), "--pool-max", str(pool), *flags, pool=pool, env=env) as cluster,
        ):
            self.accelerator = cluster.api.nodes()[0]["accelerator"]
            if pool > 0:
                cluster.wait_until_pools_are_full()
            yield cluster
