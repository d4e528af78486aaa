"""The operating systems that can be provisioned, and what building a module takes on them. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from .._errors import FleetError
from .records import Distribution, NodeSettings, System

GPU_SYSTEMS = ("ubuntu2204", "ubuntu2404", "debian12", "rhel9")
ASCEND_SYSTEMS = ("ubuntu2004", "ubuntu2204", "ubuntu2404", "openeuler22", "openeuler24")


def name_of(release: Mapping[str, str]) -> str:
    """Return the system's name from os-release, as NVIDIA names its repositories."""
    name, version = release.get("ID", "linux").lower(), release.get("VERSION_ID", "")
    if name == "ubuntu":
        return name + version.replace(".", "")
    return ("rhel" if name in ("rocky", "almalinux", "centos", "ol") else name) + version.partition(".")[0]


def uses_apt(system: Distribution) -> bool:
    return system["os"].startswith(("ubuntu", "debian"))


def require(
    system: System, systems: Collection[str], what: str, architectures: Collection[str] = ("x86_64", "aarch64")
) -> None:
    if system["os"] not in systems or system["arch"] not in architectures:
        raise FleetError(
            f"{what} cannot be installed on {system['os']} for {system['arch']}. Use one of {', '.join(systems)} for "
            f"{' or '.join(architectures)}, or install it yourself: one that works is kept."
        )


def filled(names: Collection[str], system: System, branch: object = "") -> list[str]:
    return [name.format(branch=branch, kernel=system["kernel"]) for name in names]


def header_packages(system: System, settings: NodeSettings) -> list[str]:
    kernel = system["kernel"]
    rpm = f"kernel-64k-devel-{kernel.removesuffix('+64k')}" if kernel.endswith("+64k") else f"kernel-devel-{kernel}"
    return filled(settings["driver_headers"], system) or [f"linux-headers-{kernel}" if uses_apt(system) else rpm]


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
