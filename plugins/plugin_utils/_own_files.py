"""Writing into a folder that users also write in. A file that is theirs, or that they changed, is never lost."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
from collections.abc import Collection, Iterator
from pathlib import Path

from ..module_utils._errors import explaining_os_errors
from ..module_utils._files import write_if_different

LIST = ".accel-fleet-files.json"
_REMEDY = "Choose a folder that this user can write."


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _with_tag(name: str, tag: str) -> str:
    stem, dot, ending = name.partition(".tar.") if ".tar." in name else name.rpartition(".")
    return f"{stem}.{tag}{dot}{ending}"


class OwnFiles:
    """A list in the folder has the checksum of each file that we wrote. Call `close` after the last write.

    Older releases kept no list. Their files are known by `earlier_names`, or by `earlier_digests` of their content.
    """

    def __init__(
        self,
        folder: Path,
        check_mode: bool,
        earlier_names: Collection[str] = (),
        earlier_digests: Collection[str] = (),
        mode: int = 0o640,
    ) -> None:
        self._folder, self._check_mode, self._mode, self._earlier = folder, check_mode, mode, earlier_digests
        self._digests: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            if (folder / LIST).exists():
                self._digests = dict(json.loads((folder / LIST).read_bytes()))
            else:
                self._digests = {name: sha256(folder / name) for name in earlier_names if (folder / name).is_file()}
        self.changed = False
        self.warnings: list[str] = []

    def names(self) -> list[str]:
        return sorted(self._digests)

    def _is_foreign(self, name: str, content: bytes | None = None) -> bool:
        path = self._folder / name
        if not path.exists():
            return False
        known = (self._digests.get(name), None if content is None else _digest(content), *self._earlier)
        return sha256(path) not in known

    def _write(self, name: str, content: bytes) -> None:
        self.changed |= write_if_different(self._folder / name, content, self._check_mode, self._mode)
        self._digests[name] = _digest(content)

    def replace(self, name: str, text: str | bytes) -> None:
        """Write a file that must be current, such as a report. Someone else's version is renamed first."""
        content = text.encode() if isinstance(text, str) else text
        with explaining_os_errors(_REMEDY):
            if self._is_foreign(name, content):
                kept = self._move(name, name, "kept")
                self.warnings.append(f"{self._folder / name} was not as accel.fleet wrote it. It is kept as {kept}.")
        self._write(name, content)

    def offer(self, name: str, text: str) -> None:
        """Write a file that users may make their own, such as a configuration. Ours then goes beside theirs."""
        with explaining_os_errors(_REMEDY):
            is_foreign = self._is_foreign(name, text.encode())
        if is_foreign:
            beside = _with_tag(name, "accel-fleet")
            self.warnings.append(f"{self._folder / name} is yours, and is left as it is. Ours is {beside}, beside it.")
            self.replace(beside, text)
        else:
            self._write(name, text.encode())

    def retire(self, name: str, subfolder: str) -> None:
        """Move a file of ours that is no longer current into the subfolder. One that was changed stays where it is."""
        with explaining_os_errors(_REMEDY):
            if (self._folder / name).exists() and not self._is_foreign(name):
                self._move(name, f"{subfolder}/{name}")
        self._digests.pop(name, None)

    def _move(self, name: str, target: str, tag: str = "") -> str:
        def candidates() -> Iterator[str]:
            yield _with_tag(target, tag) if tag else target
            yield from (_with_tag(target, f"{tag}{number}") for number in itertools.count(2))

        free = next(each for each in candidates() if not (self._folder / each).exists())
        if not self._check_mode:
            (self._folder / free).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).rename(self._folder / free)
        self.changed = True
        return free

    def close(self) -> bool:
        """Store the list. Returns whether any file has changed."""
        write_if_different(self._folder / LIST, json.dumps(self._digests, sort_keys=True), self._check_mode, self._mode)
        return self.changed
