"""Finding the schedulers' daemons in /proc."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def text(path: str | Path) -> str:
    """Return a file's text, or nothing if it cannot be read."""
    try:
        with open(path, "rb", 0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def named(root: Path, *names: str) -> Iterator[Path]:
    """Yield the folders in /proc of the programs with these names.

    Only `comm` is read, since `cmdline` blocks for a process that is stuck in a driver.
    """
    with contextlib.suppress(OSError):
        folder = str(root / "proc")
        for pid in filter(str.isdecimal, os.listdir(folder)):
            if text(f"{folder}/{pid}/comm").strip() in names:
                yield Path(folder, pid)
