"""What Kubernetes takes as a label."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from .._errors import FleetError

Labels = dict[str, str]

PREFIX = "accel.fleet/"
HEALTH = PREFIX + "health"
MAX_LENGTH = 63
# So many of the longest keys fit into the 256 KiB that a Node has for annotations, where we list ours.
MOST_LABELS = 800

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_DNS_PART = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_PART}(?:\.{_DNS_PART})*/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")
_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def is_value(text: str) -> bool:
    return bool(_VALUE.fullmatch(text))


def hyphenate(text: str) -> str:
    """Drop what a label cannot hold and join the words, as gpu-feature-discovery does."""
    return "-".join(re.sub(r"[^A-Za-z0-9._ -]", "", text).split())


def sanitise(text: str, limit: int = MAX_LENGTH) -> str:
    """Turn any text into a valid value. Long texts that start alike stay distinct."""
    value = hyphenate(text).strip("._-")
    if len(value) <= limit:
        return value
    return f"{value[: limit - 9]}-{hashlib.sha256(value.encode()).hexdigest()[:8]}"


def checked_key(key: Any, where: str) -> str:
    if not isinstance(key, str) or not _KEY.fullmatch(key):
        raise FleetError(
            f"{where}: {key!r} is not a valid label key. Use {_RULE}, after an optional prefix such as 'example.com/'."
        )
    return str(key)


def checked_value(value: Any, where: str) -> str:
    # The text is lost by then: `on` and `true` are both True, and 1.10 is 1.1.
    if isinstance(value, (bool, float)):
        kind = "a boolean, as YAML reads a bare on, yes or true" if isinstance(value, bool) else "a decimal number"
        raise FleetError(f"{where}: the value is {kind}, and its spelling is lost. Put it in quotes.")
    if not isinstance(value, (str, int)) or not is_value(str(value)):
        raise FleetError(f"{where}: {value!r} is not a valid label value. Use {_RULE}, or ''.")
    return str(value)


def checked(labels: Any, where: str) -> Labels:
    if not isinstance(labels, Mapping):
        raise FleetError(
            f"{where}: labels must map keys to values, but this is {type(labels).__name__}. Write them as "
            f"{{key: value}}."
        )
    if len(labels) > MOST_LABELS:
        raise FleetError(f"{where}: there are {len(labels)} labels. Give a Node at most {MOST_LABELS}.")
    return {checked_key(key, where): checked_value(value, f"{where}, label {key}") for key, value in labels.items()}


def checked_own_key(key: Any, where: str) -> str:
    """Check a key that the user chose, which must not be under our prefix."""
    if checked_key(key, where).startswith(PREFIX):
        raise FleetError(
            f"{where}: {key} is under {PREFIX}, which is kept for discovered facts. Use a prefix of your own."
        )
    return str(key)
