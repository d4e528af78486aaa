"""The plan for the vendors' runtimes, and for the container runtimes that use them. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..._errors import FleetError
from ..part import Part
from ..records import NodeSettings, PlannedCard, System
from ..vendors import ascend_runtime, toolkit
from . import containerd, crio, docker, rancher
from .records import Files, Runtime, RuntimeService

_EDITORS = {
    "containerd": containerd.files,
    "crio": crio.files,
    "docker": docker.files,
    "k3s": rancher.files,
    "rke2": rancher.files,
}


def runtimes(vendors: Sequence[str], settings: NodeSettings) -> list[Runtime]:
    """Return the vendors' runtimes, of which at most one is the default.

    With `auto` that is Ascend's, as Huawei's device plugin expects.
    """
    default = settings["container_runtime_default"]
    known = {
        "nvidia": Runtime("nvidia", "/usr/bin/nvidia-container-runtime", default is True and "huawei" not in vendors),
        "huawei": Runtime("ascend", ascend_runtime.PROGRAM, bool(default)),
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
    services = [each for each in installed if each["name"] in named or (not named and _is_ours(each, system))]
    for name in set(named) - {each["name"] for each in services} if vendors else ():
        raise FleetError(
            f"{name} is not installed as a systemd unit. Install it, or correct container_runtime_engines."
        )
    if vendors and not services:
        return [*parts, Part("engine", "no container runtime is installed, so no vendor's runtime is")]
    if "nvidia" in vendors:
        parts.append(toolkit.plan(system, settings))
    if "huawei" in vendors:
        parts.append(ascend_runtime.plan(cards["huawei"], system, settings))
    return [
        *parts,
        *(_configuration(each, runtimes(vendors, settings), system, settings) for each in services if vendors),
    ]


def _is_ours(service: RuntimeService, system: System) -> bool:
    return service["is_used"] or service["name"] in system["unfinished"]


def files_for(service: RuntimeService, wanted: Sequence[Runtime]) -> Files:
    """Return the files that must change for the container runtime to have these runtimes."""
    if service["problem"]:
        raise FleetError(service["problem"])
    if service["name"] == "containerd" and not service["is_used"]:
        raise FleetError(
            f"{service['config']} turns Kubernetes' interface off, so no pod could use a runtime. Take cri out of its "
            "disabled_plugins, or containerd out of container_runtime_engines."
        )
    return _EDITORS[service["name"]](service, wanted)


def _configuration(service: RuntimeService, wanted: Sequence[Runtime], system: System, settings: NodeSettings) -> Part:
    name, is_rancher = service["name"], "templates" in service
    if is_rancher and service["text"] is None:
        return Part(name, "it has never run", pending=f"Start {name}, and run again.")
    # An earlier run may have written the files, and not have lived to restart the service or to take them back.
    was_cut_off = name in system["unfinished"]
    files = {} if was_cut_off and service["problem"] else files_for(service, wanted)
    differs = is_rancher and service["active"] and not rancher.is_in_effect(service, wanted)
    if not (differs or files or was_cut_off):
        return Part(name, "keep its configuration")
    summary, restart = f"add {' and '.join(each.name for each in wanted)}", service["active"] or was_cut_off
    if restart and not settings["provision_restart_engine"]:
        return Part(
            name, summary, pending=f"{name} needs a new configuration and a restart. Set provision_restart_engine."
        )
    # The toolkit's own file applies at once, to the containers of every container runtime.
    hits_others = crio.TOOLKIT_CONFIG in files and any(each["active"] for each in system["runtime_services"])
    return Part(
        name, summary, files=files, restart=service["unit"] if restart else None, disrupts=restart or hits_others
    )
