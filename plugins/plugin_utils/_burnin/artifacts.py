"""A job's folder on the controller."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._errors import FleetError
from ...module_utils._files import write_if_different
from ...module_utils._node import state
from .._values import local_path

Record = dict[str, Any]

NODE = "node.json"
_NEVER_REPORTED = "The node never reported."


def file_name(text: str) -> str:
    """Any text as one plain name. Texts that had to be changed stay distinct."""
    plain = re.sub(r"[^A-Za-z0-9._-]|^[.-]", "_", text)[:80]
    return plain if plain == text != "" else f"{plain}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


def job_folder(artifacts: Any, job_id: str) -> str:
    return str(local_path(artifacts) / job_id)


class HostFolder:
    """`nodes/<host>` has what was collected. Its node.json has what the controller knows besides."""

    def __init__(self, job_folder: str | Path, host: str) -> None:
        self._host, self._job_folder = host, Path(job_folder)
        self.path = self._job_folder / "nodes" / file_name(host)

    def enter(self, is_new_burn: bool) -> None:
        """From here on the host is in the report, whatever becomes of this run."""
        if is_new_burn and (self.path / "evidence.json").exists():
            self._set_aside()
        if not (self.path / NODE).exists():
            self.note(problem=_NEVER_REPORTED)

    def is_unsettled(self) -> bool:
        """A run took the host in, and ended before the node had stored the fleet's verdict."""
        try:
            return "stored" not in (state.load(self.path / NODE) or {"stored": None})
        except FleetError:
            return False

    def _set_aside(self) -> None:
        """The node no longer has the job that was collected, so that result must not stand for the new one."""
        earlier = self._job_folder / "earlier"
        try:
            earlier.mkdir(exist_ok=True)
            self.path.rename(earlier / f"{self.path.name}-{len(list(earlier.iterdir())) + 1}")
        except OSError as error:
            raise FleetError(f"Cannot move {self.path}: {error.strerror}. Choose another burnin_artifacts.") from error

    def note(self, **changes: Any) -> None:
        about = state.load(self.path / NODE) or {"host": self._host, "problem": None, "thresholds": {}}
        state.save(self.path / NODE, {**about, **changes})

    def store(self, files: Mapping[str, bytes], review: Mapping[str, Any], thresholds: Mapping[str, Any]) -> bool:
        """`review` is the node's own record of how the job was judged last, from this folder or any other."""
        earlier = {name: review.get(name, {}) for name in ("medians", "peers")}
        self.note(problem=None, standing=None, thresholds={**review.get("thresholds", {}), **thresholds}, **earlier)
        names = sorted(files, key=lambda name: name == "evidence.json")  # last, as it makes the folder a result
        changed = [write_if_different(self.path / name, files[name]) for name in names]
        return any(changed)
