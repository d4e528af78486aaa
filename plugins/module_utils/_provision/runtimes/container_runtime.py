"""The plan for the vendors' container runtimes, and for the engines that use them. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..._errors import FleetError
from .. import platforms
from ..packages import repositories
from ..packages.versions import starts_with, upstream
from ..part import Part
from ..vendors import ascend, run_files
from . import runtime_configs
from .runtime_configs import Runtime

Record = Mapping[str, Any]

_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
ASCEND_RUNTIME = f"{ascend.HOME}/Ascend-Docker-Runtime/ascend-docker-runtime"
CDI_UNIT = "nvidia-cdi-refresh"


def runtimes(vendors: Sequence[str], settings: Record) -> list[Runtime]:
    """With `auto`, Ascend's is the default, as Huawei's device plugin expects. An engine has only one default."""
    default = settings["container_runtime_default"]
    known = {
        "nvidia": Runtime("nvidia", "/usr/bin/nvidia-container-runtime", default is True and "huawei" not in vendors),
        "huawei": Runtime("ascend", ASCEND_RUNTIME, bool(default)),
    }
    return [runtime for vendor, runtime in known.items() if vendor in vendors]


def served(present: Collection[str], system: Record) -> list[str]:
    """The vendors whose runtime is ours to install."""
    is_operators = system["operator_has_driver"] or system["operator_has_toolkit"]
    return [vendor for vendor in (*["nvidia"] * (not is_operators), "huawei") if vendor in present]


def plan(cards: Mapping[str, Sequence[Record]], system: Record, settings: Record) -> list[Part]:
    parts, vendors = [], served(cards, system)
    if "nvidia" in cards and "nvidia" not in vendors:
        parts.append(Part("toolkit", "the GPU Operator manages the toolkit"))
    named = [name for name in settings["container_runtime_engines"] if name != "auto"]
    engines = [each for each in system["engines"] if each["name"] in named or (not named and each["is_used"])]
    for name in set(named) - {each["name"] for each in engines} if vendors else ():
        raise FleetError(
            f"{name} is not installed as a systemd unit. Install it, or correct container_runtime_engines."
        )
    if vendors and not engines:
        return [*parts, Part("engine", "no container engine is installed, so no runtime is")]
    if "nvidia" in vendors:
        parts.append(_toolkit(system, settings))
    if "huawei" in vendors:
        parts.append(_ascend(cards["huawei"], system, settings))
    return [*parts, *(_engine(each, runtimes(vendors, settings), system, settings) for each in engines if vendors)]


def _toolkit(system: Record, settings: Record) -> Part:
    asked = upstream(settings["container_runtime_nvidia_version"] or "")
    packages = platforms.filled(settings["container_runtime_nvidia_packages"], system) or list(_TOOLKIT)
    have = [upstream(system["packages"][name]["version"]) if name in system["packages"] else None for name in packages]
    if all(starts_with(version, asked) for version in have) and "toolkit" not in system["unfinished"]:
        return Part("toolkit", f"keep {have[0]}", verified=True)
    platforms.require(system, platforms.GPU_SYSTEMS, "NVIDIA's container toolkit")
    return Part(
        "toolkit",
        f"install the container toolkit {asked}".strip(),
        repositories=repositories.needed("toolkit", system, settings),
        packages=packages,
        version=asked,
        family=packages,
        hold=bool(asked),
        disrupts=any(have),  # its package reloads systemd, which takes the cards from containers of the old hook
        verified=True,
    )


def _ascend(cards: Sequence[Record], system: Record, settings: Record) -> Part:
    have = system["ascend"]["runtime"]
    file = run_files.fitting(
        settings["container_runtime_ascend_files"], "runtime", ascend.family_of(cards), system["arch"]
    )
    if not (file or have):
        raise FleetError(
            f"container_runtime_ascend_files has no Ascend-docker-runtime for {system['arch']}. "
            "Add its path and sha256."
        )
    if not file or file["version"] == have:
        return Part("ascend_runtime", f"keep {have}")
    installer = {**file, "flags": ["--upgrade" if have else "--install"]}
    return Part("ascend_runtime", f"install Ascend Docker Runtime {file['version']}", installers=[installer])


def _engine(engine: Record, wanted: Sequence[Runtime], system: Record, settings: Record) -> Part:
    name = engine["name"]
    if engine["problem"] and name not in system["unfinished"]:
        raise FleetError(engine["problem"])
    if name in ("k3s", "rke2"):
        if engine["text"] is None:
            return Part(name, "it has never run", pending=f"Start {name}, and run again.")
        files = runtime_configs.rancher(engine, wanted)
        differs = engine["active"] and bool(runtime_configs.missing_in_rancher(engine["text"], wanted))
    else:
        files = (runtime_configs.docker if name == "docker" else runtime_configs.containerd)(engine, wanted)
        differs = bool(files)
    files = {path: text for path, text in files.items() if text != engine.get("templates", {}).get(path)}
    # An earlier run may have written the files, and not have lived to restart the engine.
    was_cut_off = name in system["unfinished"]
    if not (differs or files or was_cut_off):
        return Part(name, "keep its configuration")
    summary, restart = f"add {' and '.join(each.name for each in wanted)}", engine["active"] or was_cut_off
    if restart and not settings["provision_restart_engine"]:
        return Part(
            name, summary, pending=f"{name} needs a new configuration and a restart. Set provision_restart_engine."
        )
    return Part(name, summary, files=files, restart=engine["unit"] if restart else None, disrupts=restart)
