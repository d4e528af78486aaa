"""Adding a vendor's runtime to each container runtime's configuration, and leaving the rest as it is. Pure."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._errors import FleetError
from . import toml_text
from .records import RuntimeService
from .toml_text import KeyPath

Files = dict[str, "str | None"]

_CRI_TABLES = {"1": "cri", "2": "io.containerd.grpc.v1.cri"}
_RUNC = '"io.containerd.runc.v2"'


class Runtime(NamedTuple):
    name: str
    program: str
    is_default: bool


def _cri(version: str) -> KeyPath:
    """Return the table of Kubernetes' plugin, by the file's version, not the program's."""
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
        table = ("containerd", "runtimes", runtime.name)
        if not effective.get((*table, "options", "BinaryName"), "").endswith(f'{runtime.program.rpartition("/")[2]}"'):
            wanted[(*table, "runtime_type")] = _RUNC
            wanted[(*table, "options", "BinaryName")] = json.dumps(runtime.program)
            # With another cgroup driver than kubelet's, pods crash again and again.
            cgroup = effective.get(("containerd", "runtimes", default, "options", "SystemdCgroup"), "false")
            wanted[(*table, "options", "SystemdCgroup")] = cgroup
        if runtime.is_default and default != runtime.name:
            wanted["containerd", "default_runtime_name"] = json.dumps(runtime.name)
    return wanted


def missing_in_containerd(dump: str, runtimes: Sequence[Runtime]) -> dict[KeyPath, str]:
    """Return the keys to set. `dump` is the configuration as containerd reads it, with its imports and defaults."""
    effective = _cri_values(dump)
    wanted = _wanted(runtimes, effective)
    if effective.get(("enable_cdi",)) == "false" and any(runtime.name == "nvidia" for runtime in runtimes):
        wanted["enable_cdi",] = "true"  # before 1.7 there is no such key
    return wanted


def _inherited(text: str, dump: str, wanted: Mapping[KeyPath, str]) -> dict[KeyPath, str]:
    """Copy the user's settings for runc, such as the limits in base_runtime_spec, to each new runtime that wraps it."""
    written, added = _cri_values(text), {path[:3] for path in wanted if path[-1] == "BinaryName"}
    default = "containerd", "runtimes", _default_name(_cri_values(dump))
    if written.get((*default, "runtime_type"), _RUNC) != _RUNC:
        return {}
    settings = {path[3:]: value for path, value in written.items() if path[:3] == default}
    return {
        runtime + key: value
        for runtime in sorted(added)
        for key, value in settings.items()
        if runtime + key not in written
    }


def containerd(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    wanted, text = missing_in_containerd(service["dump"], runtimes), service["text"] or ""
    if not wanted:
        return {}
    if not toml_text.values(text):
        text = toml_text.with_value(text, ("version",), "2")
    # In containerd 1, naming one runtime drops the built-in runc.
    if not any(path[:2] == ("containerd", "runtimes") for path in _cri_values(text)):
        wanted = {("containerd", "runtimes", "runc", "runtime_type"): _RUNC, **wanted}
    wanted = {**_inherited(text, service["dump"], wanted), **wanted}
    table = _cri(toml_text.values(text).get(("version",), "1"))
    for path, value in wanted.items():
        text = toml_text.with_value(text, table + path, value)
    return {service["config"]: text}


def docker(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    text = service["text"] or ""
    try:
        before = json.loads(text if text.strip() else "{}")
        after = {**before, "runtimes": dict(before.get("runtimes") or {})}
        for runtime in runtimes:
            entry = after["runtimes"].get(runtime.name, {})
            if not entry.get("path", "").endswith(runtime.program.rpartition("/")[2]):
                after["runtimes"][runtime.name] = {**entry, "path": runtime.program}
            if runtime.is_default:
                after["default-runtime"] = runtime.name
            if runtime.name == "nvidia":
                after["features"] = {**(before.get("features") or {}), "cdi": True}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FleetError(f"{service['config']} is not Docker's JSON ({error}). Correct it first.") from error
    return {} if after == before else {service["config"]: json.dumps(after, indent=2, ensure_ascii=False) + "\n"}


def missing_in_rancher(generated: str, runtimes: Sequence[Runtime]) -> dict[KeyPath, str]:
    """Return the keys that the generated file lacks.

    k3s and RKE2 take as their default only a runtime that they found by themselves, as they do NVIDIA's.
    """
    possible = [each._replace(is_default=each.is_default and each.name == "nvidia") for each in runtimes]
    return _wanted(possible, _cri_values(generated))


def rancher(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    """Return the files to write for k3s or RKE2.

    They write containerd's file anew at every start, so only its template and their own settings last.
    """
    files: Files = {}
    missing = missing_in_rancher(service["text"] or "", runtimes)
    if ("containerd", "default_runtime_name") in missing:
        files[f"/etc/rancher/{service['name']}/config.yaml.d/50-accel-fleet.yaml"] = "default-runtime: nvidia\n"
    ascend = {path: value for path, value in missing.items() if path[:3] == ("containerd", "runtimes", "ascend")}
    if ascend:
        version = toml_text.values(service["text"] or "").get(("version",), "2")
        path = service["config"].replace("config.toml", "config.toml.tmpl" if version == "2" else "config-v3.toml.tmpl")
        text = service["templates"].get(path) or '{{ template "base" . }}\n'
        for key, value in ascend.items():
            text = toml_text.with_value(text, _cri(version) + key, value)
        files[path] = text
    return files
