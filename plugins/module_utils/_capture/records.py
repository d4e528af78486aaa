"""What a capture holds, before it is packed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from .._records import Facts

SCHEMA = 1


class _Question(TypedDict):
    kind: Literal["file", "folder", "program", "nvml"]
    question: Any  # a path and an offset, a path, a command, or a call


class Probe(_Question, total=False):
    """One question to the node. It has none of these keys if it was never answered."""

    error: int  # an errno, or NVML's code
    content: str  # of a file, with one character for each byte
    names: list[str]  # in a folder
    code: int
    stdout: str
    stderr: str
    reply: Any
    filled: Any  # the struct that NVML filled in
    garbled: str  # what the binding raised in place of a reply


class KnownCard(TypedDict):
    """A card's identity, as it was seen earlier."""

    place: str
    serial: str | None
    uuid: str | None
    source: str


class Capture(TypedDict):
    taken: int
    anonymized: bool
    facts: Facts
    probes: list[Probe]
    links: dict[str, str]  # sysfs is made of them; both ends are paths from the root
    present: list[str]  # files that a probe only checks for
    kernel: dict[str, str | None]  # by boot; None where no log could be read
    state: dict[str, Mapping[str, Any]]  # by path under state_dir; unchecked JSON, which may be damaged
    known_cards: list[KnownCard]
    left_out: list[str]


def is_answered(probe: Probe) -> bool:
    return len(probe) > len(_Question.__annotations__)
