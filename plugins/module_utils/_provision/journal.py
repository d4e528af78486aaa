"""What provisioning remembers on a node. Each entry is written before the step that it is about."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Literal, cast

from .._node import machine, state
from .records import InstalledPart, RunFileKind, UnfinishedRun


class Journal:
    def __init__(self, state_dir: Path, root: Path = Path("/")) -> None:
        self.state_dir, self._machine = state_dir.absolute(), machine.machine_ids(root)
        self.folder = self.state_dir / "provision"
        self._run, self._installed = self.folder / "run.json", self.folder / "installed.json"
        self.files, self.lock = self.folder / "files", self.folder / "lock"
        self.run = cast("UnfinishedRun", state.load(self._run) or {})
        if machine.is_another(self.run.get("machine"), self._machine):
            # After a new mainboard the work on this disk is still unfinished. A clone was never taken out of service.
            self.run.update({"is_closed": False, "is_drained": False})
        # By part: the source, and the packages that came with it.
        self.installed = cast("dict[str, InstalledPart]", (state.load(self._installed) or {}).get("parts", {}))

    def note(self, entries: UnfinishedRun) -> None:
        self.run.update(entries)
        self._save_run()

    def mark(self, key: Literal["unfinished", "stopped", "closed_for"], name: str, is_in: bool) -> None:
        """Add the name to one of the run's lists, or take it out."""
        self.run[key] = sorted({*self.run.get(key, ())} - {name} | ({name} if is_in else set()))
        self._save_run()

    def _save_run(self) -> None:
        self.run.update({"schema": 1, "machine": self._machine})
        if self.run.get("is_closed"):
            self.run.setdefault("closed_at", int(time.time()))
        state.save(self._run, self.run, mode=0o600)  # a container runtime's file may hold passwords

    def record(self, name: str, entries: InstalledPart) -> None:
        self.installed[name] = {**self.installed.get(name, {}), **entries}
        self._save_installed()

    def record_run_file(self, kind: RunFileKind, version: str) -> None:
        entries: InstalledPart = {}
        entries[kind] = version
        self.record("run_files", entries)

    def forget(self, name: str) -> None:
        self.installed.pop(name, None)
        self._save_installed()

    def _save_installed(self) -> None:
        state.save(self._installed, {"parts": self.installed})

    def end_run(self) -> None:
        self._run.unlink(missing_ok=True)
