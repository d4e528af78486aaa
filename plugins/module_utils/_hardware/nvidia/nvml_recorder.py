"""A stand-in for the NVML binding that enters each call and its reply in a capture's transcript."""

from __future__ import annotations

import ctypes
from typing import Any

from .. import transcript
from .nvml_card import cluster_uuid


class Recorder:
    def __init__(self, api: Any) -> None:
        self._api = api
        # A handle is a pointer that means nothing in another process, so it is named by the call that gave it.
        self._handles: dict[int, tuple[Any, str]] = {}

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._api, name)
        is_call = name.startswith("nvml") and callable(found)
        return (lambda *arguments: self._call(name, *arguments)) if is_call else found

    def _call(self, name: str, *arguments: Any) -> Any:
        question = " ".join([name, *(self._word(argument) for argument in arguments)])
        transcript.enter("nvml", question)
        try:
            reply = getattr(self._api, name)(*arguments)
        except self._api.NVMLError as error:
            transcript.enter("nvml", question, error=error.value)
            raise
        except Exception as error:  # the binding could not decode the reply, or is newer than the driver
            transcript.enter("nvml", question, garbled=type(error).__name__)
            raise
        if "HandleByIndex" in name:
            parent = self._word(arguments[0]) + "/mig#" if len(arguments) > 1 else "gpu#"
            self._handles[id(reply)] = reply, f"{parent}{arguments[-1]}"  # kept, so that its id stays its own
            transcript.enter("nvml", question, reply=self._word(reply))
        else:
            filled = [_plain(each._obj) for each in arguments if hasattr(each, "_obj")]  # passed by reference
            transcript.enter("nvml", question, reply=_plain(reply), **({"filled": filled[0]} if filled else {}))
        return reply

    def _word(self, argument: Any) -> str:
        if id(argument) in self._handles:
            return self._handles[id(argument)][1]
        if isinstance(argument, (int, list)):
            return str(argument).replace(" ", "")
        return type(getattr(argument, "_obj", argument)).__name__  # it receives the reply


def _plain(value: Any) -> Any:
    """Convert a reply to what JSON can hold."""
    if isinstance(value, (ctypes.Structure, ctypes.Union)):
        return {name: _field(value, name) for name, *_type in value._fields_}
    if isinstance(value, (list, tuple, ctypes.Array)):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, (int, float, str, type(None))) else _plain_object(value)


def _plain_object(value: Any) -> Any:
    if isinstance(value, ctypes._SimpleCData):
        return _plain(value.value)
    return {name: _plain(each) for name, each in getattr(value, "__dict__", {}).items()}


def _field(struct: Any, name: str) -> Any:
    if name == "clusterUuid":  # as text, so that it can be found and replaced like any other UUID
        return cluster_uuid(struct)
    return _plain(getattr(struct, name))
