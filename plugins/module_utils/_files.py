"""Writing files so that a reader never sees half of one, and reading files that others may have put there."""

from __future__ import annotations

import contextlib
import os
import stat
import tempfile
from pathlib import Path

from ._errors import FleetError


def write_if_different(
    path: Path, text: str | bytes, check_mode: bool = False, mode: int = 0o640, durable: bool = True
) -> bool:
    """Replace `path` by rename unless it already holds `text`. Returns whether it differed.

    A file that means nothing after a reboot need not be `durable`, and so need not wait for the disk.
    """
    content = text.encode() if isinstance(text, str) else text
    with contextlib.suppress(OSError):
        if path.stat().st_size == len(content) and path.read_bytes() == content:
            return False
    if not check_mode:
        try:
            _replace(path, content, mode, durable)
        except OSError as error:
            raise FleetError(
                f"Cannot write {path}: {error.strerror}. Choose a folder that this user can write and that has space."
            ) from error
    return True


def _replace(path: Path, content: bytes, mode: int, durable: bool) -> None:
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fchmod(descriptor, mode)
            if durable:
                os.fsync(descriptor)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise


def read_untrusted(path: str | Path, most_bytes: int) -> bytes | None:
    """Read a file in a folder that others can write. Returns None for a link, a pipe, a device or a folder."""
    found = os.lstat(path)
    if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:  # a hard link can lead to a private file too
        return None
    # It may have been replaced since. These flags make that harmless.
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY), "rb") as stream:
        return stream.read(most_bytes) if os.path.samestat(found, os.fstat(stream.fileno())) else None
