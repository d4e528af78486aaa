"""Messages and tables that stay short and harmless, whatever the fleet and its drivers say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_NAMES_SHOWN, _CAUSES_SHOWN = 5, 10


def some(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def by_cause(messages: Mapping[str, str]) -> str:
    """One sentence for each cause, however many nodes share it."""
    causes: dict[str, list[str]] = {}
    for name, message in sorted(messages.items()):
        causes.setdefault(message, []).append(name)
    said = [f"{some(names, _NAMES_SHOWN)}: {message}" for message, names in causes.items()]
    more = len(said) - _CAUSES_SHOWN
    return " ".join(said[:_CAUSES_SHOWN]) + (f" There are {more} more causes." if more > 0 else "")


def printable(text: str, longest: int = 2000) -> str:
    """One line, without the control characters that a terminal would obey."""
    line = " ".join(text.split())
    return "".join(each if each.isprintable() else "?" for each in line[:longest]) + "..." * (len(line) > longest)


def aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    """A line for each row. None is shown as a dash."""
    cells = [["-" if each is None else printable(str(each), 400) for each in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]
