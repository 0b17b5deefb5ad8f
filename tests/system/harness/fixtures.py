"""The pytest plugin. The package's docstring lists its fixtures."""

import os
import shutil
import subprocess
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from .api import Api, Sandbox
from .build import BIN, STOCK_TEMPLATES, build_image
from .cluster import Cluster
from .fleet import Fleet
from .network import isolate_network

_open_clusters: list[Cluster] = []


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.option.collectonly:
        return
    if not (BIN / "warren").exists():
        raise pytest.UsageError(f"{BIN} has no `warren`: run `make`, or set WARREN_BUILD")
    try:
        build_image()
        isolate_network()  # each of xdist's processes then makes another, inside this one
    except (OSError, subprocess.CalledProcessError) as error:
        raise pytest.UsageError(str(error)) from error


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        report.sections += [("logs", cluster.log_tails()) for cluster in _open_clusters]
    return report


@contextmanager
def _opened(cluster: Cluster) -> Iterator[Cluster]:
    _open_clusters.append(cluster)
    try:
        yield cluster
    finally:
        _open_clusters.remove(cluster)
        try:
            cluster.close()
        finally:
            # pytest keeps the folders of its last runs: good for logs, but not for memory images.
            for folder in ("workers", "blobs"):
                shutil.rmtree(cluster.data_dir / folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def _check_clusters() -> Iterator[None]:
    yield
    for cluster in _open_clusters:
        cluster.check()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with _opened(Cluster(tmp_path_factory.mktemp("shared"))) as shared:
        yield shared.start()


@pytest.fixture
def make_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Cluster]]:
    with ExitStack() as stack:

        def make(*flags: str, start: bool = True, **options: Any) -> Cluster:
            folder = tmp_path_factory.mktemp("cluster")
            private = stack.enter_context(_opened(Cluster(folder, *flags, **options)))
            return private.start() if start else private

        yield make


@pytest.fixture(scope="session")
def api(cluster: Cluster) -> Api:
    return cluster.api


@pytest.fixture(scope="module")
def interpreter(api: Api) -> str:
    """For each module, since other tests' boots may have pushed this one out of the cache."""
    name = "code-interpreter-v1"
    if name not in STOCK_TEMPLATES:
        pytest.skip("this host was not given the interpreter's image")
    api.boot(name)
    return name


@pytest.fixture
def make_sandbox(api: Api) -> Iterator[Callable[..., Sandbox]]:
    with ExitStack() as stack:
        yield lambda **body: stack.enter_context(api.create(**body))


@pytest.fixture
def sandbox(api: Api) -> Iterator[Sandbox]:
    with api.create() as created:
        yield created


@pytest.fixture(scope="module")
def shared_sandbox(api: Api) -> Iterator[Sandbox]:
    with api.create() as created:
        yield created


@pytest.fixture
def make_fleet(tmp_path: Path) -> Iterator[Callable[..., Fleet]]:
    """make_fleet(hosts=1, brokers=1, gateways=1): prepared, and not yet started."""
    if os.geteuid() != 0:
        pytest.skip("joining network namespaces with veth pairs needs root")
    with ExitStack() as cleanup:

        def make(**counts: int) -> Fleet:
            fleet = Fleet(tmp_path, **counts)
            cleanup.callback(fleet.close)
            fleet.prepare()
            return fleet

        yield make
