"""The plan for AMD's driver. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from .. import platforms
from ..packages import repositories
from ..packages.versions import in_family, numbers, starts_with, upstream
from ..part import Part
from ..records import NodeSettings, Package, PlannedCard, System
from ..systems import row

_PACKAGE, _FAMILY = "amdgpu-dkms", ("amdgpu-dkms*",)


def plan(cards: Sequence[PlannedCard], system: System, settings: NodeSettings) -> Part:
    package, loaded, asked = (
        system["packages"].get(_PACKAGE),
        system["loaded"]["amdgpu"],
        settings["driver_amd_version"],
    )
    if settings["driver_state"] == "absent":
        remove = [name for name in system["packages"] if in_family(name, _FAMILY)]
        return Part(
            "amd",
            "remove the driver" if remove else "no driver is installed",
            family=_FAMILY,
            remove=remove,
            commands=system["initramfs"] if remove or "amd" in system["record"] else [],
            disrupts=bool(remove and loaded is not None),
            reboot=f"{loaded} is loaded, and is not installed" if loaded else None,  # the kernel's own has no version
        )
    fits = not asked or _is_of(asked, package, system)
    if "amd" in system["unfinished"] or not fits or not (package or all(card.state == "ready" for card in cards)):
        version = asked or system["record"].get("amd", {}).get("source") or row(system).amd_version
        part = _install(version, system, settings)
        reboot = None if loaded is None else "another amdgpu is loaded"
    elif package:
        version = upstream(package["version"])
        part = Part("amd", f"keep {version}")
        if not system["built"]["amdgpu"]:
            commands = [platforms.build(system), *system["initramfs"]]
            part = part._replace(tools=platforms.headers(system, settings), commands=commands)
        is_loaded = loaded and starts_with(version, loaded)
        reboot = None if is_loaded else f"{version} is installed, and {loaded or 'no such module'} is loaded"
    else:
        part, reboot = Part("amd", "keep the kernel's own driver"), None
    if system["kernel"] != system["running_kernel"]:
        return part._replace(pending=platforms.other_kernel(system))
    return part._replace(reboot=reboot, verified=True)


def _is_of(release: str, package: Package | None, system: System) -> bool:
    """Return whether the installed package comes from this release.

    A package's fourth number tells its repository: 60204 is 6.2.4, and 30200100 is 30.20.1.
    """
    code = numbers(upstream(package["version"]))[3:4] if package else []
    major, *rest = [*numbers(release), 0, 0][:4]
    digits = f"{major}{''.join(f'{each:02}' for each in rest)}"
    return str(code[0]) in (digits, digits[:-2]) if code else release == system["record"].get("amd", {}).get("source")


def _install(version: str, system: System, settings: NodeSettings) -> Part:
    platforms.require(system, platforms.AMD_SYSTEMS, "AMD's driver", ["x86_64"])
    platforms.require_versions(system, "AMD's driver")
    # From 25.10, Ubuntu has all of its kernel's modules in one package.
    extra = [f"linux-modules-extra-{system['kernel']}"] if system["os"] in ("ubuntu2204", "ubuntu2404") else []
    return Part(
        "amd",
        f"install {_PACKAGE} of {version}",
        repositories=[*repositories.needed("amd", system, settings, version), *repositories.for_dkms(system, settings)],
        tools=[*platforms.headers(system, settings), *extra, *platforms.dkms(system)],
        packages=platforms.filled(settings["driver_amd_packages"], system) or [_PACKAGE],
        family=_FAMILY,
        hold=True,
        commands=[platforms.build(system), *system["initramfs"]],
        modules=["amdgpu"],
        source=version,
        disrupts=system["loaded"]["amdgpu"] is not None,
    )
