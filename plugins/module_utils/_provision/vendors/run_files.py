"""Huawei's `.run` packages: what their names say, and which of them fit a node. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._errors import FleetError
from ..records import ListedFile, RunFile, RunFileKind

_NAME = re.compile(
    r"(?:(?:ascend-hdk-(?P<chip>\w+)|atlas-(?P<atlas>\w+)-hdk)-npu|ascend-mindx|ascend-docker)"
    r"-(?P<kind>driver|firmware|toolbox|runtime)_(?P<version>[a-z0-9.]+)(?:_linux-(?P<arch>aarch64|x86[-_]64))?\.run"
)
_KINDS: tuple[RunFileKind, ...] = ("driver", "firmware", "toolbox", "runtime")
_CHIPS = {"a3": "910c", "a2": "910b"}


def described(variable: str, files: Sequence[ListedFile]) -> list[RunFile]:
    found: list[RunFile] = []
    for file in files:
        name, digest = file["path"].rpartition("/")[2], file["sha256"].strip().lower().removeprefix("sha256:")
        parts = _NAME.fullmatch(name.lower())
        if not parts:
            raise FleetError(
                f"{variable} has {name!r}. Keep the name that Huawei gave it, such as "
                "Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run, and unpack a .zip first."
            )
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise FleetError(f"{variable} has no SHA-256 for {name}. Give the 64 digits that sha256sum prints.")
        chip = parts["chip"] or parts["atlas"]
        found.append(
            {
                "path": file["path"],
                "name": name,
                "sha256": digest,
                "family": chip and f"ascend-{_CHIPS.get(chip, chip)}",
                "kind": next(kind for kind in _KINDS if kind == parts["kind"]),
                "version": parts["version"],
                "arch": parts["arch"] and parts["arch"].replace("-", "_"),
            }
        )
    return found


def fitting(files: Sequence[RunFile], kind: RunFileKind, family: str, arch: str) -> RunFile | None:
    found = [
        each
        for each in files
        if each["kind"] == kind and each["family"] in (None, family) and each["arch"] in (None, arch)
    ]
    if len(found) > 1:
        raise FleetError(f"Both {found[0]['name']} and {found[1]['name']} fit this node. List only one.")
    return found[0] if found else None
