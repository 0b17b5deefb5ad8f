"""A cluster starts on what a released version stored. tests/formats says how that was recorded."""

import json
import shutil

import pytest

from formats import redis_dump
from harness import ROOT
from policy_tools import allowing, sending

RECORDINGS = sorted(path.parent for path in (ROOT / "tests/formats").glob("*/answers.json"))


def assert_kept(recorded, shown, place):
    """An answer may gain fields."""
    if isinstance(recorded, dict):
        for name, value in recorded.items():
            assert_kept(value, shown[name], f"{place}.{name}")
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(recorded, shown, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    else:
        assert shown == recorded, place


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_a_released_data_directory_opens_whole(make_cluster, internet, recording):
    site = internet.site("api.test")
    cluster = make_cluster(pool=0, env=internet.env, start=False)
    shutil.copytree(recording / "data", cluster.data_dir)
    cluster.data_dir.chmod(0o700)
    dump = (recording / "redis.jsonl").read_text()
    redis_dump.as_append_only_file(dump, cluster.data_dir / "redis")
    api = cluster.start().api

    for route, recorded in json.loads((recording / "answers.json").read_text()).items():
        assert_kept(recorded, api.get(route).expect(200), route)
    [job] = api.get("/v1/jobs").expect(200)["data"]
    assert api.get(f"/v1/jobs/{job['id']}/artifacts/note").body == b"kept"

    # Only an origin ever sees a secret's value.
    policy = allowing("api.test", network_credential_rules=[sending("api.test", secret="token")])
    with api.create(network_policy=policy) as sandbox:
        sandbox.sh("curl -sf --insecure https://api.test/")  # the recorded CA will expire
    assert site.requests[-1].headers["authorization"] == "a sealed value"
