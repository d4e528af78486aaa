"""The plan for Ascend Docker Runtime. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import FleetError
from ..packages.versions import numbers
from ..part import Part
from ..records import Installer, NodeSettings, PlannedCard, System
from . import ascend, run_files

PROGRAM = f"{ascend.HOME}/Ascend-Docker-Runtime/ascend-docker-runtime"
_ASKS_FROM = [26, 1]  # the first version that has a licence to accept


def plan(cards: Sequence[PlannedCard], system: System, settings: NodeSettings) -> Part:
    have = system["ascend"]["runtime"]
    file = run_files.fitting(
        settings["container_runtime_ascend_files"], "runtime", ascend.family_of(cards), system["arch"]
    )
    if not (file or have):
        raise FleetError(
            f"container_runtime_ascend_files has no Ascend-docker-runtime for {system['arch']}. "
            "Add its path and sha256."
        )
    if not file or file["version"] == have:
        return Part("ascend_runtime", f"keep {have}")
    if numbers(file["version"]) >= _ASKS_FROM:
        run_files.require_licence(file, settings)
    installer: Installer = {**file, "flags": ["--upgrade" if have else "--install"]}
    return Part("ascend_runtime", f"install Ascend Docker Runtime {file['version']}", installers=[installer])
