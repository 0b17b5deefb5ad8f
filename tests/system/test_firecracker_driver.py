"""The Firecracker driver against a mock, which needs neither KVM nor Firecracker.

test_firecracker.py and `make test-kvm` run the real one.
"""

import json
import os
import re
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import BUILD, wait_until
from harness.host import process_is_alive

MIB = 1 << 20
PAGE = 4096
MEMORY = 8 * MIB

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can use Firecracker's jailer")


class Mock:
    def __init__(self, folder):
        self.programs, self.state = folder / "bin", folder / "state"
        self.files, self.vm = self.state / "files", self.state / "vms/vm_probe"
        self.programs.mkdir()
        self.files.mkdir(parents=True)
        source = Path(__file__).with_name("mock_firecracker.py").read_text()
        for name in ("firecracker", "jailer"):
            (self.programs / name).write_text(f"#!{sys.executable} -IS\n{source}")
            (self.programs / name).chmod(0o755)
        for name in ("kernel", "initramfs", "root", "system", "disk", "state", "memory"):
            (self.files / name).write_bytes(name.encode())
            (self.files / name).chmod(0o400)
        self.plan()

    def plan(self, **plan):
        (self.programs / "plan.json").write_text(json.dumps(plan))

    def try_steps(self, steps, *flags):
        places = ["--state-dir", self.state, "--cache", self.state, "--firecracker", self.programs]
        command = [BUILD / "system/firecracker-probe", *places, *flags]
        return subprocess.run(command, input=steps, capture_output=True, text=True, timeout=60)

    def run(self, steps, *flags):
        """Gives each outcome by the name of its step."""
        result = self.try_steps(steps, *flags)
        assert result.returncode == 0, result.stderr
        return dict(line.split(": ", 1) for line in result.stdout.splitlines())

    def succeed(self, steps, *flags):
        outcomes = self.run(steps, *flags)
        assert all(outcomes[step] == "ok" for step in steps.split() if step != "kill"), outcomes
        return outcomes

    def requests(self):
        """Those since the last call."""
        log = self.programs / "requests.jsonl"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]

    def started(self):
        return json.loads((self.programs / "started.json").read_text())

    def jail(self):
        """As the VMM sees it."""
        return Path(f"/proc/{self.started()['pid']}/cwd")

    def assert_nothing_is_left(self):
        assert not self.vm.exists()
        assert not process_is_alive(self.started()["pid"])


@pytest.fixture
def mock(tmp_path):
    mock = Mock(tmp_path)
    yield mock
    if mock.vm.exists():
        teardown = [BUILD / "bin/warren-worker", "--teardown", "--state-dir", mock.state]
        subprocess.run(teardown, check=True)
        mock.assert_nothing_is_left()


def write_overlay(mock, pages):
    with (mock.files / "overlay").open("wb") as overlay:
        for number, content in pages.items():
            overlay.seek(number * PAGE)
            overlay.write(content)
        overlay.seek(MEMORY)
        overlay.write(sum(1 << page for page in pages).to_bytes(MEMORY // PAGE // 8, "little"))


# ---- Firecracker's own description of its API ----


def closed(schema):
    """Firecracker refuses a field that it does not know, though its description does not say so."""
    if isinstance(schema, dict):
        schema = {name: closed(value) for name, value in schema.items()}
        if "properties" in schema:
            schema["additionalProperties"] = False
    return schema


def check_request(spec, request):
    """Returns the operation's id."""
    for template, operations in spec["paths"].items():
        match = re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>\\w+)", template), request["path"])
        if match and request["method"].lower() in operations:
            operation = operations[request["method"].lower()]
            break
    else:
        raise AssertionError(f"there is no such operation: {request}")
    schemas = [each["schema"] for each in operation.get("parameters", []) if each["in"] == "body"]
    assert (request["body"] is not None) == bool(schemas), request
    for schema in schemas:
        assert request["type"] in spec["consumes"]
        whole = {**schema, "definitions": closed(spec["definitions"])}
        jsonschema.Draft4Validator(whole).validate(request["body"])
        assert match.groupdict().items() <= request["body"].items()
    return operation["operationId"]


@pytest.fixture(scope="module")
def spec():
    path = os.environ.get("WARREN_FIRECRACKER_SPEC")
    if not path:
        pytest.skip("WARREN_FIRECRACKER_SPEC does not name Firecracker's firecracker.yaml")
    return yaml.safe_load(Path(path).read_text())


def test_every_request_fits_firecrackers_description(mock, spec):
    write_overlay(mock, {})
    mock.succeed("boot save kill")
    mock.succeed("restore resize pause resume capture resume kill")
    mock.succeed("cold kill")
    mock.succeed("wake capture")
    mock.succeed("adopt resume kill")
    requests = mock.requests()
    assert len({check_request(spec, request) for request in requests}) == 14

    # So that a request which is added to the driver cannot escape this test.
    source = Path(__file__).parents[2] / "workers/vmm/firecracker/requests.c"
    sent = {request["path"] for request in requests}
    paths = re.findall(r'"(/[\w/-]*)', source.read_text())
    assert all(any(each.startswith(path) for each in sent) for path in paths)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/vms", {"state": "Paused"}),
        ("/vm", {"state": "Stopped"}),
        ("/vm", {"state": "Paused", "now": True}),
        ("/drives/disk", {"drive_id": "root"}),
    ],
)
def test_the_check_refuses_a_wrong_request(spec, path, body):
    request = {"method": "PATCH", "path": path, "body": body, "type": "application/json"}
    with pytest.raises((AssertionError, jsonschema.ValidationError)):
        check_request(spec, request)


# ---- What it does ----


def changes_of_state(mock):
    return [
        request["body"].get("state", "snapshot")
        for request in mock.requests()
        if request["path"] in ("/vm", "/snapshot/create")
    ]


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")


def test_firecracker_is_resumed_only_after_a_snapshot(mock):
    """Any other resume stalls the vsock of 1.16 for good."""
    mock.succeed("restore resume pause pause")
    assert is_stopped(mock.started()["pid"])
    mock.succeed("adopt pause resume resume")
    assert not is_stopped(mock.started()["pid"])
    assert changes_of_state(mock) == []

    mock.succeed("adopt capture pause resume resume")
    assert changes_of_state(mock) == ["Paused", "snapshot", "Resumed"]

    # A worker that finds it paused cannot know how far the last one came.
    mock.succeed("adopt capture")
    mock.succeed("adopt resume")
    assert changes_of_state(mock) == ["Paused", "snapshot", "snapshot", "Resumed"]


def test_the_jail_has_only_the_vms_files_and_may_write_only_its_own(mock):
    mock.succeed("restore resize")
    uid = int(mock.started()["uid"])
    files = {path.name: path.stat() for path in mock.jail().iterdir() if path.is_file()}
    assert set(files) == {"root", "system", "state", "memory", "disk", "capture", "changes"}
    for name in ("root", "system", "state", "memory"):
        assert (files[name].st_uid, stat.S_IMODE(files[name].st_mode)) == (0, 0o444)
    assert {files[name].st_uid for name in ("disk", "capture", "changes")} == {uid}
    assert (files["disk"].st_size, files["changes"].st_size) == (3 * MIB, MEMORY)
    assert (mock.files / "disk").read_bytes() == b"disk"


def test_a_boots_files_are_taken_back_from_its_user(mock):
    mock.succeed("boot save kill")
    assert {path.stat().st_uid for path in mock.files.iterdir()} == {0}


def test_a_file_on_another_file_system_is_mounted_in_the_jail_alone(mock):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as far:
        far.write(b"far away")
        far.flush()
        (mock.files / "root").unlink()
        (mock.files / "root").symlink_to(far.name)
        mock.succeed("restore")
        assert (mock.jail() / "root").read_bytes() == b"far away"
    assert str(mock.vm) not in Path("/proc/self/mountinfo").read_text()


def test_a_snapshots_pages_are_merged_once_for_all_its_children(mock):
    (mock.files / "memory").write_bytes(b"a" * 4 * PAGE + bytes(MEMORY - 4 * PAGE))
    # Page 1 has become zeros, which a fetched snapshot holds as a hole.
    write_overlay(mock, {1: b"", 2: b"b" * PAGE, 9: b"c" * PAGE})
    mock.succeed("wake")
    memory = mock.jail() / "memory"
    first = memory.stat()
    assert first.st_size == MEMORY
    assert memory.read_bytes()[: 10 * PAGE : PAGE] == b"a\0ba\0\0\0\0\0c"
    mock.succeed("adopt kill")
    mock.succeed("wake")
    assert (mock.jail() / "memory").stat().st_mtime_ns == first.st_mtime_ns


def test_a_stopped_sandbox_starts_with_an_agent_that_knows_vsock(mock):
    mock.succeed("cold")
    initramfs = (mock.jail() / "initramfs").read_bytes()
    assert initramfs.startswith(b"initramfs")
    assert (BUILD / "bin/warren-guest").read_bytes() in initramfs


def test_the_limits_are_this_hosts(mock):
    mock.succeed("restore", "--vmm-network-mibps=7", "--vmm-network-pps=0")
    bodies = {request["path"]: request["body"] for request in mock.requests()}
    for direction in ("rx", "tx"):
        assert bodies["/network-interfaces/eth0"][f"{direction}_rate_limiter"] == {
            "bandwidth": {"size": 7 * MIB, "refill_time": 1000},
            "ops": {"size": 0, "refill_time": 1000},
        }
    assert bodies["/drives/disk"]["rate_limiter"]["bandwidth"]["size"] > 0
    assert bodies["/serial"]["rate_limiter"]["size"] > 0


def test_the_channel_waits_for_the_guest_to_listen(mock):
    assert mock.succeed("boot dial")["guest"] == "HELLO"
    mock.plan(vsock_answer="x" * 100)
    assert "neither OK" in mock.run("adopt dial")["dial"]


# ---- Faults ----


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("hang", "the VMM stopped answering"),
        ("nonsense", "the VMM stopped answering"),
        (0, "when a guest halts or crashes; its last output: last words"),
        (148, "status 148: Firecracker made a system call that its seccomp filter forbids"),
        (149, r"status 149: .*\(SIGBUS\); its last output: last words"),
        (77, "status 77; its last output"),
    ],
)
def test_a_hang_or_an_exit_ends_the_call_with_its_reason(mock, fault, reason):
    mock.plan(faults={"PUT /snapshot/create": fault})
    if isinstance(fault, int):
        outcomes = mock.run("restore capture")
    else:
        mock.succeed("restore")  # which has the usual deadline
        outcomes = mock.run("adopt capture", "--vmm-timeout=0.1s")
    assert re.search(reason, outcomes["capture"]), outcomes
    assert outcomes["exit"] == outcomes["capture"]
    mock.assert_nothing_is_left()


def test_a_refusal_is_quoted_and_nothing_more_is_sent(mock):
    mock.plan(faults={"PUT /boot-source": "no\nsuch \x1b[31mkernel"})
    outcome = mock.run("boot kill")["boot"]
    assert outcome == "Firecracker refused PUT /boot-source (400): no such [31mkernel"
    assert mock.requests()[-1]["path"] == "/boot-source"
    mock.assert_nothing_is_left()


def test_a_guest_runs_on_after_a_snapshot_that_failed(mock):
    mock.plan(faults={"PUT /snapshot/create": "No space left on device"})
    outcomes = mock.run("restore capture resume")
    assert "No space left" in outcomes["capture"]
    assert outcomes["resume"] == "ok"
    assert changes_of_state(mock)[-1] == "Resumed"


def test_a_jailer_that_fails_is_quoted(mock):
    mock.plan(jailer_status=1)
    assert re.search("status 1: .*jailer.*no jail today", mock.run("restore")["restore"])
    assert not mock.vm.exists()


def test_a_link_in_the_jail_leads_the_worker_nowhere(mock):
    mock.plan(vsock_link=str(mock.vm / "api.sock"))
    assert mock.run("restore kill")["restore"] == "Firecracker's vsock.sock is not a socket"


def test_a_vmm_that_died_while_no_worker_ran_is_not_adopted(mock):
    mock.succeed("restore")
    pid = mock.started()["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not process_is_alive(pid), "the VMM to die")
    assert mock.run("adopt")["adopt"] == "the VMM exited while its worker was away"


@pytest.mark.parametrize(
    ("firecracker", "jailer", "reason"),
    [
        ("1.9.0", "1.9.0", "is version 1.9.0; install 1.16.1 or a later 1.x"),
        ("1.16.0", "1.16.0", "is version 1.16.0"),
        ("2.0.0", "2.0.0", "is version 2.0.0"),
        ("1.16.1", "1.17.0", "are of different releases"),
        ("unknown", "1.16.1", "gives no version"),
        ("1.17.0-dev", "1.17.0-dev", None),
    ],
)
def test_the_version_is_checked(mock, firecracker, jailer, reason):
    mock.plan(firecracker=firecracker, jailer=jailer)
    result = mock.try_steps("")
    assert result.returncode == (1 if reason else 0)
    assert (reason or "the VMM is Firecracker 1.17.0") in result.stderr
