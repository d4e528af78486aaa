"""Reading and editing TOML with tomlkit, so that comments and all else stay. Pure.

tomlkit is imported late, as it arrives only with the steps that need it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, MutableMapping

from ..._errors import FleetError

KeyPath = tuple[str, ...]
Table = Mapping[str, object]
Edits = Mapping[KeyPath, object]  # None removes a key
_Open = MutableMapping[str, object]


def parsed(text: str | None, name: str) -> Table:
    import tomlkit  # pylint: disable=import-outside-toplevel

    try:
        return tomlkit.parse(text or "").unwrap()
    except (ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        raise FleetError(f"{name} is not TOML ({error}). Correct it first.") from error


def table(data: Table, *path: str) -> Table:
    """Return the table at the path, or an empty one."""
    for name in path:
        found = data.get(name)
        data = found if isinstance(found, Mapping) else {}
    return data


def leaves(data: Table, path: KeyPath = ()) -> Iterator[tuple[KeyPath, object]]:
    for name, value in data.items():
        if isinstance(value, Mapping):
            yield from leaves(value, (*path, name))
        else:
            yield (*path, name), value


def edited(text: str | None, edits: Edits, name: str) -> str:
    """Return the text with these keys set, and prove by reading it again that no other has changed."""
    import tomlkit  # pylint: disable=import-outside-toplevel

    text = text or ""
    is_crlf = 0 < text.count("\n") == text.count("\r\n")
    # Below a dotted key, tomlkit gives a new table the wrong header. An inline one needs none.
    for new_table in (dict, tomlkit.inline_table):
        expected, result = dict(parsed(text, name)), text.replace("\r\n", "\n") if is_crlf else text
        with contextlib.suppress(ValueError, TypeError, tomlkit.exceptions.TOMLKitError):
            for path, value in edits.items():
                _put(expected, path, value, dict)
                # Its view of a table that is spread over the file is stale after an edit.
                document = tomlkit.parse(result)
                _put(document, path, value, new_table)
                result = tomlkit.dumps(document)
            result = result.replace("\n", "\r\n") if is_crlf else result
            if dict(leaves(tomlkit.parse(result).unwrap())) == dict(leaves(expected)):
                return result
    raise FleetError(f"{name} cannot be edited safely. Write its tables under [headers], or add the runtime by hand.")


def _put(data: _Open, path: KeyPath, value: object, new_table: Callable[[], _Open]) -> None:
    name, rest = path[0], path[1:]
    if rest and name in data:
        inner = data[name]
        if not isinstance(inner, MutableMapping):
            raise TypeError(f"{name} is not a table")
        _put(inner, rest, value, new_table)
    elif value is None:
        if name in data:
            del data[name]
    elif rest:
        inner = new_table()
        _put(inner, rest, value, new_table)
        data[name] = inner
    else:
        data[name] = value
