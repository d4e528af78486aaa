"""The plan for Ascend's driver, firmware, CANN and toolbox. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._errors import FleetError
from .. import platforms
from ..part import Part
from ..records import Installer, NodeSettings, PlannedCard, RunFile, RunFileKind, System
from . import run_files

HOME, USER = "/usr/local/Ascend", "HwHiAiUser"
CANN, UNFINISHED = ("cann", "kernels"), "unfinished"
_KINDS: tuple[RunFileKind, ...] = ("driver", "firmware", "cann", "kernels", "toolbox")
_FIRST: dict[RunFileKind, list[str]] = {
    "driver": ["--nox11", "--full", "--quiet", "--install-for-all"],
    "firmware": ["--nox11", "--full", "--quiet"],
    # For these three, --quiet accepts the licence.
    "cann": ["--nox11", "--install", "--quiet", "--install-for-all"],
    "kernels": ["--nox11", "--install", "--quiet", "--install-for-all"],
    "toolbox": ["--nox11", "--install", "--quiet"],
}
_UPGRADE = ["--nox11", "--upgrade", "--quiet"]
_UNINSTALLERS: dict[RunFileKind, str] = {"toolbox": "toolbox/latest", "firmware": "firmware", "driver": "driver"}


def family_of(cards: Sequence[PlannedCard]) -> str:
    families = sorted({str(card.family) for card in cards})
    if len(families) > 1:
        raise FleetError(f"One Ascend driver cannot serve both {' and '.join(families)}. Move some of the cards.")
    return families[0]


def plan(cards: Sequence[PlannedCard], system: System, settings: NodeSettings) -> Part:
    have, is_loaded = system["ascend"], any(card.driver for card in cards)
    if settings["driver_state"] == "absent":
        commands = [[f"{HOME}/{folder}/script/uninstall.sh"] for kind, folder in _UNINSTALLERS.items() if have[kind]]
        return Part(
            "ascend",
            "remove the driver" if commands else "no driver is installed",
            commands=commands,
            disrupts=bool(commands),
            reboot="the driver is loaded, and is not installed" if is_loaded else None,
        )
    listed = settings["driver_ascend_files"]
    files = {kind: run_files.fitting(listed, kind, family_of(cards), system["arch"]) for kind in _KINDS}
    if not files["driver"] and (any(each["kind"] == "driver" for each in listed) or not have["driver"]):
        raise FleetError(
            f"driver_ascend_files has no driver for {family_of(cards)} on {system['arch']}. Add its path and sha256."
        )
    # A first install needs the driver before the firmware, and an upgrade the firmware first.
    order: Sequence[RunFileKind] = ("firmware", "driver", *_KINDS[2:]) if have["driver"] else _KINDS
    # After a board's swap, the firmware on a card is not the one that the node has noted.
    flashed = {card.firmware.lower() for card in cards if card.firmware and not _has_changed(system)}
    now: dict[RunFileKind, set[str | None]] = {
        **{kind: {have[kind]} for kind in _KINDS},
        "firmware": {have["firmware"], *flashed},
    }
    _check_cann(files, system, settings)
    if files["cann"] and files["cann"]["version"] != have["cann"]:
        now["kernels"] = {None}  # an upgrade of the toolkit removes them
    installers: list[Installer] = [
        {**file, "flags": _UPGRADE if have[kind] and kind != "kernels" else _FIRST[kind]}
        for kind in order
        if (file := files[kind]) and {file["version"]} != now[kind]
    ]
    wanted = files["driver"]["version"] if files["driver"] else have["driver"]
    part = Part("ascend", f"keep {have['driver']}", wanted=wanted, verified=True)
    if "ascend" in system["unfinished"] and (lacking := _lacking(files, system)):
        part = part._replace(
            pending=f"An earlier installation has not finished. List the {lacking} in driver_ascend_files again."
        )
    if not installers:
        return part._replace(reboot=_reboot(system))
    part = part._replace(
        summary=f"install {', '.join('{kind} {version}'.format(**each) for each in installers)}", installers=installers
    )
    return _with_installers(part, {each["kind"] for each in installers}, system, settings)


def _check_cann(files: Mapping[RunFileKind, RunFile | None], system: System, settings: NodeSettings) -> None:
    have, toolkit, kernels = system["ascend"], files["cann"], files["kernels"]
    version = toolkit["version"] if toolkit else have["cann"]
    listed = {each["kind"] for each in settings["driver_ascend_files"]}
    if not version and listed & {*CANN}:
        raise FleetError(f"driver_ascend_files has no toolkit of CANN for {system['arch']}. Add its path and sha256.")
    if kernels and kernels["version"] != version:
        raise FleetError(f"{kernels['name']} needs CANN's toolkit {kernels['version']}. Add it to driver_ascend_files.")
    will_have = have["kernels"] and version == have["cann"]
    if not (kernels or will_have) and (have["kernels"] or "kernels" in listed):
        raise FleetError(f"driver_ascend_files has no kernels of CANN {version} for this node's chips. Add them.")
    for file in filter(None, (toolkit, kernels)):
        if file["version"] != have[file["kind"]]:
            run_files.require_licence(file, settings)


def _lacking(files: Mapping[RunFileKind, RunFile | None], system: System) -> str:
    """Name the packages without which an unfinished installation would look complete."""
    noted = system["record"].get("run_files", {})
    kinds = [kind for kind in _KINDS if noted.get(kind) == UNFINISHED and not files[kind]]
    return " and ".join(kinds).replace("cann", "toolkit") or ("" if any(files.values()) else "same packages")


def _has_changed(system: System) -> bool:
    return system["record"].get("ascend", {}).get("changed_in_boot", "never") == system["boot_id"]


def _reboot(system: System) -> str | None:
    have, running = system["ascend"], system["drivers"].get("huawei", {})
    if _has_changed(system):
        return "the driver or the firmware has changed since the node started"
    reported: dict[RunFileKind, str | None] = {"driver": running.get("version"), "firmware": running.get("firmware")}
    for kind, version in reported.items():
        if (installed := have[kind]) and (version or installed).lower() != installed:
            return f"the {kind} {version} runs, and {installed} is installed"
    return None


def _with_installers(part: Part, kinds: set[RunFileKind], system: System, settings: NodeSettings) -> Part:
    platforms.require(system, platforms.ASCEND_SYSTEMS, "Ascend's driver")
    have, is_apt = system["ascend"], platforms.uses_apt(system)
    tools = ["gcc", "g++" if is_apt else "gcc-c++", "python3", "python3-pip"] if "cann" in kinds else []
    optional = []
    part = part._replace(disrupts=bool(have["cann"] and kinds & {*CANN}), reboot=_reboot(system))
    if kinds & {"driver", "firmware"}:
        if system["kernel"] != system["running_kernel"]:
            raise FleetError("Ascend's installer builds only for the running kernel. Leave driver_kernel out.")
        part = part._replace(
            disrupts=bool(have["driver"]), reboot="Ascend's driver and firmware need one after a change"
        )
    if "driver" in kinds:
        tools = [*platforms.headers(system, settings, dkms_signs=False), "gcc", "make", "pciutils", "net-tools", *tools]
        tools.append("dkms" if is_apt else "kernel-headers")
        optional = [] if is_apt else ["dkms"]  # several of these systems lack it, and the installer builds without it
    return part._replace(
        tools=[name for name in dict.fromkeys(tools) if name not in system["packages"]],
        optional=[name for name in optional if name not in system["packages"]],
    )
