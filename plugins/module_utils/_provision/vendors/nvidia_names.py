"""What NVIDIA's cards can use, and what its packages are called. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..._errors import FleetError
from ..packages.versions import in_family, numbers, upstream
from ..records import Package
from ..systems import Family

OLDEST_BRANCH = 535
_OPEN_BY_DEFAULT, _FABRIC_RENAMED, _DRIVER_RENAMED, _OPEN_ONLY = 560, 580, 590, 615
_FIRST_IMEX, _FIRST_NVSDM, _OWN_VERSIONS = 550, 570, 620
NVL72 = ("2941", "31a1", "31c2", "31c3")  # GB200 and GB300
# The packages beside a driver that have its version.
FABRIC_MANAGERS, IMEX = ("nvidia-fabric*manager*", "libnvidia-fmdrv*"), ("nvidia-imex*", "libnvidia-imex*")
COMPANIONS = (*FABRIC_MANAGERS, *IMEX, "libnvidia-nscq*", "libnvsdm*")
FAMILY = (
    *("*nvidia*", "libcuda*", "cuda-drivers*", "libnvsdm*", "libxnvctrl*", "libnvcuvid*", "libnvoptix*"),
    *("glx-alternative-*", "glx-diversions", "update-glx"),  # Debian's driver brings these
)


class Generation(NamedTuple):
    name: str
    first_branch: int = 0
    last_branch: int = 9999
    modules: tuple[str, ...] = ("open", "proprietary")


_OLD = Generation("Maxwell, Pascal or Volta", last_branch=580, modules=("proprietary",))
# Device ids rise with the generations, which is all that a node without a driver can tell.
_GENERATIONS = (
    (0x0000, Generation("Kepler or older", last_branch=470, modules=("proprietary",))),
    (0x1340, _OLD),
    (0x1E00, Generation("Turing to Hopper")),
    (0x2900, Generation("Blackwell", 570, modules=("open",))),
    (0x2E00, Generation("later Blackwell", 580, modules=("open",))),
)
_GRACE_HOPPER = Generation("Grace Hopper", modules=("open",))


def generation(device_id: str) -> Generation:
    if device_id in ("2342", "2348"):
        return _GRACE_HOPPER
    return [each for first, each in _GENERATIONS if int(device_id, 16) >= first][-1]


def modules_for(device_ids: Collection[str], branch: int, asked: str, installed: str | None) -> str:
    """Choose the open or the proprietary modules. Refuse what the cards cannot use."""
    cards = sorted(set(map(generation, device_ids)))
    for card in cards:
        first = max(card.first_branch, OLDEST_BRANCH)
        if first > card.last_branch:
            raise FleetError(
                f"A {card.name} card needs branch {card.last_branch}, which is too old. Install it yourself."
            )
        if not first <= branch <= card.last_branch:
            span = f"{first} to {card.last_branch}" if card.last_branch < 9999 else f"{first} or later"
            raise FleetError(f"Branch {branch} is not for a {card.name} card. Set driver_nvidia_version to {span}.")
    possible = [kind for kind in ("open", "proprietary") if all(kind in card.modules for card in cards)]
    if not possible:
        raise FleetError(f"No driver serves both {' and '.join(card.name for card in cards)} cards. Move some of them.")
    if asked == "proprietary" and branch >= _OPEN_ONLY:
        raise FleetError(
            f"There are no proprietary modules from branch {_OPEN_ONLY} on. Choose open, or an older branch."
        )
    if asked not in ("auto", *possible):
        raise FleetError(f"These cards cannot use the {asked} modules. Set driver_nvidia_modules to {possible[0]}.")
    usual = "open" if branch >= _OPEN_BY_DEFAULT else "proprietary"
    required = "open" if branch >= _OPEN_ONLY else None
    return next(kind for kind in (asked, required, installed, usual, *possible) if kind in possible)


def driver_packages(family: Family | None, source: str, branch: int, modules: str, signed: bool = False) -> list[str]:
    is_open = modules == "open"
    if family == "rpm":
        return ["kmod-nvidia-open-dkms" if is_open else "kmod-nvidia-latest-dkms", "nvidia-driver-cuda"]
    if family == "debian" and source == "nvidia":
        return ["nvidia-kernel-open-dkms" if is_open else "nvidia-kernel-dkms", "nvidia-driver-cuda"]
    if family == "debian":
        return ["nvidia-open-kernel-dkms" if is_open else "nvidia-kernel-dkms", "nvidia-smi", "libcuda1"]
    if source == "distribution":
        headless = "nvidia-headless-no-dkms" if signed else "nvidia-headless"
        return [f"{headless}-{_server_flavour(branch, modules)}", f"nvidia-utils-{branch}-server"]
    if is_open and branch < _OPEN_BY_DEFAULT:
        return [f"nvidia-driver-{branch}-open"]
    name = "nvidia-open" if is_open else "cuda-drivers"
    return [f"{name}-{branch}" if branch < _DRIVER_RENAMED else name]


def signed_modules(branch: int, modules: str, kernel: str) -> str:
    """Return the name of Ubuntu's package of signed modules."""
    return f"linux-modules-nvidia-{_server_flavour(branch, modules)}-{kernel}"


def _server_flavour(branch: int, modules: str) -> str:
    return f"{branch}-server-open" if modules == "open" else f"{branch}-server"


class Companion(NamedTuple):
    """A service beside the driver."""

    packages: Sequence[str] = ()  # at the driver's version
    tools: Sequence[str] = ()  # with versions of their own
    optional: Sequence[str] = ()


def _suffix(source: str, branch: int) -> str:
    return "" if source == "nvidia" and branch >= _FABRIC_RENAMED else f"-{branch}"


def _split(name: str, library: str, family: Family | None) -> Companion:
    """From branch 620 a service has its own version, and a library ties it to the driver."""
    return Companion([library if family == "rpm" else f"{library}1"], [f"{name}-direct"])


def fabric_manager(family: Family | None, source: str, branch: int) -> Companion:
    suffix = _suffix(source, branch)
    if source == "nvidia" and branch >= _OWN_VERSIONS:
        manager = _split("nvidia-fabricmanager", "libnvidia-fmdrv", family)
    else:
        manager = Companion(
            ["nvidia-fabric-manager" if family == "rpm" and suffix else f"nvidia-fabricmanager{suffix}"]
        )
    return manager._replace(packages=[*manager.packages, f"libnvidia-nscq{suffix}"])


def nvsdm(source: str, branch: int) -> list[str]:
    """Return the library through which DCGM watches NVLink 5 switches. It exists only for x86-64."""
    return [f"libnvsdm{_suffix(source, branch)}"] if branch >= _FIRST_NVSDM else []


def imex(family: Family | None, source: str, branch: int) -> Companion:
    if branch < _FIRST_IMEX:
        raise FleetError(f"IMEX exists from branch {_FIRST_IMEX} on. Choose one, or turn driver_nvidia_imex off.")
    if source == "nvidia" and branch >= _OWN_VERSIONS:
        return _split("nvidia-imex", "libnvidia-imex", family)
    return Companion([f"nvidia-imex{_suffix(source, branch)}"])


def is_before_turing(device_id: str) -> bool:
    return generation(device_id).last_branch < 9999


class Installed(NamedTuple):
    version: str
    modules: str
    source: str  # nvidia, distribution or other
    package: str


_MODULE_PACKAGE = re.compile(
    r"nvidia-dkms(-[0-9]+)?(-server)?(-open)?|nvidia(-tesla(-[0-9]+)?)?(-open)?-kernel(-open)?-dkms"
    r"|linux-modules-nvidia-[0-9]+-.*|a?kmod-nvidia.*"
)


def members(packages: Mapping[str, Package]) -> list[str]:
    """Return the driver's own packages. Ubuntu's kernels and CUDA's tools have nvidia in their names too.

    libxnvctrl has a driver's version, but works with any, and browsers need it.
    """
    return [
        name
        for name, package in packages.items()
        if re.match(r"linux-(modules|objects)-nvidia-[0-9]{3}-", name)
        or (
            in_family(name, FAMILY)
            and not name.startswith("libxnvctrl")
            and re.match(r"[3-9][0-9]{2}\.[0-9]", upstream(package["version"]))
        )
    ]


def installed(packages: Mapping[str, Package]) -> Installed | None:
    # Ubuntu leaves an old branch's package behind, empty, when it moves its users on.
    name = max(
        filter(_MODULE_PACKAGE.fullmatch, packages),
        key=lambda each: ("dkms" in each, numbers(upstream(packages[each]["version"])), numbers(each)),
        default=None,
    )
    if not name:
        return None
    # Ubuntu's signed modules have the kernel's version.
    common = sorted((each for each in packages if each.startswith("nvidia-kernel-common-")), reverse=True)
    package = packages[common[0] if common and name.startswith("linux-") else name]
    source = "nvidia"
    if re.search(r"~gpu|ppa", package["version"]) or "fusion" in package["maker"].lower() or name.startswith("akmod"):
        source = "other"
    elif (
        re.search(r"-server|^linux-", name)
        or re.search(r"ubuntu0\.", package["version"])
        or "debian" in package["maker"].lower()
    ):
        source = "distribution"
    return Installed(upstream(package["version"]), "open" if "open" in name else "proprietary", source, name)
