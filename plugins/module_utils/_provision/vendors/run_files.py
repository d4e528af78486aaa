"""Huawei's `.run` packages: what their names say, and which of them fit a node. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._errors import FleetError
from .. import sent_files
from ..records import ListedFile, NodeSettings, RunFile, RunFileKind, SentFile

_CHIP = r"(?P<chip>\w+)"
_NAMES: tuple[tuple[RunFileKind, str], ...] = (
    ("driver", rf"ascend-hdk-{_CHIP}-npu-driver"),
    ("driver", rf"atlas-{_CHIP}-hdk-npu-driver"),
    ("firmware", rf"ascend-hdk-{_CHIP}-npu-firmware"),
    ("firmware", rf"atlas-{_CHIP}-hdk-npu-firmware"),
    ("cann", "ascend-cann-toolkit"),
    ("kernels", rf"ascend-cann-kernels-{_CHIP}"),
    ("kernels", rf"atlas-{_CHIP}-cann-kernels"),
    ("kernels", rf"ascend-cann-{_CHIP}-ops"),  # their name from CANN 8.5 on
    ("toolbox", "ascend-mindx-toolbox"),
    ("runtime", "ascend-docker-runtime"),
)
_ENDING = r"_(?P<version>[a-z0-9.]+)(?:_linux(?:-(?:aarch64|x86[-_]64))?)?\.run"
_CHIPS = {"a3": "910c", "a2": "910b"}


def described(variable: str, files: Sequence[ListedFile]) -> list[RunFile]:
    return [_described(variable, sent_files.described(variable, file)) for file in files]


def _described(variable: str, file: SentFile) -> RunFile:
    name = file["name"]
    for kind, start in _NAMES:
        if parts := re.fullmatch(start + _ENDING, name.lower()):
            chip = parts.groupdict().get("chip")
            family = chip and f"ascend-{_CHIPS.get(chip, chip)}"
            return {**file, "kind": kind, "version": parts["version"], "family": family}
    if re.fullmatch(r"ascend-cann-(nnrt|nnae|nnal)_.*", name.lower()):
        raise FleetError(f"{variable} has {name}. Of CANN, only the toolkit and its kernels are installed. List those.")
    raise FleetError(
        f"{variable} has {name!r}. Keep the name that Huawei gave it, such as "
        "Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run, and unpack a .zip first."
    )


def require_licence(file: RunFile, settings: NodeSettings) -> None:
    if not settings["provision_accept_ascend_licence"]:
        raise FleetError(
            f"{file['name']} installs only if you accept Huawei's licence. Read it, and set "
            "provision_accept_ascend_licence to true."
        )


def fitting(files: Sequence[RunFile], kind: RunFileKind, family: str, arch: str) -> RunFile | None:
    found = [
        each
        for each in files
        if each["kind"] == kind and each["family"] in (None, family) and each["arch"] in (None, arch)
    ]
    if len(found) > 1:
        raise FleetError(f"Both {found[0]['name']} and {found[1]['name']} fit this node. List only one.")
    return found[0] if found else None
