"""The plan for NVIDIA's driver. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import FleetError
from .. import platforms
from ..packages import repositories
from ..packages.versions import in_family, starts_with, upstream
from ..part import Part
from ..records import NodeSettings, PlannedCard, System
from ..systems import row
from . import nvidia_names as names
from .nvidia_names import Companion, Installed

PERSISTENCE, FABRIC, IMEX = "nvidia-persistenced", "nvidia-fabricmanager", "nvidia-imex"
DCGM = "nvidia-dcgm"
UNITS = (DCGM, IMEX, FABRIC, PERSISTENCE)  # in the order in which they stop
_NOUVEAU, _LOAD = "/etc/modprobe.d/accel-fleet-nouveau.conf", "/etc/modules-load.d/accel-fleet-nvidia.conf"
_PERSISTENT = f"/etc/systemd/system/{PERSISTENCE}.service.d/accel-fleet.conf"
_BLACKLIST = "blacklist nouveau\noptions nouveau modeset=0\n"
FILES = (_NOUVEAU, _LOAD, _PERSISTENT)
# Ubuntu's unit turns persistence off, and stops when nothing needs it.
_PERSISTENT_TEXT = """[Unit]
StopWhenUnneeded=false

[Service]
ExecStart=
ExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced --persistence-mode

[Install]
WantedBy=multi-user.target
"""


def plan(cards: Sequence[PlannedCard], system: System, settings: NodeSettings) -> Part:
    have, asked = _installed(system), settings["driver_nvidia_version"] or ""
    if settings["driver_state"] == "absent":
        return _removal(have, system)
    modules = settings["driver_nvidia_modules"]
    fits = bool(have and starts_with(have.version, asked) and modules in ("auto", have.modules))
    if have and settings["driver_nvidia_source"] not in ("auto", have.source) and have.source != "other":
        raise FleetError(
            f"The driver came from the source {have.source}, and mixing sources breaks it. Remove it first with "
            "driver_state: absent, or leave driver_nvidia_source at auto."
        )
    if have and (have.source == "other" or (fits and not row(system).has_nvidia)):
        if not fits:
            raise _foreign(have)
        return _ending(Part("nvidia", f"keep {have.version} from {have.package}"), have.version, have.modules, system)
    platforms.require(system, platforms.NVIDIA_SYSTEMS, "NVIDIA's driver")
    platforms.require_versions(system, "NVIDIA's driver")
    if have and fits and "nvidia" not in system["unfinished"]:
        return _kept(cards, have, system, settings)
    return _install(cards, have, asked or (have.version if have else ""), system, settings)


def _installed(system: System) -> Installed | None:
    packaged, loaded = names.installed(system["packages"]), system["loaded"]["nvidia"]
    foreign = "a .run file" if system["has_run_file"] else "DGX OS" if system["is_dgx"] else None
    if packaged and not foreign:
        return packaged._replace(source=system["record"].get("nvidia", {}).get("source") or packaged.source)
    if packaged:
        return packaged._replace(source="other", package=str(foreign))
    # A module that is loaded and no longer on disk is one that was removed.
    if system["has_run_file"] or (system["built"]["nvidia"] and "nvidia" not in system["unfinished"]):
        version, modules = loaded or ("", "")
        return Installed(version, modules, "other", foreign or "an unknown source")
    return None


def _foreign(have: Installed) -> FleetError:
    return FleetError(
        f"The driver {have.version} came from {have.package}, and is not changed. Remove it by its own means "
        "(nvidia-uninstall for a .run file), or ask for no other version or modules."
    )


def _ending(part: Part, version: str, modules: str, system: System, is_new: bool = False) -> Part:
    """Add to the part the reboot that is due, and what to verify."""
    loaded, reboot = system["loaded"]["nvidia"], None
    if loaded and version and (loaded[1] != modules or not starts_with(loaded[0], version)):
        reboot = f"{' '.join(loaded)} is loaded, and {version} {modules} is installed"
    if system["kernel"] != system["running_kernel"]:
        return part._replace(pending=platforms.other_kernel(system), reboot=reboot)
    if system["loaded"]["nouveau"] and (is_new or not loaded):
        reboot = reboot or "nouveau is loaded"
    if not (loaded or is_new or reboot):
        reboot = f"{version} is installed, and not loaded"
    if not version:  # a foreign driver that is not loaded, which a reboot would not mend
        reboot = None
    return part._replace(reboot=reboot, wanted=version, verified=True)


def _fabric(source: str, branch: int, system: System, settings: NodeSettings) -> Companion:
    named = platforms.filled(settings["driver_nvidia_fabric_packages"], system, branch)
    if not (system["nvswitches"] or system["has_nvlink5"]):
        return Companion()
    if not named and _is_debians(source, system):
        raise FleetError("This node has NVSwitches, and Debian has no fabric manager. Use the source nvidia.")
    manager = Companion(named) if named else names.fabric_manager(row(system).family, source, branch)
    if not system["has_nvlink5"]:
        return manager
    return Companion(manager.packages, [*manager.tools, "nvlsm", "infiniband-diags"], names.nvsdm(source, branch))


def _imex(cards: Sequence[PlannedCard], source: str, branch: int, system: System, settings: NodeSettings) -> Companion:
    """IMEX is installed and not started: it needs the rack's addresses, and Kubernetes' DRA driver runs its own."""
    asked = settings["driver_nvidia_imex"]
    is_wanted = any(card.device_id in names.NVL72 for card in cards) if asked == "auto" else asked
    if is_wanted and _is_debians(source, system):
        raise FleetError("Debian has no IMEX. Use the source nvidia, or turn driver_nvidia_imex off.")
    return names.imex(row(system).family, source, branch) if is_wanted else Companion()


def _is_debians(source: str, system: System) -> bool:
    return (row(system).family, source) == ("debian", "distribution")


def _has(patterns: Sequence[str], version: str, system: System) -> bool:
    return any(
        in_family(name, patterns) and upstream(each["version"]) == version for name, each in system["packages"].items()
    )


def _services(has_fabric: bool) -> list[str]:
    return [PERSISTENCE, FABRIC] if has_fabric else [PERSISTENCE]


def _repositories(source: str, system: System, settings: NodeSettings) -> list[repositories.Repository]:
    return repositories.needed("nvidia", system, settings) if source == "nvidia" else []


def _kept(cards: Sequence[PlannedCard], have: Installed, system: System, settings: NodeSettings) -> Part:
    """Plan to keep the installed driver, and to add only what it lacks."""
    part, branch = Part("nvidia", f"keep {have.version} {have.modules}", family=names.FAMILY), int(have.version[:3])
    fabric = _fabric(have.source, branch, system, settings)
    companions = (
        ("its fabric manager", fabric, names.FABRIC_MANAGERS, FABRIC),
        ("IMEX", _imex(cards, have.source, branch, system, settings), names.IMEX, IMEX),
    )
    for what, companion, patterns, unit_name in companions:
        if companion.packages and not _has(patterns, have.version, system):
            part = part._replace(
                summary=f"{part.summary}, and install {what}",
                repositories=_repositories(have.source, system, settings),
                packages=[*part.packages, *companion.packages],
                tools=[*part.tools, *companion.tools],
                optional=[*part.optional, *companion.optional],
                disrupts=part.disrupts or system["units"][unit_name]["active"],
            )
    if part.packages or (settings["driver_nvidia_version"] and have.version not in system["held"]):
        part = part._replace(version=have.version, hold=True)
    if not system["built"]["nvidia"]:
        if "dkms" not in have.package:
            tools = [names.signed_modules(branch, have.modules, system["kernel"])] if platforms.uses_apt(system) else []
            part = part._replace(tools=[*part.tools, *tools])
        else:
            part = part._replace(
                tools=[*part.tools, *platforms.headers(system, settings)], commands=[platforms.build(system)]
            )
        part = part._replace(summary=f"{part.summary}, and get its module for {system['kernel']}", modules=["nvidia"])
    is_new = bool(part.modules)
    part = _ending(part, have.version, have.modules, system, is_new)
    if system["loaded"]["nouveau"] and part.reboot and system["files"][_NOUVEAU] is None:
        part = part._replace(files={_NOUVEAU: _BLACKLIST}, commands=[*part.commands, *system["initramfs"]])
    can_run = part.verified and not part.reboot
    units = {name: system["units"][name] for name in _services(bool(fabric.packages))}
    services = [
        name
        for name, unit in units.items()
        if (name == FABRIC and fabric.packages[0] in part.packages)
        or (unit["exists"] and (not unit["enabled"] or (can_run and not unit["active"])))
    ]
    return part._replace(services=services)


def _source(have: Installed | None, system: System, settings: NodeSettings) -> str:
    signed = settings["driver_nvidia_signed"]
    source = (
        have.source
        if have
        else settings["driver_nvidia_source"].replace("auto", "distribution" if signed else "nvidia")
    )
    if source == "distribution" and not row(system).own_branch:
        raise FleetError(f"{system['os']} has no NVIDIA driver of its own. Set driver_nvidia_source to nvidia.")
    if signed and (row(system).family, source) != ("ubuntu", "distribution"):
        raise FleetError("Only Ubuntu's own archive has signed modules. Turn driver_nvidia_signed off for this node.")
    return source


def _install(
    cards: Sequence[PlannedCard], have: Installed | None, version: str, system: System, settings: NodeSettings
) -> Part:
    source, platform = _source(have, system, settings), row(system)
    signed = settings["driver_nvidia_signed"] or bool(have and have.package.startswith("linux-"))
    is_debians, family = _is_debians(source, system), platform.family
    version = version or str(platform.nvidia_branch if source == "nvidia" else platform.own_branch)
    branch, ids = int(version[:3]), [card.device_id for card in cards]
    modules = names.modules_for(ids, branch, settings["driver_nvidia_modules"], have and have.modules)
    named = platforms.filled(settings["driver_nvidia_packages"], system, branch)
    packages = named or names.driver_packages(family, source, branch, modules, signed)
    other = names.driver_packages(family, source, branch, "proprietary" if modules == "open" else "open", signed)
    fabric, imex = _fabric(source, branch, system, settings), _imex(cards, source, branch, system, settings)
    if signed:
        tools = [names.signed_modules(branch, modules, system["kernel"])]
    else:
        tools = [*platforms.headers(system, settings), *platforms.dkms(system), *([PERSISTENCE] if is_debians else [])]
    displaced = [*other, *([have.package] if have and have.modules != modules else ())]
    files = {_NOUVEAU: _BLACKLIST, _LOAD: "nvidia-uvm\nib_umad\n" if system["has_nvlink5"] else "nvidia-uvm\n"}
    components = ("contrib", "non-free", "non-free-firmware") if is_debians else ("contrib",)
    verb = f"replace {have.version} {have.modules} by" if have else "install"
    part = Part(
        "nvidia",
        f"{verb} {version} {modules}, from the source {source}",
        repositories=[*_repositories(source, system, settings), *repositories.for_dkms(system, settings)],
        suite=platform.codename,
        components=components if platform.codename else (),
        stream=f"nvidia-driver:{branch}-{'open' if modules == 'open' else 'dkms'}" if platform.has_streams else None,
        tools=[*tools, *fabric.tools, *imex.tools],
        packages=[*packages, *fabric.packages, *imex.packages],
        optional=fabric.optional,
        version=version,
        family=names.FAMILY,
        replaces=[name for name in dict.fromkeys(displaced) if name in system["packages"] and name not in packages],
        # Unheld, NVIDIA's packages follow the newest branch, and the fabric manager drifts from the driver.
        hold=bool(settings["driver_nvidia_version"] or source == "nvidia" or fabric.packages or imex.packages),
        files={**files, **({_PERSISTENT: _PERSISTENT_TEXT} if family == "ubuntu" else {})},
        commands=[*([] if signed else [platforms.build(system)]), *system["initramfs"]],
        modules=["nvidia", *files[_LOAD].split()],
        services=_services(bool(fabric.packages)),
        source=source,
        disrupts=bool(system["loaded"]["nvidia"]),
    )
    return _ending(part, version, modules, system, is_new=True)


def _removal(have: Installed | None, system: System) -> Part:
    if have and have.source == "other":
        raise _foreign(have)
    added = [name for name in system["record"].get("nvidia", {}).get("added", ()) if in_family(name, names.FAMILY)]
    remove = sorted({*names.members(system["packages"]), *added} & system["packages"].keys())
    files = {path: None for path in FILES if system["files"][path] is not None}
    loaded, has_work = system["loaded"]["nvidia"], bool(remove or files or "nvidia" in system["record"])
    return Part(
        "nvidia",
        "remove the driver" if has_work else "no driver is installed",
        family=names.FAMILY,
        remove=remove,
        files=dict.fromkeys(FILES) if has_work else {},
        commands=system["initramfs"] if has_work else [],
        disrupts=bool(loaded and has_work),
        reboot=f"{loaded[0]} is loaded, and no driver is installed" if loaded else None,
    )
