"""A sandbox travels through S3 to a host that has none of what it is based on."""

import hashlib
import json
import shutil

import pytest

from harness import CACHE
from harness.fleet import HUB
from sleepers import count, fork, start_counter, succeed, wait_until_durable


def make_another_base(cache):
    """Like a second build of `base`, which would need the network: the same recipe, other bytes."""
    ours = CACHE / "templates/base"
    digits = hashlib.sha256(b"another build").hexdigest()
    image = cache / "images" / digits
    image.mkdir(parents=True)
    for file in ours.iterdir():
        if file.name in ("root.erofs", "system.erofs"):
            shutil.copyfile(file, image / file.name)
            with (image / file.name).open("ab") as copy:
                copy.write(b"x" * 4096)
        elif file.name != "manifest.json":
            (image / file.name).symlink_to(file.resolve())
    manifest = json.loads((ours / "manifest.json").read_text())
    (image / "manifest.json").write_text(json.dumps({**manifest, "digest": f"sha256:{digits}"}))
    (cache / "templates").mkdir()
    (cache / "templates/base").symlink_to(image)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_counter_is_woken_on_another_host_and_forked(make_fleet, s3, tmp_path):
    fleet = make_fleet(hosts=2)
    fleet.env.update(s3.settings("travel", HUB))
    make_another_base(tmp_path / "cache")
    fleet.commands["host-2"].append(f"--cache={tmp_path / 'cache'}")
    fleet.start_all()
    assert fleet.cli("node", "cordon", "host-2").returncode == 0
    sandbox = fleet.api.create()
    assert sandbox.info()["node"] == "host-1"
    start_counter(sandbox)
    assert [count(sandbox), count(sandbox)] == [1, 2]

    succeed(sandbox, ":suspend")
    assert not fleet.vmms()
    wait_until_durable(sandbox)
    assert fleet.cli("node", "cordon", "host-1").returncode == 0
    fleet.kill("host-1")
    shutil.rmtree(fleet.state_dir("host-1"))
    assert fleet.cli("node", "uncordon", "host-2").returncode == 0

    succeed(sandbox, ":wake")
    assert sandbox.info()["node"] == "host-2"
    assert count(sandbox) == 3
    family = [*fork(sandbox, 3), sandbox]
    assert len(fleet.vmms("host-2")) == len(family)
    for rounds, member in enumerate(family, start=1):
        assert [count(member) for _ in range(rounds)] == list(range(4, 4 + rounds))
        member.delete()
    shutil.rmtree(tmp_path / "cache")
