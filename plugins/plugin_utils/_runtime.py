"""Builds and sends the node runtime: the packages that outlive a task, and two libraries."""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from ..module_utils._errors import FleetError
from ._action import FleetAction

_SOURCE = Path(__file__).resolve().parents[1] / "module_utils"
_PARTS = (
    *(f"{name}.py" for name in ("_archives", "_errors", "_facts", "_files", "_options", "_wording")),
    *(
        f"{name}/**/*.py"
        for name in ("_cli", "_agent", "_burnin", "_holder", "_capture", "_cuda", "_node", "_hardware")
    ),
)
_PROMETHEUS_FILES = (
    r"prometheus_client/(metrics_core|samples|utils|validation|openmetrics/(__init__|exposition))\.py"
    r"|.*/(LICENSE|NOTICE)"
)


class Runtime:
    def __init__(self) -> None:
        self._files = {
            "__main__.py": b"from accel_fleet._cli.main import main\n\nmain()\n",
            "accel_fleet/__init__.py": b"",
            **_library("nvidia-ml-py", r"pynvml\.py"),  # its licence notice is at its top
            **_library("prometheus-client", _PROMETHEUS_FILES),
            "prometheus_client/__init__.py": b"",  # its own imports all the rest
            **{
                f"accel_fleet/{path.relative_to(_SOURCE)}": path.read_bytes()
                for part in _PARTS
                for path in _SOURCE.glob(part)
            },
        }
        digest = hashlib.sha256()
        for name, content in sorted(self._files.items()):
            digest.update(f"{name} {len(content)}\n".encode() + content)
        self.digest = digest.hexdigest()[:16]

    def archive(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, content in self._files.items():
                packed.writestr(name, content)
        return buffer.getvalue()


class RuntimeAction(FleetAction):  # pylint: disable=abstract-method
    def _with_runtime(self, module: str, task_arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Run a module, and once more with the archive if it finds the runtime missing."""
        runtime = Runtime()
        arguments = {**task_arguments, "_runtime": runtime.digest}
        result = self._on_host(module, arguments)
        if not result.get("runtime_missing"):
            return result
        folder = self._connection._shell.tmpdir or self._make_tmp_path()
        archive = self._transfer_data(self._connection._shell.join_path(folder, "runtime.zip"), runtime.archive())
        self._fixup_perms2((folder, archive), execute=False)
        return self._on_host(module, {**arguments, "_runtime_archive": archive})


@functools.cache
def _library(name: str, wanted: str) -> dict[str, bytes]:
    try:
        files = [file for file in importlib.metadata.files(name) or () if re.fullmatch(wanted, str(file))]
        found = {str(file): file.read_binary() for file in files}
    except (importlib.metadata.PackageNotFoundError, OSError):
        found = {}
    if not found:
        raise FleetError(missing_required_lib(name, reason="to build the node runtime"))
    return found
