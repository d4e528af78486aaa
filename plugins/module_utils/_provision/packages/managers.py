"""A part's repositories and packages, through the node's package manager."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from ..._errors import FleetError
from ..part import Moves, Part
from ..records import Distribution, Package
from ..vendors import nvidia_names
from . import apt, dnf, enrolment, yum
from .repositories import Repository
from .versions import in_family, numbers, starts_with, upstream

_BUILDING = ("linux-*", "dkms", "initramfs-tools*", "cuda*")  # they fail along with a driver that does not build


class Manager(Protocol):
    """What the modules apt, dnf and yum provide."""

    def installed(self) -> dict[str, Package]: ...
    def held(self) -> list[str]: ...
    def repositories(self) -> list[str]: ...
    def versions(self, name: str) -> set[str]: ...
    def offers(self, name: str) -> bool: ...
    def touched(self, part: Part) -> list[Path]: ...
    def enrol(self, repository: Repository, key: bytes | None) -> None: ...
    def offering(self, part: Part, for_good: bool) -> AbstractContextManager[str]: ...
    def forget(self, name: str) -> None: ...
    def repair(self) -> None: ...
    def install(self, part: Part, version: str, moves: Moves, only_download: bool) -> None: ...
    def hold(self, part: Part, version: str | None, members: Collection[str]) -> None: ...
    def remove(self, part: Part, only_check: bool) -> None: ...


def manager(system: Distribution) -> Manager:
    if system["manager"] == "apt":
        return apt
    if system["manager"] == "yum":
        return yum
    return dnf


def _members(part: Part, have: Mapping[str, Package]) -> list[str]:
    if part.name == "nvidia":
        return nvidia_names.members(have)
    return [name for name in have if in_family(name, part.family)]


def _version(part: Part, tool: Manager, complaints: str = "") -> str:
    """Return the newest version that all of the part's packages exist in, so that driver and fabric manager match."""
    if not part.packages:
        return part.version
    offered = {name: tool.versions(name) for name in part.packages}
    common = [each for each in set.intersection(*offered.values()) if starts_with(each, part.version)]
    if not common:
        have = "; ".join(f"{name}: {', '.join(sorted(each)[-5:]) or 'none'}" for name, each in offered.items())
        raise FleetError(
            f"The repositories have no version {part.version or 'at all'} of all of these ({have}). "
            f"Choose a version that they have, or complete the mirror. {complaints}".strip()
        )
    return max(common, key=numbers)


def fetch(part: Part, tool: Manager, archives: Path) -> None:
    """Do all that can fail without harm, so that it fails before the node is drained."""
    if part.installs or part.remove:
        tool.repair()
    if part.disrupts and (part.installs or part.remove):
        _refuse_broken(part, tool.installed())
    if part.installs and not part.is_borrowing:
        with enrolment.enrolled(part.repositories, tool.enrol, tool.touched(part), archives, keep=True):
            _install(part, tool, for_good=False)
    if part.remove:
        tool.remove(part, only_check=True)


def _refuse_broken(part: Part, have: Mapping[str, Package]) -> None:
    """apt would fail on another half-installed package only after the drain. The part may well mend its own."""
    own = [*part.family, *part.tools, *part.packages, *_BUILDING]
    if broken := [name for name, package in have.items() if not (package["is_whole"] or in_family(name, own))]:
        raise FleetError(f"dpkg cannot finish installing {', '.join(broken)}. Mend or remove that, and run again.")


def install_borrowing(part: Part, tool: Manager, archives: Path) -> None:
    """Install from repositories that must not stay, as an upgrade would take a driver or a library from them."""
    with enrolment.enrolled(part.repositories, tool.enrol, tool.touched(part), archives, keep=False):
        _install(part, tool, for_good=False)
        _install(part, tool, for_good=True)


def forget(name: str, tool: Manager) -> None:
    tool.forget(name)
    enrolment.forget(name)


def _moving(part: Part, have: Mapping[str, Package]) -> list[str]:
    """Return the installed packages that change version. Beside a driver that is kept, only its companions do."""
    members = _members(part, have) if part.packages else []
    if part.name == "nvidia" and not part.source:
        return [name for name in members if in_family(name, nvidia_names.COMPANIONS)]
    # Debian's helpers, such as nvidia-modprobe, have versions of their own.
    current = nvidia_names.installed(have) if part.name == "nvidia" else None
    return [
        name
        for name in members
        if not current or name in part.replaces or current.version in have[name]["version"] or "fabric" in name
    ]


def _moves(part: Part, version: str, tool: Manager) -> Moves:
    """Sort the packages of an old version into those that exist in the new one, and those that go."""
    have = tool.installed()
    old = [
        name
        for name in _moving(part, have)
        if name in part.replaces or (name not in part.packages and upstream(have[name]["version"]) != version)
    ]
    following = [name for name in old if name not in part.replaces and version in tool.versions(name)]
    going = [name for name in old if name not in following]
    following += [name for name in part.optional if name not in following and version in tool.versions(name)]
    return Moves(_members(part, have), following, going)


def _install(part: Part, tool: Manager, for_good: bool) -> str:
    """Install the packages, or without `for_good` only download them. Return the version."""
    with tool.offering(part, for_good) as complaints:
        version = _version(part, tool, complaints)
        if not part.packages:
            part = part._replace(tools=[*part.tools, *filter(tool.versions, part.optional)], optional=())
        if part.installs:
            tool.install(part, version, _moves(part, version, tool), only_download=not for_good)
    return version


def change(part: Part, tool: Manager) -> None:
    if not (part.installs or part.remove or part.hold):
        return
    before = _members(part, tool.installed())
    version = _install(part, tool, for_good=True) if part.installs else part.version
    if part.remove:
        tool.remove(part, only_check=False)
    if part.hold or part.packages or part.remove:
        tool.hold(part, version if part.hold else None, sorted({*before, *_members(part, tool.installed())}))
