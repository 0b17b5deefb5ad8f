"""What a network policy and a secret add to a create from the pool."""

from collections.abc import Iterator

from ..client import Client
from ..context import Bench
from ..results import Result, Timings

BINDING = {"header_name": "authorization", "prefix": "Bearer ", "secret": "key"}
POLICY = {
    "egress": {"allow": ["api.example.test", "pypi.example.test", "*.files.example.test"]},
    "network_credential_rules": [
        {"destination": "api.example.test/v1", "credential_header_bindings": [BINDING]}
    ],
}


def measure(bench: Bench) -> Iterator[Result]:
    with bench.cluster(pool=4) as cluster, Client(cluster.api) as client:
        client.call("PUT", "/v1/secrets/key", {"value": "k" * 64, "hosts": ["api.example.test"]})
        plain, with_policy = Timings(), Timings()
        for _ in range(bench.samples):
            for timings, policy in ((plain, None), (with_policy, POLICY)):
                cluster.wait_until_pools_are_full()
                with timings.sample():
                    sandbox = client.create(network_policy=policy)
                assert client.call("GET", sandbox)["from_pool"]
                client.delete(sandbox)
    name = "create with a policy and a secret"
    yield Result(name, "ms", with_policy, "a plain create", plain, target=1.2)
