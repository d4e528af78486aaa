"""Installs stand-ins for dcgmi, all_reduce_perf, ascend-dmi and rvs. A card's `under_load` decides what they say."""

from __future__ import annotations

import json

from .program import write_launcher
from .sysfs import kfd_id

FOLDERS = {
    "dcgmi": "usr/bin",
    "all_reduce_perf": "opt/nccl-tests/build",
    "ascend-dmi": "usr/local/Ascend/toolbox/latest/Ascend-DMI/bin",
    "rvs": "opt/rocm/bin",
    "nvidia-bug-report.sh": "usr/bin",
}


def write(root, programs, machine):
    for tool in machine.burn_tools:
        if tool not in FOLDERS:
            continue
        cards = [
            {"uuid": getattr(card, "uuid", None), "kfd_id": kfd_id(card), "behaviour": card.under_load}
            | {"sysfs": str(root / "sys/bus/pci/devices" / card.address), "npu_smi": str(programs / "npu-smi")}
            for card in machine.cards
        ]
        write_launcher(root / FOLDERS[tool] / tool, "burn_tools_program.py", tool, json.dumps(cards))
    if "ascend-dmi" in machine.burn_tools:
        (root / "usr/local/Ascend/toolbox/set_env.sh").write_text("export ASCEND_TOOLBOX_HOME=set\n")
