"""Adding a runtime to each engine's configuration, and leaving the rest as it is. Pure."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._errors import FleetError
from . import toml_text
from .toml_text import KeyPath

Record = Mapping[str, Any]
Files = dict[str, "str | None"]

_CRI_TABLES = {"1": "cri", "2": "io.containerd.grpc.v1.cri"}
_RUNC = '"io.containerd.runc.v2"'


class Runtime(NamedTuple):
    name: str
    program: str
    is_default: bool


def _cri(version: str) -> KeyPath:
    """By the file's version, not the program's."""
    return "plugins", _CRI_TABLES.get(version, "io.containerd.cri.v1.runtime")


def _cri_values(text: str) -> dict[KeyPath, str]:
    tables = [_cri(version) for version in "123"]
    return {path[2:]: value for path, value in toml_text.values(text).items() if path[:2] in tables}


def _default_name(effective: Mapping[KeyPath, str]) -> str:
    return effective.get(("containerd", "default_runtime_name"), '"runc"').strip('"')


def _wanted(runtimes: Sequence[Runtime], effective: Mapping[KeyPath, str]) -> dict[KeyPath, str]:
    default = _default_name(effective)
    wanted: dict[KeyPath, str] = {}
    for runtime in runtimes:
        own = ("containerd", "runtimes", runtime.name)
        if not effective.get((*own, "options", "BinaryName"), "").endswith(f'{runtime.program.rpartition("/")[2]}"'):
            wanted[(*own, "runtime_type")] = _RUNC
            wanted[(*own, "options", "BinaryName")] = json.dumps(runtime.program)
            # With another cgroup driver than kubelet's, pods crash again and again.
            cgroup = effective.get(("containerd", "runtimes", default, "options", "SystemdCgroup"), "false")
            wanted[(*own, "options", "SystemdCgroup")] = cgroup
        if runtime.is_default and default != runtime.name:
            wanted["containerd", "default_runtime_name"] = json.dumps(runtime.name)
    return wanted


def missing_in_containerd(dump: str, runtimes: Sequence[Runtime]) -> dict[KeyPath, str]:
    """`dump` is the configuration as containerd reads it, with its imports and defaults."""
    effective = _cri_values(dump)
    wanted = _wanted(runtimes, effective)
    if effective.get(("enable_cdi",)) == "false" and any(runtime.name == "nvidia" for runtime in runtimes):
        wanted["enable_cdi",] = "true"  # before 1.7 there is no such key
    return wanted


def _inherited(text: str, dump: str, wanted: Mapping[KeyPath, str]) -> dict[KeyPath, str]:
    """A new runtime wraps runc, so it gets what the user has set for that, such as the limits in base_runtime_spec."""
    own, added = _cri_values(text), {path[:3] for path in wanted if path[-1] == "BinaryName"}
    default = "containerd", "runtimes", _default_name(_cri_values(dump))
    if own.get((*default, "runtime_type"), _RUNC) != _RUNC:
        return {}
    settings = {path[3:]: value for path, value in own.items() if path[:3] == default}
    return {
        runtime + key: value for runtime in sorted(added) for key, value in settings.items() if runtime + key not in own
    }


def containerd(engine: Record, runtimes: Sequence[Runtime]) -> Files:
    wanted, text = missing_in_containerd(engine["dump"], runtimes), engine["text"] or ""
    if not wanted:
        return {}
    if not toml_text.values(text):
        text = toml_text.with_value(text, ("version",), "2")
    # In containerd 1, naming one runtime drops the built-in runc.
    if not any(path[:2] == ("containerd", "runtimes") for path in _cri_values(text)):
        wanted = {("containerd", "runtimes", "runc", "runtime_type"): _RUNC, **wanted}
    wanted = {**_inherited(text, engine["dump"], wanted), **wanted}
    table = _cri(toml_text.values(text).get(("version",), "1"))
    for path, value in wanted.items():
        text = toml_text.with_value(text, table + path, value)
    return {engine["config"]: text}


def docker(engine: Record, runtimes: Sequence[Runtime]) -> Files:
    try:
        before = json.loads(engine["text"] if (engine["text"] or "").strip() else "{}")
        after = {**before, "runtimes": dict(before.get("runtimes") or {})}
        for runtime in runtimes:
            own = after["runtimes"].get(runtime.name, {})
            if not own.get("path", "").endswith(runtime.program.rpartition("/")[2]):
                after["runtimes"][runtime.name] = {**own, "path": runtime.program}
            if runtime.is_default:
                after["default-runtime"] = runtime.name
            if runtime.name == "nvidia":
                after["features"] = {**(before.get("features") or {}), "cdi": True}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FleetError(f"{engine['config']} is not Docker's JSON ({error}). Correct it first.") from error
    return {} if after == before else {engine["config"]: json.dumps(after, indent=2, ensure_ascii=False) + "\n"}


def missing_in_rancher(generated: str, runtimes: Sequence[Runtime]) -> dict[KeyPath, str]:
    """k3s and RKE2 take as their default only a runtime that they found by themselves, as they do NVIDIA's."""
    possible = [each._replace(is_default=each.is_default and each.name == "nvidia") for each in runtimes]
    return _wanted(possible, _cri_values(generated))


def rancher(engine: Record, runtimes: Sequence[Runtime]) -> Files:
    """They write containerd's file anew at every start, so only its template and their own settings last."""
    files: Files = {}
    missing = missing_in_rancher(engine["text"] or "", runtimes)
    if ("containerd", "default_runtime_name") in missing:
        files[f"/etc/rancher/{engine['name']}/config.yaml.d/50-accel-fleet.yaml"] = "default-runtime: nvidia\n"
    own = {path: value for path, value in missing.items() if path[:3] == ("containerd", "runtimes", "ascend")}
    if own:
        version = toml_text.values(engine["text"] or "").get(("version",), "2")
        path = engine["config"].replace("config.toml", "config.toml.tmpl" if version == "2" else "config-v3.toml.tmpl")
        text = engine["templates"].get(path) or '{{ template "base" . }}\n'
        for key, value in own.items():
            text = toml_text.with_value(text, _cri(version) + key, value)
        files[path] = text
    return files
