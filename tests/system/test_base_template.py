"""The `base` template: its recipe, and what a sandbox finds in it."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, CACHE, wait_until

RECIPE = BUILD / "share/warren/templates/base"
IMAGE = CACHE / "templates/base"


@pytest.fixture
def warm_cache(tmp_path):
    """A cache that shares the real one's images, and lacks its link to the current one."""
    cache = tmp_path / "cache"
    shutil.copytree(CACHE / "recipes", cache / "recipes", symlinks=True)
    (cache / "images").symlink_to(CACHE / "images")
    return cache


@pytest.fixture
def stalled_build(tmp_path):
    """Starts a build whose installer only says that it has begun, and then waits."""
    installer = tmp_path / "mmdebstrap"
    installer.write_text(f"#!/bin/sh\ntouch {tmp_path}/begun\nexec sleep 300\n")
    installer.chmod(0o755)
    if os.geteuid() != 0:
        pytest.skip("inside the tests' user namespace, an ordinary user has no ids to build with")
    builds = []

    def start(cache, recipe=RECIPE):
        builds.append(
            subprocess.Popen(
                [recipe / "build", cache],
                env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"},
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return builds[-1]

    yield start
    for build in builds:
        if build.poll() is None:
            os.killpg(build.pid, signal.SIGKILL)
        build.communicate()


def test_a_cached_image_needs_no_network_and_prints_nothing(warm_cache):
    result = subprocess.run([RECIPE / "build", warm_cache], capture_output=True)

    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert (warm_cache / "templates/base/manifest.json").is_file()


def test_a_changed_recipe_builds_anew_and_an_interruption_leaves_nothing(
    warm_cache, stalled_build, tmp_path
):
    recipe = shutil.copytree(RECIPE, tmp_path / "recipe")
    with (recipe / "packages").open("a") as packages:
        packages.write("tree\n")
    recipes = os.listdir(warm_cache / "recipes")
    build = stalled_build(warm_cache, recipe)
    wait_until((tmp_path / "begun").exists)

    os.killpg(build.pid, signal.SIGTERM)

    assert build.wait() != 0
    assert not (warm_cache / "building-base").exists()
    assert os.listdir(warm_cache / "recipes") == recipes
    assert os.listdir(warm_cache / "templates") == []


def test_builds_take_turns(stalled_build, tmp_path):
    with (tmp_path / "building-base.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build = stalled_build(tmp_path)
        assert "waiting for another build" in build.stderr.readline()
        assert not (tmp_path / "begun").exists()
    wait_until((tmp_path / "begun").exists)


def test_the_manifest_describes_the_files():
    manifest = json.loads((IMAGE / "manifest.json").read_text())

    assert manifest["digest"] == f"sha256:{IMAGE.resolve().name}"
    assert {*manifest["files"], "manifest.json"} == set(os.listdir(IMAGE))
    for name in ["boot.cpio", "vmlinux"]:
        digest = hashlib.sha256((IMAGE / name).read_bytes()).hexdigest()
        assert manifest["files"][name] == f"sha256:{digest}"
    disk = (IMAGE / "disk.ext4").stat()
    assert disk.st_size == 10 << 30
    assert disk.st_blocks * 512 < 4 << 20


def test_it_has_the_promised_tools(shared_sandbox):
    tools = "bash python python3 pip node npm yarn git curl sudo jq less ip ping socat tput"
    missing = f"for tool in {tools}; do command -v $tool >/dev/null || echo $tool; done"
    assert shared_sandbox.sh(missing) == ""
    assert shared_sandbox.sh(". /etc/os-release; echo $VERSION_ID") == "13\n"
    assert shared_sandbox.sh("tput -T xterm-256color colors") == "256\n"


def test_a_login_shell_and_sudo_are_silent(shared_sandbox):
    result = shared_sandbox.exec(["bash", "-l", "-c", "id -un; sudo id -un"])
    assert (result.stdout, result.stderr) == (b"user\nroot\n", b"")


def test_it_has_nothing_of_the_host_that_built_it(shared_sandbox):
    script = "ls /etc/ssh /usr/local/share/ca-certificates; cat /etc/apt/apt.conf.d/*"
    # The agent makes warren.crt, for the egress gateway's CA.
    assert not re.search(r"ssh_host|(?<!^warren)\.crt|Proxy", shared_sandbox.sh(script), re.M)


def test_python_compiles_nothing_at_run_time(shared_sandbox):
    result = shared_sandbox.exec(["python3", "-v", "-c", "import json, subprocess"])
    assert result.exit_code == 0
    assert b".pyc matches" in result.stderr
    assert not re.search(rb"bytecode is stale|code object from .*\.py$", result.stderr, re.M)


@pytest.mark.slow
def test_pip_installs_for_the_default_user(sandbox):
    sandbox.sh(
        "mkdir -p w/hello-1.dist-info && cd w && echo 'print(42)' > hello.py && cd *.dist-info && "
        "printf 'Metadata-Version: 2.1\\nName: hello\\nVersion: 1\\n' > METADATA && "
        "printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' > WHEEL && "
        "touch RECORD && cd .. && python -m zipfile -c ../hello-1-py3-none-any.whl *"
    )
    result = sandbox.exec(["pip", "install", "--no-index", "hello-1-py3-none-any.whl"])

    assert (result.exit_code, result.stderr) == (0, b"")
    assert sandbox.sh("python -m hello") == "42\n"
