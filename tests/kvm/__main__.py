"""What `make test-kvm` and scripts/kvm-host run."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from harness import ROOT

from .commands import run_command
from .machine import EmulatedHost, Machine

SHORT_SET = ["@tests/kvm/short-set"]
# pytest's own timeouts follow the emulated clock, which stands still if the machine hangs.
SILENCE_SECONDS = 1800


def has_kvm() -> bool:
    """Some paravirtual hosts have a /dev/kvm that cannot run a guest, so the CPU's flag decides."""
    has_flag = re.search(r"^flags.* (vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.M)
    return has_flag is not None and os.access("/dev/kvm", os.R_OK | os.W_OK)


def test_environment() -> dict[str, str]:
    """A worker that could not use KVM, or the VMM asked for, fails instead of falling back."""
    vmm = "firecracker" if os.environ.get("WARREN_FIRECRACKER") else "qemu"
    env = {"WARREN_ACCELERATOR": "kvm", "WARREN_VMM": vmm}
    for name in ("WARREN_FIRECRACKER", "WARREN_FIRECRACKER_SPEC"):
        if os.environ.get(name):
            env[name] = str(Path(os.environ[name]).resolve(strict=True))
    return env


def machine_for(options: argparse.Namespace) -> Machine:
    env = test_environment()
    named = [Path(value) for name, value in env.items() if name.startswith("WARREN_FIRECRACKER")]
    return Machine(
        memory_mib=options.memory_mib,
        root=options.root,
        init=options.init,
        file_system=options.file_system,
        shares=[*options.share, *(path if path.is_dir() else path.parent for path in named)],
        env=env,
    )


def show(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


def test(options: argparse.Namespace) -> int:
    pytest = [sys.executable, "-m", "pytest", *(options.words or SHORT_SET)]
    if has_kvm():
        return subprocess.call(pytest, cwd=ROOT, env={**os.environ, **test_environment()})
    print("This machine has no KVM: starting an emulated host that has", flush=True)
    # That leaves the tests compiled, which is slow in there.
    subprocess.run([*pytest, "--collect-only"], cwd=ROOT, stdout=subprocess.DEVNULL)
    with (
        tempfile.TemporaryDirectory(prefix="warren-kvm-", dir="/var/tmp") as scratch,
        EmulatedHost(Path(scratch, "host"), machine_for(options)) as host,
    ):
        status = 1
        try:
            status = run_command(host.folder, shlex.join(pytest), show, SILENCE_SECONDS)
        finally:
            if status != 0:
                print("The end of the emulated host's console:", host.console()[-4000:], sep="\n")
        return status


def up(options: argparse.Namespace) -> int:
    with EmulatedHost(options.folder, machine_for(options)) as host:
        print(f"It is up, until process {os.getpid()} is ended", flush=True)
        with suppress(KeyboardInterrupt):
            host.process.wait()
    return 0


def run(options: argparse.Namespace) -> int:
    return run_command(options.folder, " ".join(options.words), show)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/kvm-host")
    parser.add_argument("--memory-mib", type=int, default=Machine.memory_mib)
    parser.add_argument("--file-system", choices=["ext4", "xfs"], default=Machine.file_system)
    parser.add_argument("--share", type=Path, action="append", default=[], help="lend this folder")
    parser.add_argument("--root", type=Path, help="boot a copy of this folder")
    parser.add_argument("--init", default="", help="its first process")
    actions = parser.add_subparsers(required=True)
    for action, summary in [
        (test, "run pytest on KVM: this machine's, or an emulated host's"),
        (up, "keep an emulated host up, in a new folder"),
        (run, "run a line of bash in the host of that folder"),
    ]:
        command = actions.add_parser(action.__name__, help=summary)
        command.set_defaults(action=action)
        if action is not test:
            command.add_argument("folder", type=Path)
        if action is not up:
            command.add_argument("words", nargs="*", help="after --")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status: int = options.action(options)
    return status


sys.exit(main())
