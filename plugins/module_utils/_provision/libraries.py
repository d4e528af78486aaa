"""The libraries that the controller sends along with a step, as a node has no pip."""

from __future__ import annotations

import base64
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._errors import FleetError


@contextlib.contextmanager
def importable(archive: str | None) -> Iterator[None]:
    """Put a zip archive, given in Base64, ahead of the node's own libraries."""
    with contextlib.ExitStack() as stack:
        if archive:
            try:
                file = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".zip"))
                Path(file.name).write_bytes(base64.b64decode(archive))
            except OSError as error:
                raise FleetError(f"Cannot write a temporary file: {error.strerror}. Check the node's disks.") from error
            sys.path.insert(0, file.name)
            stack.callback(sys.path.remove, file.name)
        try:
            yield
        except ModuleNotFoundError as error:
            if error.name != "tomlkit":
                raise
            raise FleetError(
                "The controller lacks tomlkit, which this node's container runtime needs. Install requirements.txt "
                "with the Python that runs Ansible."
            ) from error
