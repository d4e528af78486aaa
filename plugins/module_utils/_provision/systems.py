"""The operating systems that can be provisioned, one row each. Pure.

The rows follow NVIDIA's driver installation guide and driver container (branch 620), AMD's guide for its driver
(31.30), and the targets of ascend-deployer 26.0.0.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from .._errors import FleetError
from .records import Distribution

Family = Literal["ubuntu", "debian", "rpm"]


class Row(NamedTuple):
    family: Family | None = None  # which decides the packages' names. None is a system that comes with apt or with rpm
    has_nvidia: bool = False  # whether NVIDIA has a repository of this row's name
    nvidia_key: str = "D42D0685.pub"  # for dnf. For apt it is in a package of a fixed name
    nvidia_branch: int = 580  # what a bare node gets
    has_streams: bool = False  # whether a dnf module's stream chooses NVIDIA's branch
    own_branch: int | None = None  # of the NVIDIA driver in the distribution's own archive
    amd: str | None = None  # AMD's suite for apt, or its folder for dnf
    amd_version: str = "30.20.1"  # what a bare node gets
    has_ascend: bool = False
    codename: str = ""  # Debian's, for adding the components contrib and non-free
    needs_epel: bool = False  # for DKMS
    build_tools: tuple[str, ...] = ()  # what DKMS needs there, and does not depend on


_UBUNTU = Row("ubuntu", has_nvidia=True, own_branch=580)
_DEBIAN = Row("debian", has_nvidia=True)
_RHEL = Row("rpm", has_nvidia=True, has_streams=True, amd="{release}", needs_epel=True)
_ASCEND_RPM = Row("rpm", has_ascend=True)
ROWS: dict[str, Row] = {
    "ubuntu1804": Row("ubuntu", has_ascend=True),
    "ubuntu2004": Row("ubuntu", has_ascend=True),
    "ubuntu2204": _UBUNTU._replace(amd="jammy", has_ascend=True),
    "ubuntu2404": _UBUNTU._replace(amd="noble", has_ascend=True),
    "ubuntu2604": _UBUNTU._replace(nvidia_branch=595, amd="resolute", amd_version="31.30", build_tools=("zstd",)),
    "debian12": _DEBIAN._replace(own_branch=535, amd="jammy", codename="bookworm"),
    "debian13": _DEBIAN._replace(nvidia_branch=595, own_branch=550, amd="noble", codename="trixie"),
    "rhel8": _RHEL,
    "rhel9": _RHEL,
    "rhel10": _RHEL._replace(nvidia_key="CDF6BA43.pub", has_streams=False, amd="10"),
    "amzn2023": Row("rpm", has_nvidia=True, has_streams=True, build_tools=("patch",)),
    "debian10": Row("debian", has_ascend=True),  # and veLinux 1, which has its name
    "rhel7": _ASCEND_RPM,
    **dict.fromkeys(("openeuler20", "openeuler22", "openeuler24", "euleros2", "mtos22", "culinux3"), _ASCEND_RPM),
    **dict.fromkeys(("ctyunos22", "ctyunos23", "bclinux21", "vesselos1", "vesselos2"), _ASCEND_RPM),
    **dict.fromkeys(("kylin10", "kylin11", "uos20"), Row(has_ascend=True)),
}
_LIKE_RHEL = ("rocky", "almalinux", "alma", "centos", "ol")


def row(system: Distribution) -> Row:
    return ROWS.get(system["os"], Row())


def name_of(release: Mapping[str, str]) -> str:
    """Return the system's name from os-release, as NVIDIA names its repositories."""
    name, version = release.get("ID", "linux").lower(), release.get("VERSION_ID", "").lower().removeprefix("v")
    if name == "ubuntu":
        return name + version.replace(".", "")
    return ("rhel" if name in _LIKE_RHEL else name) + version.partition(".")[0]


def as_release(text: str) -> dict[str, str]:
    """Return what os-release would say on the system that a user names, such as rhel9, rocky 9.6 or Ubuntu 22.04."""
    words = re.fullmatch(r"([a-z]+?)[ _-]?v?([0-9][0-9.]*)", text.strip().lower())
    release = {"ID": words[1], "VERSION_ID": words[2]} if words else {}
    if name_of(release) not in ROWS:
        raise FleetError(f"provision_system is {text!r}. Give one of {', '.join(ROWS)}.")
    return release
