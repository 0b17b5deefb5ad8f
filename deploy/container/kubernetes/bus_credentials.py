"""The folders of `warren certs`, as maps from a file's path to its text."""

import subprocess
import tempfile
from pathlib import Path

Files = dict[str, str]

# In the issuer's certificate. The underscore keeps it from being any Kubernetes node's name.
ISSUER_NAME = "warren_issuer"


def read_folder(folder: Path) -> Files:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def write_folder(folder: Path, files: Files) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text)


def under(prefix: str, files: Files) -> Files:
    return {name[len(prefix) :]: text for name, text in files.items() if name.startswith(prefix)}


def run_certs(existing: Files, node: str) -> Files:
    """All that a folder with `existing` in it holds after `warren certs FOLDER NODE`."""
    with tempfile.TemporaryDirectory() as folder:
        write_folder(Path(folder), existing)
        result = subprocess.run(["warren", "certs", "--", folder, node], capture_output=True)
        if result.returncode != 0:
            raise ValueError(result.stderr.decode(errors="replace").strip())
        return read_folder(Path(folder))
