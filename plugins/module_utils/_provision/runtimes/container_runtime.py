"""The plan for the vendors' runtimes, and for the container runtimes that use them. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..._errors import FleetError
from .. import platforms
from ..packages import repositories
from ..packages.versions import starts_with, upstream
from ..part import Part
from ..records import Installer, NodeSettings, PlannedCard, RuntimeService, System
from ..vendors import ascend, run_files
from . import runtime_configs
from .runtime_configs import Runtime

_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
ASCEND_RUNTIME = f"{ascend.HOME}/Ascend-Docker-Runtime/ascend-docker-runtime"
CDI_UNIT = "nvidia-cdi-refresh"


def runtimes(vendors: Sequence[str], settings: NodeSettings) -> list[Runtime]:
    """Return the vendors' runtimes, of which at most one is the default.

    With `auto` that is Ascend's, as Huawei's device plugin expects.
    """
    default = settings["container_runtime_default"]
    known = {
        "nvidia": Runtime("nvidia", "/usr/bin/nvidia-container-runtime", default is True and "huawei" not in vendors),
        "huawei": Runtime("ascend", ASCEND_RUNTIME, bool(default)),
    }
    return [runtime for vendor, runtime in known.items() if vendor in vendors]


def served(present: Collection[str], system: System) -> list[str]:
    """Return the vendors whose runtime is ours to install."""
    is_operators = system["operator_has_driver"] or system["operator_has_toolkit"]
    ours = ["huawei"] if is_operators else ["nvidia", "huawei"]
    return [vendor for vendor in ours if vendor in present]


def plan(cards: Mapping[str, Sequence[PlannedCard]], system: System, settings: NodeSettings) -> list[Part]:
    parts, vendors = [], served(cards, system)
    if "nvidia" in cards and "nvidia" not in vendors:
        parts.append(Part("toolkit", "the GPU Operator manages the toolkit"))
    named = [name for name in settings["container_runtime_engines"] if name != "auto"]
    installed = system["runtime_services"]
    services = [each for each in installed if each["name"] in named or (not named and each["is_used"])]
    for name in set(named) - {each["name"] for each in services} if vendors else ():
        raise FleetError(
            f"{name} is not installed as a systemd unit. Install it, or correct container_runtime_engines."
        )
    if vendors and not services:
        return [*parts, Part("engine", "no container runtime is installed, so no vendor's runtime is")]
    if "nvidia" in vendors:
        parts.append(_toolkit(system, settings))
    if "huawei" in vendors:
        parts.append(_ascend(cards["huawei"], system, settings))
    return [
        *parts,
        *(_configuration(each, runtimes(vendors, settings), system, settings) for each in services if vendors),
    ]


def _toolkit(system: System, settings: NodeSettings) -> Part:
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


def _ascend(cards: Sequence[PlannedCard], system: System, settings: NodeSettings) -> Part:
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
    installer: Installer = {**file, "flags": ["--upgrade" if have else "--install"]}
    return Part("ascend_runtime", f"install Ascend Docker Runtime {file['version']}", installers=[installer])


def _configuration(service: RuntimeService, wanted: Sequence[Runtime], system: System, settings: NodeSettings) -> Part:
    name = service["name"]
    if service["problem"] and name not in system["unfinished"]:
        raise FleetError(service["problem"])
    if name in ("k3s", "rke2"):
        if service["text"] is None:
            return Part(name, "it has never run", pending=f"Start {name}, and run again.")
        files = runtime_configs.rancher(service, wanted)
        differs = service["active"] and bool(runtime_configs.missing_in_rancher(service["text"], wanted))
    else:
        files = (runtime_configs.docker if name == "docker" else runtime_configs.containerd)(service, wanted)
        differs = bool(files)
    files = {path: text for path, text in files.items() if text != service.get("templates", {}).get(path)}
    # An earlier run may have written the files, and not have lived to restart the service.
    was_cut_off = name in system["unfinished"]
    if not (differs or files or was_cut_off):
        return Part(name, "keep its configuration")
    summary, restart = f"add {' and '.join(each.name for each in wanted)}", service["active"] or was_cut_off
    if restart and not settings["provision_restart_engine"]:
        return Part(
            name, summary, pending=f"{name} needs a new configuration and a restart. Set provision_restart_engine."
        )
    return Part(name, summary, files=files, restart=service["unit"] if restart else None, disrupts=restart)
