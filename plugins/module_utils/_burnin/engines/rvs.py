"""The engine for the stress module of AMD's ROCm Validation Suite. Its own verdict uses the best interval only."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from ..._errors import FleetError
from ..._hardware.text import read
from ..._records import Card
from ..job_types import EngineStep, ProposedStage, Stage, Step
from .interface import WITH_PLAYBOOK, Launch, LineReader, Work, load_stage, locate

VENDOR = "amd"

_OLDEST_ROCM = (6, 2)
_TOO_OLD = "Before ROCm 6.2, rvs prints its results in a form that is not read here. Install a later one."
_RAMP_S, _SIZE = 5, 8192
_ARITHMETIC = {"fp32": {"ops_type": "sgemm"}, "fp64": {"ops_type": "dgemm"}, "tensor": {"data_type": "fp16_r"}}
_RESULT = re.compile(r"\[RESULT\] \[ *([0-9]{1,12})\.([0-9]{1,6}) *\] \[.*?\] \[GPU:: *([0-9]+)\] (.*)")


def find(root: Path, tool_path: str | None) -> str:
    return locate(("rvs",), tool_path, [Path("opt/rocm/bin")], root, f"it {WITH_PLAYBOOK}")


def usual_seconds(step: Step) -> int:
    return step["duration"]


def stages(step: EngineStep, cards: Sequence[Card], root: Path) -> list[ProposedStage]:
    rocm = read(Path(step["program"]).parent.parent / ".info/version") if step.get("program") else None
    if rocm and (0, 0) < tuple(map(int, re.findall(r"[0-9]+", rocm)[:2])) < _OLDEST_ROCM:
        raise FleetError(f"The node has ROCm {rocm[:20]}. {_TOO_OLD}")
    for card in cards:
        where, mode = card["pci"]["address"], card["partition"].get("compute") if card["partition"] else None
        if mode not in (None, "SPX"):
            raise FleetError(f"{where} is partitioned as {mode}, and cannot be burned whole. Set it to SPX.")
        if not card["kfd_id"]:
            raise FleetError(f"ROCm's compute driver does not list {where}. Check /sys/class/kfd and the kernel log.")
    return [{**load_stage(step, cards), "memory": None}]


def launches(stage: Stage, cards: Sequence[Card], root: Path, folder: Path) -> list[Launch]:
    found = []
    for card in cards:
        action = {
            "name": "burnin",
            "module": "gst",
            "device": str(card["kfd_id"]),
            "duration": stage["duration"] * 1000,
            "ramp_interval": _RAMP_S * 1000,
            "log_interval": min(3000, stage["duration"] * 100),
            "hot_calls": 20,
            "self_check": True,  # each product against the one before
            "copy_matrix": False,
            "target_stress": 0,  # its peers and thresholds judge the rate
            **dict.fromkeys(("matrix_size_a", "matrix_size_b", "matrix_size_c", "lda", "ldb", "ldc", "ldd"), _SIZE),
            "matrix_init": "rand",
            "transa": 1,
            "transb": 0,
            "alpha": 1,
            "beta": 0,
            **_ARITHMETIC[stage["precision"]],
        }
        settings = folder / f"rvs-{card['kfd_id']}.conf"
        settings.write_text(json.dumps({"actions": [action]}, indent=2))  # JSON is YAML too
        command = [stage["program"], "-c", str(settings)]
        found.append(Launch([card], command, Intervals(str(card["kfd_id"]), stage["duration"]), on_terminal=True))
    return found


class Intervals(LineReader):
    def __init__(self, gpu_id: str, duration: int) -> None:
        super().__init__()
        self._gpu_id, self._duration = gpu_id, duration
        self._ramped_up: float | None = None
        self._work = Work(unchecked=["AMD cards' results, if this rvs is too old to have a self-check"])

    def work(self, member: int = 0) -> Work:
        return self._work

    def _line(self, line: str) -> None:
        work, result = self._work, _RESULT.search(line)
        if re.search(r"RVS-ERROR|\[ERROR", line) and len(work.complaints) < 5:
            work.complaints.append(line.strip()[:200])
            work.find("setup", line)
        if not result and re.search(r"\[RESULT\] .*\] gst [0-9]+ ", line):
            work.complaints[:] = [_TOO_OLD]
        work.errors += "self-check error" in line  # printed only for a difference
        if not result or result[3] != self._gpu_id:
            return
        # The part after the dot is microseconds without leading zeros.
        now, said = int(result[1]) + int(result[2]) / 1e6, result[4]
        rate, met = re.fullmatch(r"GFLOPS ([0-9]{1,12})(\.[0-9]*)?\s*", said), re.search(r"met: *(TRUE|FALSE)", said)
        if "End of GPU ramp up" in said:
            self._ramped_up = now
        elif rate and int(rate[1]) and self._ramped_up is not None:
            work.reached_percent = round(100 * (now - self._ramped_up) / self._duration, 1)
            work.add_batch(work.reached_percent, int(rate[1]))
        elif met:
            work.claims = "ok"
            if met[1] == "FALSE":
                work.find("check_failed", f"rvs: {said}")
