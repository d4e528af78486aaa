"""Reading and setting keys in TOML as text, so that comments and all else stay. Nodes have no TOML library. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

KeyPath = tuple[str, ...]

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|\'[^\'\n]*\''''
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|.", re.S)
_NAME = r"""(?:[A-Za-z0-9_-]+|"[^"\n]*"|'[^'\n]*')"""
_DOTTED = rf"{_NAME}(?:[ \t]*\.[ \t]*{_NAME})*"


class _Statement(NamedTuple):
    path: KeyPath
    value: str | None  # None for a table's header
    start: int  # of the value
    end: int  # of the line


def _lines(text: str) -> Iterator[tuple[int, str, int]]:
    """Yield the start, the text without a last comment, and the end of each statement, which may span lines."""
    start = last = depth = 0
    for token in _TOKEN.finditer(f"{text}\n"):
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        if token[0] == "\n" and depth <= 0:
            yield start, text[start:last], min(token.end(), len(text))
            start = last = token.end()
        elif not (token[0].isspace() or token[0].startswith("#")):
            last = token.end()


def _path(dotted: str) -> KeyPath:
    return tuple(name.strip("\"'") for name in re.findall(_NAME, dotted))


def _statements(text: str) -> Iterator[_Statement]:
    table: KeyPath = ()
    for start, line, end in _lines(text):
        if header := re.fullmatch(rf"\s*\[\[?\s*({_DOTTED})\s*\]\]?", line):
            table = _path(header[1])
            yield _Statement(table, None, start, end)
        elif pair := re.fullmatch(rf"\s*({_DOTTED})[ \t]*=[ \t]*(.*)", line, re.S):
            yield _Statement(table + _path(pair[1]), pair[2], start + pair.start(2), end)


def values(text: str) -> dict[KeyPath, str]:
    """Return the values as they are written, but with all strings in double quotes."""
    found = {each.path: each.value for each in _statements(text) if each.value is not None}
    return {
        path: json.dumps(value[1:-1]) if re.fullmatch(r"'[^']*'", value) else value for path, value in found.items()
    }


def _written(path: KeyPath) -> str:
    return ".".join(name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name) for name in path)


def with_value(text: str, path: KeyPath, value: str) -> str:
    statements, newline = list(_statements(text)), "\r\n" if "\r\n" in text else "\n"
    for each in statements:
        if each.path == path and each.value is not None:
            return text[: each.start] + value + text[each.start + len(each.value) :]
    line = f"{_written(path[-1:])} = {value}{newline}"
    if text and not text.endswith("\n"):
        text += newline
    if len(path) == 1:
        return line + text
    for each in _statements(text):
        if each.path == path[:-1] and each.value is None:
            indent = re.split(r"\S", text[each.start :], maxsplit=1)[0]
            return f"{text[: each.end]}{indent}  {line}{text[each.end :]}"
    return f"{text}{newline}[{_written(path[:-1])}]{newline}  {line}"
