"""The node's own configuration files, which may hold any bytes."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from .._files import write_if_different


def text_of(path: str) -> str | None:
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return None


def write(path: str, text: str | None) -> None:
    """Write the file, or remove it for None. A link stays a link, and a file keeps its mode and owner."""
    target = Path(os.path.realpath(path))
    if text is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    old = target.stat() if target.exists() else None
    mode = stat.S_IMODE(old.st_mode) if old else 0o644
    if write_if_different(target, text.encode(errors="surrogateescape"), mode=mode) and old:
        os.chown(target, old.st_uid, old.st_gid)


@contextlib.contextmanager
def preserved(path: str) -> Iterator[None]:
    """Undo what a program does to the file meanwhile: to its text, its mode and owner, and to a link at its name."""
    name, text = Path(path), text_of(path)
    link, old = name.readlink() if name.is_symlink() else None, None if text is None else name.stat()
    try:
        yield
    finally:
        if link and not name.is_symlink():
            name.unlink(missing_ok=True)
            name.symlink_to(link)
        write(path, text)
        if old:
            os.chown(name, old.st_uid, old.st_gid)
            name.chmod(stat.S_IMODE(old.st_mode))
