"""The cluster under test, and what is around it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import CACHE, Cluster, wait_until
from harness.internet import Internet, Site

from .client import PATIENCE_SECONDS
from .kills import Kills

ALLOWED_HOST, DENIED_HOST, WEBHOOK_HOST = "allowed.test", "denied.test", "hooks.test"
# Neither cache gives up what a pool holds, and a worker keeps 8 idle pools besides those in use.
BOOTS_KEPT = 12
TEMPLATE_CACHE_MIB = 1500
POOL_SIZE = 1

SETTINGS = {
    "metrics-listen": "127.0.0.1:0",
    "pool-max": POOL_SIZE,
    "boot-cache-size": BOOTS_KEPT,
    "template-cache-mib": TEMPLATE_CACHE_MIB,
    # So short that finished jobs are seen to go.
    "job-retention": "45s",
    # The sandboxes that are left when a run has failed are not worth saving.
    "suspend-timeout": "1s",
}
ALLOCATORS = {
    # By default, ASan holds on to 256 MiB of freed memory.
    "ASAN_OPTIONS": "quarantine_size_mb=16",
    # glibc counts each thread's cache of freed chunks as in use: up to 5 MiB in a worker.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
}


@dataclass(frozen=True)
class World:
    cluster: Cluster
    kills: Kills
    cache: Path
    sites: dict[str, Site]


def _lend_images(cache: Path) -> None:
    """Each template's boot would push another out of the user's own cache."""
    cache.mkdir()
    for name in ("images", "recipes", "templates"):
        (cache / name).symlink_to(CACHE / name)


def _boot_base(cluster: Cluster) -> None:
    """On a loaded machine, the first boot takes longer than the harness waits for a start."""
    try:
        cluster.launch()
        wait_until(
            lambda: not cluster.is_running or (cluster.data_dir / "env").exists(),
            "the first boot",
            PATIENCE_SECONDS,
        )
    finally:
        cluster.close()


@contextmanager
def open_world(folder: Path) -> Iterator[World]:
    """Afterwards, the folder holds the logs but none of the large files."""
    cache = folder / "cache"
    _lend_images(cache)
    flags = [f"--{name}={value}" for name, value in SETTINGS.items()]
    with Internet(folder) as internet:
        sites = {name: internet.site(name) for name in (ALLOWED_HOST, DENIED_HOST, WEBHOOK_HOST)}
        env = {**internet.env, **ALLOCATORS, "WARREN_CACHE": str(cache)}
        cluster = Cluster(folder, *flags, pool=POOL_SIZE, env=env)
        try:
            _boot_base(cluster)
            with cluster:
                yield World(cluster, Kills(cluster), cache, sites)
        finally:
            for large in (cache, cluster.data_dir / "workers", cluster.data_dir / "blobs"):
                shutil.rmtree(large, ignore_errors=True)
