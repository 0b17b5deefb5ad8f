"""What a new user does first, and the mistakes that they make: each gets a way on."""

import json
import os
import signal

import pytest

from cli_tools import fail, started, succeed
from harness import Cluster, process_is_alive, wait_until
from policy_tools import allowing, set_policy

FETCH = ("curl", "-sf", "-m", "60")


@pytest.fixture(scope="module")
def cluster(internet, tmp_path_factory):
    internet.site("index.test", "files.test")
    with Cluster(tmp_path_factory.mktemp("first-use"), env=internet.env) as private:
        yield private


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.api


def test_a_refused_host_is_named_with_a_command_that_allows_it(cluster, make_sandbox):
    box = make_sandbox(network_policy=allowing("index.test")).id
    said = fail(cluster, "exec", box, *FETCH, "http://files.test", status=6)
    assert said.splitlines() == [
        "warren: refused: no rule of the sandbox's network policy allows files.test",
        f"warren: to allow that: warren policy add {box} --allow files.test",
    ]
    assert fail(cluster, "exec", box, "false", status=1) == ""  # not an earlier command's refusal

    succeed(cluster, *said.split("that: warren ")[1].split())
    both = succeed(cluster, "exec", box, *FETCH, "http://index.test", "http://files.test")
    assert both == "hello from index.testhello from files.test"


def test_no_rule_is_offered_that_would_not_help_or_is_no_name(cluster):
    script = "getent hosts files.test; getent hosts index.test; exit 3"
    said = fail(cluster, "run", "--deny", "index.test", "sh", "-c", script, status=3)
    assert said.count("warren: refused: ") == 2
    assert said.endswith("warren: to allow that, add --allow files.test\n")

    query = r"\0\1\1\0\0\1\0\0\0\0\0\0\5$(id)\4test\0\0\1\0\1"
    script = f"exec 3<>/dev/udp/192.0.0.1/53; printf '{query}' >&3; head -c1 <&3 >/dev/null; exit 3"
    assert "--allow" not in fail(cluster, "run", "bash", "-c", script, status=3)
    assert fail(cluster, "run", "--json", "getent", "hosts", "files.test", status=2) == ""


@pytest.mark.slow
def test_a_refusal_is_found_at_the_end_of_a_full_log(cluster):
    lookups = "import socket; [socket.gethostbyname('index.test') for _ in range(2100)]"
    script = f'python3 -c "{lookups}" && getent hosts files.test'
    said = fail(cluster, "run", "--allow", "index.test", "sh", "-c", script, status=2, timeout=240)
    assert said.endswith("add --allow files.test\n")


def test_adding_to_a_policy_loses_nothing(cluster, api, sandbox):
    def policy():
        return json.loads(succeed(cluster, "policy", "show", sandbox.id))

    succeed(cluster, "policy", "add", sandbox.id, "--allow", "index.test")
    assert policy()["egress"]["allow"] == ["index.test"]

    set_policy(sandbox, allowing("GET index.test/simple", limits={"connections": 7}))
    expected = policy()
    expected["egress"]["deny"].append("files.test")
    succeed(cluster, "policy", "add", sandbox.id, "--deny", "files.test")
    assert policy() == expected

    proxy = {"address": "index.test:1080", "username": "me", "password": "hidden"}
    set_policy(sandbox, allowing("index.test", upstream_proxy=proxy))
    assert "`warren policy set`" in fail(cluster, "policy", "add", sandbox.id, "--allow", "a.test")

    made = api.post("/sandboxes", {"templateID": "base"}, headers={"X-API-Key": api.key})
    of_e2b = made.expect(201)["sandboxID"][:8]
    open_to_all = succeed(cluster, "ls", "-q").split()[0]
    assert of_e2b in open_to_all
    assert "`warren policy set`" in fail(cluster, "policy", "add", open_to_all, "--deny", "a.test")
    succeed(cluster, "rm", open_to_all)


def test_forks_take_names(cluster, api, sandbox):
    copies = succeed(cluster, "fork", "--count", "2", "--name", "try", sandbox.id).split()
    copies += succeed(cluster, "fork", "--name", "only", sandbox.id).split()
    names = [api.get(f"/v1/sandboxes/{each}").expect(200)["name"] for each in copies]
    assert names == ["try-1", "try-2", "only"]
    assert "`try-1` is taken" in fail(cluster, "fork", "-n", "1", "--name", "try", sandbox.id)
    succeed(cluster, "rm", *names)

    for body in ({"names": ["a"], "count": 2}, {"names": ["a"] * 101}, {"names": ["a" * 257]}):
        refusal = api.post(f"{sandbox.path}:fork", body).expect(400)
        assert refusal["details"] == [{"key": "field", "value": "names"}]


def test_a_missing_program_gets_its_likely_cause(cluster, shared_sandbox, tmp_path):
    def said(*command):
        return fail(cluster, "exec", shared_sandbox.id, *command, status=127, cwd=tmp_path)

    (tmp_path / "script.py").touch()
    assert "`warren cp`" in said("./script.py")
    assert "sh -c" in said("ls | wc")
    assert "sh -c" in said("cd", "app")
    assert "sh -c" in said("A=1", "env")
    assert "--image" in said("python:3.13", "true")
    assert said("pyton") == "warren: the program `pyton` was not found\n"
    assert json.loads(said("--json", "ls | wc"))["error"]["code"] == "not_found"


def test_slips_are_explained_in_the_command_lines_own_words(cluster, shared_sandbox):
    box = shared_sandbox.id
    assert "--name names the sandbox" in fail(cluster, "create", "box")
    assert "choose one of show, add, set" in fail(cluster, "policy", box)
    assert "--memory: `2` is 2 MiB, and it must be from 256m to 64g" in fail(
        cluster, "create", "-m", "2"
    )
    assert "--disk: `200g` is" in fail(cluster, "create", "--disk", "200g")
    assert "`5` is 5 MiB" in fail(cluster, "create", "--disk", "5", "--template", "none")
    assert "in the sandbox\n" in fail(cluster, "cp", f"{box}:nothing", ".")
    assert "wildcards are not expanded" in fail(cluster, "cp", f"{box}:*.xml", ".")
    assert "`warren job logs`" in fail(cluster, "job", "submit", "--wait", "false", status=1)


@pytest.fixture
def unstarted(tmp_path):
    """For a `warren up` that the test itself runs, with the usual data directory."""
    cluster = Cluster(tmp_path, env={"HOME": str(tmp_path)})
    cluster.env = {}
    cluster.data_dir = tmp_path / ".local/share/warren"
    yield cluster
    assert cluster.cli("down").returncode == 0
    assert not cluster.vmms()


@pytest.mark.slow
def test_up_detaches_and_down_stops_it(unstarted):
    assert "No `warren up` is using" in succeed(unstarted, "down")
    banner = unstarted.cli("up", "--detach")
    assert banner.returncode == 0 and b"Stop:      warren down" in banner.stdout
    succeed(unstarted, "create", "--name", "box")
    succeed(unstarted, "exec", "box", "touch", "/dev/shm/kept")
    assert "`warren down` stops it" in fail(unstarted, "up", "-d", status=1)

    gateway = unstarted.pid("gateway")
    assert json.loads(succeed(unstarted, "down", "--json")) == {"was_running": True}
    assert not process_is_alive(gateway) and not unstarted.vmms()

    assert unstarted.cli("up", "-d").returncode == 0
    succeed(unstarted, "exec", "box", "test", "-f", "/dev/shm/kept")
    assert b"suspending sandboxes: 1" in unstarted.cli("down").stderr


def test_a_detached_start_fails_as_another_does(unstarted):
    assert "--listen" in fail(unstarted, "up", "-d", "--listen", "nonsense", status=2)


def test_clients_are_told_of_a_start_under_way_and_it_can_be_interrupted(unstarted, tmp_path):
    """A Redis that never answers holds the start up."""
    stuck = tmp_path / "bin/redis-server"
    stuck.parent.mkdir()
    stuck.write_text("#!/bin/sh\nexec sleep 300\n")
    stuck.chmod(0o755)
    env = {**unstarted.client_env, "PATH": f"{stuck.parent}:{os.environ['PATH']}"}
    with started(unstarted, "up", "--detach", env=env) as starting:
        wait_until((unstarted.data_dir / "run/redis.pid").exists, "the start to begin")
        assert "is not serving yet" in fail(unstarted, "ls")
        starting.send_signal(signal.SIGINT)
        assert starting.wait() == 1
    assert "no server found" in fail(unstarted, "ls")
