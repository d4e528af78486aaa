"""A replayed node's `pynvml`: the real binding's types and errors, with a capture's replies in place of the library."""

from __future__ import annotations

import ctypes
import json
import time
from pathlib import Path
from types import SimpleNamespace

import real_pynvml

NOT_SUPPORTED = 3
_LINES = Path(__file__).with_name("nvml.jsonl").read_text().splitlines()
_REPLIES = {entry["question"]: entry for entry in map(json.loads, _LINES)}


def __getattr__(name):
    found = getattr(real_pynvml, name)
    is_call = name.startswith("nvml") and callable(found)
    return (lambda *arguments: _call(name, arguments)) if is_call else found


def _word(argument):
    if isinstance(argument, (int, list, str)):  # a handle is its name
        return str(argument).replace(" ", "")
    return type(getattr(argument, "_obj", argument)).__name__


def _call(name, arguments):
    entry = _REPLIES.get(" ".join([name, *map(_word, arguments)]), {"error": NOT_SUPPORTED})
    if "error" in entry:
        raise real_pynvml.NVMLError(entry["error"])
    if "garbled" in entry:
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "as on the node")
    if "reply" not in entry:
        time.sleep(600)
    for argument in arguments:
        if hasattr(argument, "_obj"):
            _fill(argument._obj, entry["filled"])
    return _object(entry["reply"])


def _object(value):
    if isinstance(value, dict):
        return SimpleNamespace(**{name: _object(each) for name, each in value.items()})
    return list(map(_object, value)) if isinstance(value, list) else value


def _fill(struct, values):
    for name, value in values.items():
        if name == "clusterUuid":
            start = ctypes.addressof(struct) + type(struct).clusterUuid.offset
            ctypes.memmove(start, bytes.fromhex(value.replace("-", ""))[:16].ljust(16, b"\0"), 16)
        elif isinstance(value, int):
            setattr(struct, name, value)
