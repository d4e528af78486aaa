"""Recording what the probes ask and what they are told, for a capture.

Probes run in child processes that may never return. So each entry is appended to a file at once, and a question is
entered before its answer.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_files: list[Path] = []  # the one in use, which children inherit


@contextmanager
def recording(path: Path) -> Iterator[None]:
    _files.append(path)
    try:
        yield
    finally:
        _files.pop()


def is_recording() -> bool:
    return bool(_files)


def enter(kind: str, question: object, **answer: object) -> None:
    if _files:
        descriptor = os.open(_files[-1], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:  # in one write, as other probes append too
            os.write(descriptor, json.dumps({"kind": kind, "question": question, **answer}).encode() + b"\n")
        finally:
            os.close(descriptor)
