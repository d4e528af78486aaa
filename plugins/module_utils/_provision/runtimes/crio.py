"""Adding a vendor's runtime to CRI-O, in a drop-in of our own. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._errors import FleetError
from . import toml_file
from .records import Files, Runtime, RuntimeService
from .toml_file import KeyPath, Table, table

CONFIG = "/etc/crio/crio.conf"
TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"
_DROP_IN = "99-accel-fleet.conf"
_HEAD = "# Written by accel.fleet. To undo it, remove this file and restart CRI-O.\n"
_DEFAULT: KeyPath = ("crio", "runtime", "default_runtime")
_RUNTIMES: KeyPath = ("crio", "runtime", "runtimes")
_TOOLKIT_RUNTIMES: KeyPath = ("nvidia-container-runtime", "runtimes")


class _Effective(NamedTuple):
    default: str
    default_set_in: str
    handlers: dict[str, Table]
    set_in: dict[str, str]


def folder_of(config: str) -> str:
    return f"{config}.d"


def _effective(service: RuntimeService, drop_ins: Files) -> _Effective:
    """Merge the files in CRI-O's order. A later table replaces a runtime whole."""
    # The dump has the built-in default as a comment. It depends on the version.
    built_in = re.search(r'(?m)^(?:# ?)?default_runtime = "(.+)"', service["dump"])
    found = _Effective(built_in[1] if built_in else "runc", service["config"], {}, {})
    ordered = sorted(drop_ins.items(), key=lambda each: each[0].split("/"))
    for path, text in [(service["config"], service["text"]), *ordered]:
        config = toml_file.parsed(text, path)
        if default := table(config, *_DEFAULT[:-1]).get(_DEFAULT[-1]):
            found = found._replace(default=str(default), default_set_in=path)
        for name in table(config, *_RUNTIMES):
            found.handlers[name], found.set_in[name] = table(config, *_RUNTIMES, name), path
    return found


def _has(effective: _Effective, runtime: Runtime) -> bool:
    return runtime.is_run_by(effective.handlers.get(runtime.name, {}).get("runtime_path"))


def files(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    before, path = _effective(service, service["drop_ins"]), f"{folder_of(service['config'])}/{_DROP_IN}"
    # Containers that run already move to a new default, which must find their state and be able to read it.
    model_name = _low_level(before, runtimes)
    model = before.handlers.get(model_name) or {"runtime_root": f"/run/{model_name}"}
    wrapped = str(model.get("runtime_path") or model_name)
    edits: dict[KeyPath, object] = {}
    wanted: Files = {}
    for runtime in runtimes:
        becomes_default = runtime.is_default and before.default != runtime.name
        is_due = becomes_default or not _has(before, runtime)
        if runtime.name == "nvidia" and (is_due or before.set_in[runtime.name] == path):
            wanted.update(_toolkit_files(service, wrapped))
        if not is_due:
            continue
        if runtime.name != "nvidia":
            _require_runc(service, runtime, wrapped if becomes_default else "runc")
        if becomes_default:
            edits[_DEFAULT] = runtime.name
        handler = _handler(runtime, model, before)
        if handler != before.handlers.get(runtime.name):
            edits.update({(*_RUNTIMES, runtime.name, *key): value for key, value in toml_file.leaves(handler)})
    if edits:
        wanted[path] = toml_file.edited(service["drop_ins"].get(path) or _HEAD, edits, path)
        _refuse_overrides(_effective(service, {**service["drop_ins"], path: wanted[path]}), runtimes, path)
    return wanted


def _low_level(effective: _Effective, runtimes: Sequence[Runtime]) -> str:
    """Return the default runtime's name or, if that is a vendor's, the one whose folder of state it shares."""
    ours = {each.name for each in runtimes}
    if effective.default not in ours:
        return effective.default
    root = effective.handlers.get(effective.default, {}).get("runtime_root")
    roots = {"runc": "/run/runc", "crun": "/run/crun"}
    sharing = (name for name in roots if effective.handlers.get(name, {}).get("runtime_root", roots[name]) == root)
    return next(sharing, effective.default)


def _handler(runtime: Runtime, model: Table, effective: _Effective) -> Table:
    """Return a runtime's table. CRI-O does not start without monitor_path where conmon is not on PATH."""
    if model.get("runtime_type") not in (None, "", "oci"):
        raise FleetError(
            f"CRI-O's default runtime, {effective.default}, is not of the type oci, so {runtime.name} cannot take "
            "after it. Add the runtime by hand."
        )
    if _has(effective, runtime):
        root = {key: model[key] for key in ("runtime_root",) if key in model}
        return {**effective.handlers[runtime.name], **root}
    handler = {key: value for key, value in model.items() if key != "inherit_default_runtime"}
    if runtime.name != "nvidia" and not runtime.is_default:
        handler["runtime_root"] = f"/run/{runtime.name}"  # runc cannot share a folder with crun
    return {**handler, "runtime_path": runtime.program, "runtime_type": "oci"}


def _is_low_level(program: str, *names: str) -> bool:
    return program.rpartition("/")[2].removeprefix("crio-") in names


def _toolkit_files(service: RuntimeService, wrapped: str) -> Files:
    """Make NVIDIA's runtime wrap the program that CRI-O uses, which its packages keep off PATH."""
    if not _is_low_level(wrapped, "runc", "crun"):
        return {}
    listed = table(toml_file.parsed(service["toolkit_text"], TOOLKIT_CONFIG), _TOOLKIT_RUNTIMES[0]).get("runtimes")
    listed = listed if isinstance(listed, list) else ["runc", "crun"]
    if listed[:1] == [wrapped]:
        return {}
    edits = {_TOOLKIT_RUNTIMES: [wrapped, *(each for each in listed if each != wrapped)]}
    return {TOOLKIT_CONFIG: toml_file.edited(service["toolkit_text"], edits, TOOLKIT_CONFIG)}


def _require_runc(service: RuntimeService, runtime: Runtime, replaced: str) -> None:
    """Ascend's runtime calls only runc, which it looks for on PATH."""
    if not service["has_runc"]:
        raise FleetError(f"The runtime {runtime.name} needs runc on PATH, and CRI-O's node has none. Install runc.")
    if not _is_low_level(replaced, "runc"):
        raise FleetError(
            f"The runtime {runtime.name} wraps runc, and cannot take over the containers that CRI-O runs with "
            f"{replaced}. Make runc its default_runtime and reboot, or set container_runtime_default to false."
        )


def _refuse_overrides(after: _Effective, runtimes: Sequence[Runtime], path: str) -> None:
    for runtime in runtimes:
        if runtime.is_default and after.default != runtime.name:
            raise FleetError(f"{after.default_set_in} sets default_runtime after {path}. Remove that line.")
        if not _has(after, runtime):
            raise FleetError(f"{after.set_in[runtime.name]} gives {runtime.name} another program. Correct it first.")
