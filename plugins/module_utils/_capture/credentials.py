"""Keeping credentials out of a capture, whether or not it is anonymized."""

from __future__ import annotations

import re
from typing import Any, TypeVar, cast

Document = TypeVar("Document")

REMOVED = "REMOVED"
# Stored settings that may hold one: users' variables, and container runtimes' files from before a change.
_KEYS = frozenset(("environment", "old_files", "api_server_url", "api_token", "kubeconfig_content"))
# A process can put its whole command line into its name, and an engine can print anything.
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'<>,|]+)"""
_WORDS = r"(?:token|passw(?:or)?d|secret|credentials?|(?:api|access|secret|private)[-_]?key)"
_IN_TEXT = (
    rf"(?i)((?<![\w-])--?[\w-]{{0,40}}{_WORDS}[= ]|{_WORDS}[ \t]?[=:][ \t]?|\bBearer ){_VALUE}",
    r"(://)[^/\s<>]+(?=@)",
    r"()\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:hf_|ghp_|sk-|nvapi-|AKIA)[\w-]{16,})",
)


def without_secrets(document: Document) -> Document:
    return cast(Document, _cleaned(document))


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: REMOVED if key in _KEYS and each else _cleaned(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_cleaned, value))
    if isinstance(value, str):
        for pattern in _IN_TEXT:
            value = re.sub(pattern, rf"\1{REMOVED}", value)
    return value
