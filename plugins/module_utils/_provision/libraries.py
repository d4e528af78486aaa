"""The libraries that the controller sends along with a step, as a node has no pip."""

from __future__ import annotations

import base64
import contextlib
import sys
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def importable(archive: str | None) -> Iterator[None]:
    with tempfile.NamedTemporaryFile(suffix=".zip") as file:
        file.write(base64.b64decode(archive or ""))
        file.flush()
        sys.path.insert(0, file.name)
        yield
