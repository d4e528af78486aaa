"""Adding a vendor's runtime to containerd's file. Pure.

What counts is the dump: the configuration as containerd reads it, with its imports and defaults.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import FleetError
from . import toml_file
from .records import Files, Runtime, RuntimeService
from .toml_file import KeyPath, Table, leaves, table

DEFAULT: KeyPath = ("containerd", "default_runtime_name")
RUNTIMES: KeyPath = ("containerd", "runtimes")
_CDI: KeyPath = ("enable_cdi",)
_CRI_TABLES = {1: "cri", 2: "io.containerd.grpc.v1.cri"}
_SHIM, _PROGRAM, _SYSTEMD = "io.containerd.runc.v2", "BinaryName", "SystemdCgroup"
_PLUGIN_LISTS = ("disabled_plugins", "required_plugins")


def version_of(config: Table) -> int:
    version = config.get("version")
    return version if isinstance(version, int) and version > 1 else 1


def cri_path(version: int) -> KeyPath:
    """Return the table of Kubernetes' plugin, by the file's version, not the program's."""
    return "plugins", _CRI_TABLES.get(version, "io.containerd.cri.v1.runtime")


def _cri(config: Table) -> Table:
    return table(config, *cri_path(version_of(config)))


def _is_from_containerd_2(dump: Table) -> bool:
    return version_of(dump) > 2


def _names(config: Table, key: str) -> list[str]:
    found = config.get(key)
    return [str(each) for each in found] if isinstance(found, list) else []


def serves_kubernetes(config: Table) -> bool:
    return not {"cri", _CRI_TABLES[2], cri_path(3)[1]} & {*_names(config, "disabled_plugins")}


def address(dump: Table) -> str:
    """Return the socket's path. From version 4 it is a plugin's setting."""
    tables = table(dump, "plugins", "io.containerd.server.v1.grpc"), table(dump, "grpc")
    return next((str(each["address"]) for each in tables if each.get("address")), "/run/containerd/containerd.sock")


def _spellings(options: Table, name: str) -> list[str]:
    return sorted(key for key in options if key.lower() == name.lower())


def _option(dump: Table, runtime: str, name: str) -> object:
    """Return an option of a runtime, under the spelling that wins in containerd.

    Version 1 takes the first of four spellings. Version 2 reads all, in the order of their bytes.
    """
    options = table(_cri(dump), *RUNTIMES, runtime, "options")
    if _is_from_containerd_2(dump):
        order = _spellings(options, name)[::-1]
    else:
        order = [name, name.lower(), name.upper(), name[0].lower() + name[1:]]
    return next((options[key] for key in order if key in options), None)


def _default(dump: Table) -> str:
    return str(table(_cri(dump), "containerd").get(DEFAULT[1]) or "runc")


def _settings(dump: Table, runtime: str) -> dict[KeyPath, object]:
    """Return what is set for a runtime. A dump also lists every empty value."""
    return {path: value for path, value in leaves(table(_cri(dump), *RUNTIMES, runtime)) if value}


def _keys_for(runtime: Runtime, dump: Table) -> dict[KeyPath, object]:
    """Return the keys to set in a runtime's table. It wraps runc, so it takes after the default runtime or runc."""
    default, is_present = _default(dump), has_program(dump, runtime)
    is_like_runc = default != runtime.name and _settings(dump, default).get(("runtime_type",)) == _SHIM
    model = default if is_like_runc else "runc"
    # With another cgroup driver than kubelet's, pods crash again and again.
    has_systemd, needs_systemd = (_option(dump, each, _SYSTEMD) is True for each in (runtime.name, model))
    options = table(_cri(dump), *RUNTIMES, runtime.name, "options")
    # All pods run with the default runtime, so its driver is kubelet's, unless the file names two.
    is_proven = default == runtime.name and len(_spellings(options, _SYSTEMD)) < 2
    if is_present and (has_systemd or not needs_systemd or is_proven):
        return {}
    keys: dict[KeyPath, object] = {}
    if not is_present:
        keys["runtime_type",] = _SHIM
        taken = {*keys, *_settings(dump, runtime.name)}
        for path, value in _settings(dump, model).items():
            if path not in taken and path[-1].lower() not in (_PROGRAM.lower(), _SYSTEMD.lower()):
                keys[path] = value
    program = _option(dump, runtime.name, _PROGRAM) if is_present else runtime.program
    for name, value in ((_PROGRAM, program), (_SYSTEMD, has_systemd or needs_systemd)):
        keys.update({("options", key): None for key in _spellings(options, name) if key != name})
        keys["options", name] = value
    return keys


def missing(dump: Table, runtimes: Sequence[Runtime]) -> dict[KeyPath, object]:
    """Return the keys to set in the table of Kubernetes' plugin."""
    keys: dict[KeyPath, object] = {}
    for runtime in runtimes:
        if runtime.is_default and _default(dump) != runtime.name:
            keys[DEFAULT] = runtime.name
        if runtime.name == "nvidia" and _cri(dump).get(_CDI[0]) is False:  # before 1.7 there is no such key
            keys[_CDI] = True
        keys.update({(*RUNTIMES, runtime.name, *path): value for path, value in _keys_for(runtime, dump).items()})
    return keys


def has_program(dump: Table, runtime: Runtime) -> bool:
    return runtime.is_run_by(_option(dump, runtime.name, _PROGRAM))


def has_table(dump: Table, runtime: Runtime) -> bool:
    return runtime.name in table(_cri(dump), *RUNTIMES)


def files(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    path, dump = service["config"], toml_file.parsed(service["dump"], "containerd's dump")
    keys = missing(dump, runtimes)
    if not keys:
        return {}
    written = toml_file.parsed(service["text"], path)
    upgrade = _to_version_2(written, dump, path) if version_of(written) == 1 else {}
    cri = cri_path(2 if upgrade else version_of(written))
    if not table(written, *cri, *RUNTIMES):  # in containerd 1, naming one runtime drops the built-in runc
        runc = _settings(dump, "runc") if not _is_from_containerd_2(dump) else {("runtime_type",): _SHIM}
        keys = {**{(*RUNTIMES, "runc", *key): value for key, value in runc.items()}, **keys}
    edits = {**upgrade, **{cri + key: value for key, value in keys.items()}}
    return {path: toml_file.edited(service["text"], edits, path)}


def _to_version_2(written: Table, dump: Table, path: str) -> dict[KeyPath, object]:
    """Return the keys that make a file of version 1 one of version 2, or none if it is to stay as it is."""
    has_settings = any(leaves(table(written, "plugins")))
    with_short_names = [key for key in _PLUGIN_LISTS if any("." not in name for name in _names(written, key))]
    if not _is_from_containerd_2(dump):
        return {} if has_settings or with_short_names else {("version",): 2}
    if has_settings:
        raise FleetError(
            f"{path} has the form of version 1, from which containerd 2 takes no runtime. "
            "Replace it with what `containerd config migrate` prints."
        )
    return {("version",): 2, **{(key,): _names(dump, key) for key in with_short_names}}


def side_effects(before: Table, after: Table, runtimes: Sequence[Runtime]) -> list[str]:
    """Return the names of the settings that differ between two dumps, and are none of ours."""
    cri = cri_path(version_of(before))
    ours = [("imports",), cri + DEFAULT, cri + _CDI, *((*cri, *RUNTIMES, each.name) for each in runtimes)]
    old, new = ({path: value for path, value in leaves(each) if value} for each in (before, after))
    differing = [path for path in sorted({*old, *new}) if old.get(path) != new.get(path)]
    return [".".join(path) for path in differing if not any(path[: len(each)] == each for each in ours)]
