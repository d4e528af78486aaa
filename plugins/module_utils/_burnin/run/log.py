"""An engine's log, in at most 1 MiB: its start, the places where errors appeared, and its end."""

from __future__ import annotations

from collections.abc import Callable

_START_BYTES, _END_BYTES, _PLACE_BYTES, _PLACES = 512 << 10, 128 << 10, 16 << 10, 20
_GAP = b"\n[output was read here, and not kept]\n"


class CappedLog:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write, self._room, self._places = write, _START_BYTES, _PLACES
        self._latest, self._unwritten = b"", 0

    def add(self, chunk: bytes) -> None:
        now, later = chunk[: self._room], chunk[self._room :]
        if now:
            self._room -= len(now)
            self._write(now)
        self._latest, self._unwritten = (self._latest + later)[-_END_BYTES:], self._unwritten + len(later)

    def keep_latest(self) -> None:
        if self._places and self._latest:
            self._places -= 1
            self._flush(_PLACE_BYTES)

    def close(self) -> None:
        if self._latest:
            self._flush(_END_BYTES)

    def _flush(self, size: int) -> None:
        gap = _GAP if self._unwritten > size else b""
        self._write(gap + self._latest[-size:])
        self._latest, self._unwritten = b"", 0
