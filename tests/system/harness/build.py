"""Where the programs under test are."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = (ROOT / os.environ.get("WARREN_BUILD", "build")).resolve()
BIN = BUILD / "bin"
CACHE = Path(os.environ.get("WARREN_CACHE") or Path.home() / ".cache/warren").resolve()

# An emulated host is lent only `base`.
STOCK_TEMPLATES = os.environ.get("TEST_STOCK_TEMPLATES", "base code-interpreter-v1").split()

_CMAKE_CACHE = BUILD / "CMakeCache.txt"
SANITIZED = _CMAKE_CACHE.exists() and "WARREN_SANITIZE:BOOL=ON" in _CMAKE_CACHE.read_text()


def build_image() -> None:
    """Builds the stock images, which needs the network, unless they are in the cache."""
    for name in STOCK_TEMPLATES:
        subprocess.run([BUILD / "share/warren/templates" / name / "build", CACHE], check=True)
