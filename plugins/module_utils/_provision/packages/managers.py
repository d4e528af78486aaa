"""A part's repositories and packages, through the node's package manager."""

from __future__ import annotations

import urllib.request
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..._errors import FleetError
from .. import platforms
from ..part import Moves, Part
from ..vendors import nvidia_names
from . import apt, dnf
from .repositories import Repository
from .versions import in_family, numbers, starts_with, upstream

_LONGEST_KEY = 1 << 20


def manager(system: Mapping[str, Any]) -> ModuleType:
    return apt if platforms.uses_apt(system) else dnf


def _key(repository: Repository) -> bytes | None:
    if not repository.key:
        return None
    try:
        with urllib.request.build_opener().open(repository.key, timeout=60) as answer:
            key = bytes(answer.read(_LONGEST_KEY))
    except (OSError, ValueError) as error:
        key, cause = b"", str(error)
    else:
        cause = "it is no key"
    if not (key.startswith(b"!<arch>") or b"-----BEGIN PGP" in key or key[:1] >= b"\x80"):
        raise FleetError(
            f"The node cannot fetch {repository.key}: {cause}. "
            f"Name a mirror in provision_repositories.{repository.name}."
        )
    return key


def _members(part: Part, have: Mapping[str, Any]) -> list[str]:
    if part.name == "nvidia":
        return nvidia_names.members(have)
    return [name for name in have if in_family(name, part.family)]


def _version(part: Part, tool: ModuleType, complaints: str = "") -> str:
    """The newest that all of the part's packages exist in, so that a fabric manager's is the driver's."""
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
    return str(max(common, key=numbers))


def fetch(part: Part, tool: ModuleType) -> None:
    """All that can fail without harm, so that it fails before the node is drained."""
    if part.tools or part.packages or part.remove:
        tool.repair()
    for repository, key in [(each, _key(each)) for each in part.repositories]:
        tool.enrol(repository, key)
    if part.tools or part.packages:
        _install(part, tool, for_good=False)
    if part.remove:
        tool.remove(part, only_check=True)


def _moving(part: Part, have: Mapping[str, Any]) -> list[str]:
    """Beside a driver that is kept, only its fabric manager does."""
    members = _members(part, have) if part.packages else []
    if part.name == "nvidia" and not part.source:
        return [name for name in members if in_family(name, ("nvidia-fabric*", "libnvidia-nscq*"))]
    # Debian's helpers, such as nvidia-modprobe, have versions of their own.
    current = nvidia_names.installed(have) if part.name == "nvidia" else None
    return [
        name
        for name in members
        if not current or name in part.replaces or current.version in have[name]["version"] or "fabric" in name
    ]


def _moves(part: Part, version: str, tool: ModuleType) -> Moves:
    """Packages of an old version follow to the new one where they exist in it, and otherwise go."""
    have = tool.installed()
    old = [
        name
        for name in _moving(part, have)
        if name in part.replaces or (name not in part.packages and upstream(have[name]["version"]) != version)
    ]
    following = [name for name in old if name not in part.replaces and version in tool.versions(name)]
    return Moves(_members(part, have), following, [name for name in old if name not in following])


def _install(part: Part, tool: ModuleType, for_good: bool) -> str:
    """Or only download. Returns the version."""
    with tool.offering(part, for_good) as complaints:
        version = _version(part, tool, complaints)
        tool.install(part, version, _moves(part, version, tool), only_download=not for_good)
    return version


def change(part: Part, tool: ModuleType) -> None:
    if not (part.tools or part.packages or part.remove or part.hold):
        return
    before = _members(part, tool.installed())
    version = _install(part, tool, for_good=True) if part.tools or part.packages else part.version
    if part.remove:
        tool.remove(part, only_check=False)
    if part.hold or part.packages or part.remove:
        tool.hold(part, version if part.hold else None, sorted({*before, *_members(part, tool.installed())}))
