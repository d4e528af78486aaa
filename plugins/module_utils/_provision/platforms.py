"""Which systems a vendor serves, and what building a module takes on them. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection

from .._errors import FleetError
from .records import Distribution, NodeSettings, System
from .systems import ROWS, row

NVIDIA_SYSTEMS = tuple(name for name, each in ROWS.items() if each.has_nvidia)
AMD_SYSTEMS = tuple(name for name, each in ROWS.items() if each.amd)
ASCEND_SYSTEMS = tuple(name for name, each in ROWS.items() if each.has_ascend)


def uses_apt(system: Distribution) -> bool:
    return system["manager"] == "apt"


def require(
    system: System, systems: Collection[str], what: str, architectures: Collection[str] = ("x86_64", "aarch64")
) -> None:
    if system["arch"] not in architectures:
        raise FleetError(f"{what} cannot be installed for {system['arch']}, only for {' or '.join(architectures)}.")
    if system["os"] not in systems:
        raise FleetError(
            f"{what} cannot be installed on {system['os']}. If that system is built from one of {', '.join(systems)}, "
            "set provision_system to that name. Otherwise install it yourself: one that works is kept."
        )
    if not system["manager"]:
        raise FleetError(f"The node lacks the package manager of {system['os']}. Correct provision_system.")


def require_versions(system: System, what: str) -> None:
    """Refuse a node on which a version could not be chosen and held."""
    if system["manager"] not in ("apt", "dnf"):
        raise FleetError(f"{what} can be installed only with apt or dnf. Install it yourself: one that works is kept.")


def filled(names: Collection[str], system: System, branch: object = "") -> list[str]:
    return [name.format(branch=branch, kernel=system["kernel"]) for name in names]


def _kernel_package(system: System) -> tuple[str, str]:
    """Return the name and the version of the kernel's RPM."""
    kernel = system["kernel"]
    if system["os"] == "amzn2023" and not kernel.startswith("6.1."):
        return f"kernel{'.'.join(kernel.split('.')[:2])}", kernel
    name = "kernel-uek" if "uek" in kernel else "kernel"
    return (name + ("64k" if "uek" in kernel else "-64k"), kernel[:-4]) if kernel.endswith("+64k") else (name, kernel)


def header_packages(system: System, settings: NodeSettings) -> list[str]:
    usual = f"linux-headers-{system['kernel']}" if uses_apt(system) else "-devel-".join(_kernel_package(system))
    return filled(settings["driver_headers"], system) or [usual]


def dkms(system: System) -> list[str]:
    """Return DKMS, and what the modules that it builds need besides the headers."""
    drm = ["-modules-extra-".join(_kernel_package(system))] if system["os"] == "amzn2023" else []
    return ["dkms", *row(system).build_tools, *drm]


def headers(system: System, settings: NodeSettings, dkms_signs: bool = True) -> list[str]:
    """Return the missing header packages. Refuse a node on which a module could not be built, or not be loaded."""
    kernel = system["kernel"]
    if system["secure_boot"] and not (dkms_signs and system["has_enrolled_key"]):
        enrol = (
            "Enrol DKMS's key with `mokutil --import` and confirm it at the console, use Ubuntu's signed NVIDIA modules"
        )
        raise FleetError(
            "Secure Boot is on, and the module would not be signed with an enrolled key. "
            + (f"{enrol} (driver_nvidia_signed), or turn Secure Boot off." if dkms_signs else "Turn Secure Boot off.")
        )
    # Without these, DKMS could not build for the next kernel.
    flavours = re.findall(r"(?m)^linux-image-(?!unsigned|extra)([a-z].*)(?<!-dbg)$", "\n".join(system["packages"]))
    coming = [f"linux-headers-{each}" for each in flavours if f"linux-headers-{each}" not in system["packages"]]
    coming = [] if settings["driver_headers"] else coming
    if system["has_headers"]:
        return coming
    names = header_packages(system, settings)
    if system["lacks_headers"]:
        raise FleetError(
            f"The node's repositories have no {names[0]} for the kernel {kernel}. Add it to the mirror, or upgrade the "
            "kernel and reboot first."
        )
    return [*names, *coming]


def build(system: System) -> list[str]:
    """Return the command that builds the modules.

    The packages build for the running kernel, or the newest, and some of them hide a failure.
    """
    return ["dkms", "autoinstall", "-k", system["kernel"]]


def other_kernel(system: System) -> str:
    return f"The driver is for the kernel {system['kernel']}, and the node runs {system['running_kernel']}."
