"""Keeping credentials out of a capture, whether or not it is anonymized."""

from __future__ import annotations

import re
from typing import Any, TypeVar, cast

Document = TypeVar("Document")

REMOVED = "REMOVED"
# Stored settings that may hold one: users' variables, and container runtimes' files from before a change.
_KEYS = frozenset(("environment", "old_files", "api_server_url", "api_token", "kubeconfig_content"))
# An engine can print anything.
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'<>,|]+)"""
_WORDS = r"(?:token|pass(?:w(?:or)?d)?|secret|credentials?|key|sig(?:nature)?)"
_IN_TEXT = (
    rf"(?i)((?<![\w-])--?[\w-]{{0,40}}{_WORDS}[= ]+|{_WORDS}=|\bBearer |\bAuthorization: \w+ ){_VALUE}",
    rf"""(?i)((?:token|password|secret|api.?key)["']?[ \t]?:[ \t]?){_VALUE}""",
    r"(://)[^/\s<>]+(?=@)",
    r"()\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:hf_|ghp_|sk-|nvapi-|AKIA)[\w-]{16,})",
)
# A process can put its whole command line into its name, so only the first word is kept. The table of a plain
# nvidia-smi shows a name's end, so nothing is kept there.
_ARGUMENTS_IN_TEXT = (
    r"(?s)(<process_name>\s*[^\s<]+)\s.*?(?=</process_name>\s*<used_memory>)",
    r"(?m)(^\|[^|\n]* [0-9]+ +[CGMO+]+ +)\S.*?(?= +(?:[0-9]+MiB|N/A) +\|)",
    r"^(\S+) .*(?= \([0-9]+\) is on it$)",  # why a card is not held
)


def without_secrets(document: Document) -> Document:
    return cast(Document, _cleaned(document))


def _key_of_process_name(record: dict[str, Any]) -> str | None:
    if record.get("kind") == "nvml" and record["question"].startswith("nvmlSystemGetProcessName"):
        return "reply"
    if record.get("kind") == "file" and record["question"][0].endswith("/comm"):
        return "content"
    return "name" if "pid" in record else None


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        if (name := _key_of_process_name(value)) and isinstance(value.get(name), str):
            value = {**value, name: (value[name].split() or [""])[0]}
        return {key: REMOVED if key in _KEYS and each else _cleaned(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_cleaned, value))
    if isinstance(value, str):
        for pattern in _ARGUMENTS_IN_TEXT:
            value = re.sub(pattern, r"\1", value)
        for pattern in _IN_TEXT:
            value = re.sub(pattern, rf"\1{REMOVED}", value)
    return value
