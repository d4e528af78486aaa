"""The status files. Only this code touches their folder, which may be a mount that stalls."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._files import read_untrusted
from ..._node import machine
from ..home import Home
from .status import unavailable

if TYPE_CHECKING:
    from ..agent_types import StatusIdentity, StatusRecord

SWITCH = "scheduler_status.json"
_WORDS = {**dict.fromkeys(("true", "1", "on", "yes"), True), **dict.fromkeys(("false", "0", "off", "no"), False)}
_UNREADABLE_READS = 3  # a switch that is being written is unreadable once, and a mistyped one for good


class StatusFiles:
    def __init__(self, folder: str, node_ip: str) -> None:
        self._folder, self._node_ip = folder, node_ip

    def numbers(self) -> list[int]:
        names = (re.fullmatch(rf"{re.escape(self._node_ip)}-([0-9]+)\.json", name) for name in os.listdir(self._folder))
        return sorted(int(name[1]) for name in names if name)

    def path(self, number: int | None) -> str:
        return f"{self._folder}/{self._node_ip}-{number}.json"

    def write(self, record: StatusRecord) -> None:
        # Not named *.json, which readers collect. Never one that exists: others may write in this folder.
        temporary = f"{self._folder}/.{self._node_ip}-{record['server_id']}.{os.getpid()}.tmp"
        try:
            descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
            content = json.dumps(record).encode() + b"\n"
            try:
                if os.write(descriptor, content) < len(content):
                    raise OSError(f"{temporary} was written only in part")
            finally:
                os.close(descriptor)
            os.replace(temporary, self.path(record["server_id"]))
        except OSError:
            # No file is better than an old one, which may show a free card.
            for path in (temporary, self.path(record["server_id"])):
                with contextlib.suppress(OSError):
                    os.unlink(path)
            raise

    def closing_record(self, number: int, why: str) -> StatusRecord:
        before = _read_json(self.path(number))
        before = before if isinstance(before, dict) else {}
        total = before.get("total_mem") if isinstance(before.get("total_mem"), int) else None
        known: StatusIdentity = {
            "type": before.get("type"),
            "UUID": before.get("UUID"),
            "server_id": number,
            "total_mem": total,
        }
        return unavailable(known, why, time.time())

    def write_all(self, records: Sequence[StatusRecord]) -> None:
        """Write the records. One that fails does not keep the others from being written."""
        failures = []
        for record in records:
            try:
                self.write(record)
            except OSError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def close_all(self, why: str) -> None:
        with contextlib.suppress(OSError):
            self.write_all([self.closing_record(number, why) for number in self.numbers()])

    def switch(self) -> bool | None:
        """Return whether to publish, or None without a switch. Raises ValueError for one that is not understood."""
        path = f"{self._folder}/{SWITCH}"
        if not os.path.lexists(path):
            return None
        document = _read_json(path)
        word = str(document.get("scheduler_status") if isinstance(document, dict) else None).lower()
        if word not in _WORDS:
            raise ValueError(f'{path} is not understood. Make it a plain file that holds {{"scheduler_status": true}}.')
        return _WORDS[word]

    def which_folder(self) -> tuple[int, int]:
        """Create the folder if needed, and return its device and inode, which change when a mount comes or goes."""
        if not os.path.isdir(self._folder):
            os.makedirs(self._folder, 0o755, exist_ok=True)
        found = os.stat(self._folder)
        return found.st_dev, found.st_ino


def _read_json(path: str) -> Any:
    try:
        return json.loads(read_untrusted(path, 1 << 16) or b"")  # from bytes, json takes a BOM and UTF-16
    except (OSError, ValueError, RecursionError):
        return None


class Publisher:
    """`marker` keeps a pause across a restart, at which the switch file may be missing."""

    def __init__(self, files: StatusFiles, marker: Path, read: Callable[[], list[StatusRecord]]) -> None:
        self._files, self._marker, self._read = files, marker, read
        self._folder: tuple[int, int] | None = None
        self._open: set[int] = set()  # the files in that folder that may show a free card
        self.paused = marker.exists()
        self.error: str | None = None
        self._unreadable_reads = 0
        self._switch_problem: str | None = None
        self.succeeded = time.monotonic()

    def publish(self) -> None:
        try:
            self._publish()
        except OSError as error:
            self._folder, self.error = None, str(error)
        else:
            self.error, self.succeeded = self._switch_problem, time.monotonic()

    def _publish(self) -> None:
        if (folder := self._files.which_folder()) != self._folder:
            self._folder, self._open = folder, set(self._files.numbers())
        wanted = self._read_switch()
        if wanted is not None and wanted == self.paused:
            self.paused = not wanted
            with contextlib.suppress(OSError):
                (self._marker.touch if self.paused else self._marker.unlink)()
        records = [] if self.paused else [each for each in self._read() if each["server_id"] is not None]
        numbers = {record["server_id"] for record in records if record["server_id"] is not None}
        why = "publishing is paused" if self.paused else "the card is not listed"
        self._files.write_all([*(self._files.closing_record(number, why) for number in self._open - numbers), *records])
        self._open = numbers

    def _read_switch(self) -> bool | None:
        """Read the switch. One that stays unreadable is reported, and changes nothing."""
        try:
            wanted, self._unreadable_reads, self._switch_problem = self._files.switch(), 0, None
        except ValueError as error:
            wanted, self._unreadable_reads = None, self._unreadable_reads + 1
            self._switch_problem = str(error) if self._unreadable_reads >= _UNREADABLE_READS else None
        return wanted

    def stop(self) -> None:
        self._files.close_all("the agent has stopped")


def close_after_agent(home: Home) -> None:
    """Mark the cards as unavailable in the status files of an agent that had no time to."""
    settings = home.stored_settings()
    if not (settings and settings["status_dir"]):
        return
    if not machine.is_another(settings.get("machine"), machine.machine_ids(Path(settings["root"]))):
        StatusFiles(settings["status_dir"], settings["node_ip"] or "").close_all("the agent has stopped")
