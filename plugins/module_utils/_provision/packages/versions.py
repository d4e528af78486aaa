"""Packages' versions and names. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase


def upstream(version: str) -> str:
    """Return a package's version without its epoch and revision."""
    return re.sub(r"^[0-9]+:|-[^-]*$", "", version)


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)]


def starts_with(version: str | None, start: str) -> bool:
    return version is not None and f"{version}.".startswith(f"{start}." if start else "")


def in_family(name: str, family: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in family)
