"""A job's folder on the controller."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._errors import FleetError
from ...module_utils._files import write_if_different
from ...module_utils._node import state
from .._file_names import file_name
from .._own_files import LIST, OwnFiles

Record = dict[str, Any]

NODE = "node.json"
REPORTS = ("summary.json", "cards.csv", "junit.xml", "report.html")
_NEVER_REPORTED = "The node never reported."


def own_files(folder: Path, check_mode: bool) -> OwnFiles:
    """Return the report's files. In a folder of an older release, its summary says which those are."""
    earlier: list[str] = []
    if not (folder / LIST).exists():
        with contextlib.suppress(FleetError, KeyError, TypeError):
            nodes = (state.load(folder / "summary.json") or {})["nodes"]
            earlier = [*REPORTS, *(name for node in nodes for name in node["evidence"])]
    return OwnFiles(folder, check_mode, earlier)


def bundles(files: OwnFiles) -> list[str]:
    return [name for name in files.names() if name.startswith("evidence/")]


class HostFolder:
    """`nodes/<host>` has what was collected. Its node.json has what the controller knows besides."""

    def __init__(self, job_folder: str | Path, host: str) -> None:
        self._host, self._job_folder = host, Path(job_folder)
        self.path = self._job_folder / "nodes" / file_name(host)

    def enter(self, is_new_burn: bool) -> None:
        """Put the host in the report, whatever becomes of this run."""
        if is_new_burn and self.has_result():
            self._set_aside()
        if not (self.path / NODE).exists():
            self.note(problem=_NEVER_REPORTED)

    def has_result(self) -> bool:
        return (self.path / "evidence.json").exists()

    def awaits_verdict(self) -> bool:
        """Return whether a run took the host in, and ended before the node had stored the fleet's verdict."""
        try:
            return "stored" not in (state.load(self.path / NODE) or {"stored": None})
        except FleetError:
            return False

    def _set_aside(self) -> None:
        """Move the collected result and its support bundles away, so that they do not stand for the new burn."""
        earlier = self._job_folder / "earlier"
        try:
            earlier.mkdir(exist_ok=True)
            self.path.rename(earlier / f"{self.path.name}-{len(list(earlier.iterdir())) + 1}")
        except OSError as error:
            raise FleetError(f"Cannot move {self.path}: {error.strerror}. Choose another burnin_artifacts.") from error
        files = own_files(self._job_folder, check_mode=False)
        for name in bundles(files):
            if name.removeprefix("evidence/").startswith((f"{self.path.name}_", f"{self.path.name}.tar")):
                files.retire(name, "earlier")
        files.close()

    def note(self, **changes: Any) -> None:
        try:
            about = state.load(self.path / NODE) or {}
        except state.Damaged:  # as after a crash; the node has all that matters of it
            about = {}
        state.save(self.path / NODE, {"host": self._host, "problem": None, "thresholds": {}, **about, **changes})

    def store(self, files: Mapping[str, bytes], review: Mapping[str, Any], thresholds: Mapping[str, Any]) -> bool:
        """`review` is the node's own record of how the job was judged last, from this folder or any other."""
        earlier = {name: review.get(name, {}) for name in ("medians", "peers")}
        self.note(problem=None, standing=None, thresholds={**review.get("thresholds", {}), **thresholds}, **earlier)
        names = sorted(files, key=lambda name: name == "evidence.json")  # last, as it makes the folder a result
        changed = [write_if_different(self.path / name, files[name]) for name in names]
        return any(changed)
