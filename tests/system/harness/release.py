"""An earlier release, built from the repository's history, for tests of upgrades."""

import fcntl
import re
import shutil
import subprocess
from pathlib import Path

from .build import BIN, BUILD, ROOT

# Its guests have no NIC.
FIRST_RELEASE = "ee16109"
PROGRAMS = ["warren-broker", "warren-gateway", "warren-guest", "warren-worker"]


def history_has(commit: str) -> bool:
    probe = ["git", "-C", str(ROOT), "cat-file", "-e", f"{commit}^{{commit}}"]
    return bool(shutil.which("git")) and subprocess.run(probe, capture_output=True).returncode == 0


def build_release(commit: str) -> Path:
    """The folder of its daemons. It is kept in the build folder, so only the first call is slow."""
    folder = BUILD / "releases" / commit
    source, build = folder / "source", folder / "build"
    source.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (build / "build.ninja").exists():
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
            subprocess.run(["tar", "--extract", "--directory", source], input=archive, check=True)
            subprocess.run(["cmake", "-S", source, "-B", build, "-G", "Ninja"], check=True)
        subprocess.run(["ninja", "-C", build, *PROGRAMS], check=True)
    return build / "bin"


def as_released(command: list[str], programs: Path) -> list[str]:
    """A daemon's command line for that release, without the flags that it did not have."""
    for index, word in enumerate(command):
        program = programs / Path(word).name
        if Path(word).parent == BIN and program.exists():
            known = re.findall(r"--[\w-]+", subprocess.check_output([program, "--help"], text=True))
            flags = [flag for flag in command[index + 1 :] if flag.split("=")[0] in known]
            return [*command[:index], str(program), *flags]
    return command
