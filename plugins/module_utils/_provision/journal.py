"""What provisioning remembers on a node. Each entry is written before the step that it is about."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from .._node import machine, state


class Journal:
    def __init__(self, state_dir: Path, root: Path = Path("/")) -> None:
        self.state_dir, self._machine = state_dir.absolute(), machine.machine_ids(root)
        self.folder = self.state_dir / "provision"
        self._run, self._installed = self.folder / "run.json", self.folder / "installed.json"
        self.files, self.lock = self.folder / "files", self.folder / "lock"
        # Of a run that has not reached its end: its unfinished parts, what it stopped, and engines' old files.
        self.run: dict[str, Any] = state.load(self._run) or {}
        if machine.is_another(self.run.get("machine"), self._machine):
            # After a new mainboard the work on this disk is still unfinished. A clone was never taken out of service.
            self.run.update(is_closed=False, is_drained=False)
        # By part: the source, and the packages that came with it.
        self.installed: dict[str, Any] = (state.load(self._installed) or {}).get("parts", {})

    def note(self, **entries: Any) -> None:
        self.run.update(entries, schema=1, machine=self._machine)
        if self.run.get("is_closed"):
            self.run.setdefault("closed_at", int(time.time()))
        state.save(self._run, self.run, mode=0o600)  # an engine's file may hold passwords

    def mark(self, key: str, name: str, is_in: bool) -> None:
        self.note(**{key: sorted({*self.run.get(key, ())} - {name} | ({name} if is_in else set()))})

    def record(self, name: str, **entries: Any) -> None:
        """Without entries, the part is forgotten."""
        self.installed[name] = {**self.installed.get(name, {}), **entries}
        if not entries:
            del self.installed[name]
        state.save(self._installed, {"parts": self.installed})

    def close(self) -> None:
        self._run.unlink(missing_ok=True)
