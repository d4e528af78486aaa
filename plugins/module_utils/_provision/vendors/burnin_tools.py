"""The plan for the programs and libraries that burn-in can use. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..._errors import FleetError
from .. import platforms, sent_files
from ..packages import repositories
from ..packages.versions import in_family
from ..part import Part
from ..records import ListedFile, NodeSettings, PlannedCard, SentFile, System, Tool
from . import nvidia, nvidia_names

PACKAGES, FILES = "burnin_tools", "burnin_tools_files"  # the parts' names
_VENDORS: dict[Tool, str | None] = {
    "dcgm": "nvidia",
    "cublas": "nvidia",
    "nccl": "nvidia",
    "rvs": "amd",
    "perftest": None,
}
# The CUDA release that came out with each branch. Any release runs on all drivers of its major version.
_CUDA_13 = {580: 0, 590: 1, 595: 2, 610: 3, 615: 4, 620: 5}
_LAST_CUDA_12 = (12, 9)
_ENDINGS = r".*\.(deb|rpm|zip|tar|tgz|tar\.(gz|xz|bz2|zst))"


def described(files: Sequence[ListedFile]) -> list[SentFile]:
    found = [sent_files.described(FILES, file) for file in files]
    for file in found:
        if not re.fullmatch(_ENDINGS, file["name"].lower()):
            raise FleetError(
                f"{FILES} has {file['name']}. Give a .tar.gz or another tar archive, a .zip, a .deb or an .rpm."
            )
        if any(other["name"] == file["name"] and other is not file for other in found):
            raise FleetError(f"{FILES} has two files named {file['name']}. Put each one's architecture in its name.")
    return found


def is_package(file: SentFile) -> bool:
    return file["name"].lower().endswith((".deb", ".rpm"))


def plan(
    cards: Mapping[str, Sequence[PlannedCard]], driver: str | None, system: System, settings: NodeSettings
) -> list[Part]:
    """`driver` is the version of NVIDIA's driver that this run leaves, if it knows."""
    if not cards:
        return []
    wanted = [tool for tool in settings["burnin_tools_install"] if _VENDORS[tool] in (None, *cards)]
    cuda = _cuda(cards["nvidia"], driver, system) if "nvidia" in map(_VENDORS.get, wanted) else _LAST_CUDA_12
    missing = {tool: names for tool in wanted if (names := _missing(tool, cuda, system, settings))}
    return [_packages(wanted, missing, system, settings), *(_files(system, settings) if "nvidia" in cards else ())]


def _cuda(cards: Sequence[PlannedCard], driver: str | None, system: System) -> tuple[int, int]:
    packaged = nvidia_names.installed(system["packages"])
    version = driver or (packaged and packaged.version) or system["drivers"].get("nvidia", {}).get("version")
    if not version:
        raise FleetError("The tools must fit NVIDIA's driver, and none is installed. Run accel.fleet.provision first.")
    minors = [minor for branch, minor in _CUDA_13.items() if int(version[:3]) >= branch]
    is_old = any(nvidia_names.is_before_turing(card.device_id) for card in cards)  # CUDA 13 has dropped these
    return (13, minors[-1]) if minors and not is_old else _LAST_CUDA_12


def _missing(tool: Tool, cuda: tuple[int, int], system: System, settings: NodeSettings) -> list[str]:
    """Return the packages to install. Whichever version of a tool the node has is kept."""
    whole = [name for name, package in system["packages"].items() if package["is_whole"]]
    if named := settings["burnin_tools_packages"].get(tool):
        return [name for name in named if name not in whole]
    (major, minor), dcgm = cuda, "datacenter-gpu-manager"
    # One name serves NCCL's builds for every CUDA, and the newest may be too new for the driver.
    nccl = f"libnccl2=*+cuda{major}.?" if platforms.uses_apt(system) else f"libnccl-2.*-*+cuda{major}.*"
    # Each package, with the patterns of those that do its job too.
    needs: dict[Tool, dict[str, list[str]]] = {
        "dcgm": {
            f"{dcgm}-4-cuda{major}": [dcgm],
            f"{dcgm}-4-proprietary": [dcgm],
            f"{dcgm}-4-proprietary-cuda{major}": [dcgm],
        },
        "cublas": {
            f"libcublas-{major}-{minor}": [f"libcublas-{major}-*", f"libcublas{major}"],
            f"cuda-cudart-{major}-{minor}": [f"cuda-cudart-{major}-*", f"libcudart{major}"],  # for gpu_burn
        },
        "nccl": {nccl: ["libnccl2", "libnccl"]},
        "perftest": {"perftest": []},
        "rvs": {"rocm-validation-suite": ["rocm-validation-suite*", "amdrocm*-rvs"]},
    }
    return [name for name, others in needs[tool].items() if not any(in_family(have, [name, *others]) for have in whole)]


def _packages(
    wanted: Sequence[Tool], missing: Mapping[Tool, list[str]], system: System, settings: NodeSettings
) -> Part:
    unit = system["units"][nvidia.DCGM]
    starts_dcgm = "dcgm" in missing or (
        "dcgm" in wanted and unit["exists"] and not (unit["enabled"] and unit["active"])
    )
    can_run = bool(system["loaded"]["nvidia"])
    part = Part(
        PACKAGES,
        f"install {', '.join(missing)}" if missing else f"keep {', '.join(wanted) or 'what is there'}",
        services=[nvidia.DCGM] if starts_dcgm and (can_run or "dcgm" in missing or not unit["enabled"]) else [],
        verified=can_run,
    )
    vendors, sources = set(map(_VENDORS.get, missing)), []
    if "nvidia" in vendors:
        platforms.require(system, platforms.NVIDIA_SYSTEMS, "NVIDIA's test tools")
        sources += repositories.needed("nvidia", system, settings)
    if "amd" in vendors:
        platforms.require(system, platforms.AMD_SYSTEMS, "RVS", ["x86_64"])
        sources += repositories.needed("rocm", system, settings, settings["burnin_tools_rocm_version"])
    return part._replace(
        repositories=sources,
        is_borrowing=True,
        preferred="repo.radeon.com" if "amd" in vendors else None,  # Ubuntu's own ROCm has higher version numbers
        tools=[name for names in missing.values() for name in names],
        commands=[["ldconfig"]] if "nvidia" in vendors else [],
    )


def _files(system: System, settings: NodeSettings) -> list[Part]:
    listed, foreign = settings["burnin_tools_files"], ".rpm" if platforms.uses_apt(system) else ".deb"
    fitting = [
        each for each in listed if each["arch"] in (None, system["arch"]) and not each["name"].lower().endswith(foreign)
    ]
    if listed and not fitting:
        raise FleetError(f"{FILES} has nothing for {system['os']} on {system['arch']}. Add a build for it.")
    missing = [each for each in fitting if each["sha256"] not in system["tool_files"]]
    needs_tar = (
        any(re.search(r"\.t(ar|gz)", each["name"].lower()) for each in missing) and "tar" not in system["packages"]
    )
    summary = f"{'install' if missing else 'keep'} {', '.join(each['name'] for each in missing or fitting)}"
    part = Part(FILES, summary, is_borrowing=True, tools=["tar"] if needs_tar else [], tool_files=missing)
    return [part] if fitting else []
