"""The node's own configuration files, which may hold any bytes."""

from __future__ import annotations

import os
from pathlib import Path

from .._files import write_if_different


def text_of(path: str) -> str | None:
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return None


def write(path: str, text: str | None) -> None:
    """Write the file, or remove it for None. A link stays a link, and a file keeps its mode."""
    target = Path(os.path.realpath(path))
    if text is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    mode = target.stat().st_mode & 0o7777 if target.exists() else 0o644
    write_if_different(target, text.encode(errors="surrogateescape"), mode=mode)
