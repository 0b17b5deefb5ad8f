"""A cache for tests that harm saved boots. It shares the images, and begins with the same boots."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import CACHE


@contextmanager
def private_cache(cache: Path) -> Iterator[Path]:
    cache.mkdir()
    for folder in CACHE.iterdir():
        if folder.is_dir() and folder.name != "boots":
            (cache / folder.name).symlink_to(folder)
    with suppress(OSError):  # a worker then boots for itself
        no_lock = shutil.ignore_patterns(".lock")
        shutil.copytree(CACHE / "boots", cache / "boots", ignore=no_lock, copy_function=os.link)
    try:
        yield cache
    finally:
        shutil.rmtree(cache)
