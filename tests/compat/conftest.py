"""Runs E2B's own, unmodified clients against the harness's cluster.

sdk        the Python SDK's sandbox class: a test that uses it runs with Sandbox and AsyncSandbox
create     create(**options): a sandbox of that class, killed after the test
shared     one sandbox of that class for a whole module
folder     a new, empty folder in `shared`
make       as `create`, but only with the synchronous class, for what does not depend on the client
plain      as `shared`, likewise
"""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from e2b import AsyncSandbox, Sandbox

from blocking import Blocking, background_loop

URL_VARIABLES = ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"]
LONG_ENOUGH_SECONDS = 3600


@pytest.fixture(scope="module", autouse=True)
def _point_clients_at_the_cluster(cluster):
    """A URL that is left unset would default to E2B's own service."""
    assert all(urlsplit(cluster.env[name]).hostname == "127.0.0.1" for name in URL_VARIABLES)
    assert cluster.env["E2B_DOMAIN"].startswith("localhost:")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("E2B_")]:
            patch.delenv(name)
        for name, value in cluster.env.items():
            if name.startswith("E2B_"):
                patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def loop():
    with background_loop() as running:
        yield running


@pytest.fixture(scope="module", params=["sync", "async"])
def sdk(request, loop):
    return Sandbox if request.param == "sync" else Blocking(AsyncSandbox, loop)


@contextmanager
def factory(sandbox_class):
    made = []

    def create(**options):
        made.append(sandbox_class.create(**options))
        return made[-1]

    try:
        yield create
    finally:
        for sandbox in made:
            sandbox.kill()


@pytest.fixture
def create(sdk):
    with factory(sdk) as create_one:
        yield create_one


@pytest.fixture
def make():
    with factory(Sandbox) as create_one:
        yield create_one


@pytest.fixture(scope="module")
def shared(sdk):
    with factory(sdk) as create_one:
        yield create_one(timeout=LONG_ENOUGH_SECONDS, envs={"A": "sandbox", "B": "sandbox"})


@pytest.fixture(scope="module")
def plain():
    with factory(Sandbox) as create_one:
        yield create_one(timeout=LONG_ENOUGH_SECONDS)


@pytest.fixture
def folder(shared):
    path = f"/home/user/{uuid.uuid4().hex}"
    shared.files.make_dir(path)
    return path
