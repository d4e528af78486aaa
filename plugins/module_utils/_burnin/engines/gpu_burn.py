"""The engine for gpu_burn, which exits 0 on faulty cards and prints OK for hung ones. Only its progress counts."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..._errors import FleetError
from ..._hardware.nvidia.backend import find_smi
from ..._records import Card
from ..job_types import EngineStep, ProposedStage, Stage, Step
from .interface import (
    FROM_FILES,
    Launch,
    LineReader,
    Work,
    check_memory,
    load_stage,
    locate,
    memory_text,
    visible_devices,
)

VENDOR = "nvidia"

_PRECISION_FLAGS = {"fp32": [], "fp64": ["-d"], "tensor": ["-tc"]}
_COMPLAINTS_KEPT = 5
# Other cards reach at most about 2 TFLOP/s in fp64. A batch has a product of 1.1 TFLOP for each 512 MiB.
_FAST_FP64, _CUT_DOWN = ("6.0", "7.0", "8.0", "9.0", "10.0"), r"\b(H20|H800)\b"
_SLOW_PRODUCT_S, _FP64_MATRIX_MIB, _LEAST_BATCHES = 0.55, 512, 3
_RECORD = re.compile(r"(-?[0-9]{1,12}\.[0-9])% +proc'd: (.*?) +errors: (.*?) *temps:(.*)")
_BATCHES = re.compile(r"(-?[0-9]{1,12}) \(([0-9]{1,12}|-?inf|-?nan) Gflop/s\)")
# A dash followed by a space separates the columns. One followed by a digit is a counter that overflowed.
_ERRORS = re.compile(r"(-?[0-9]{1,20})(?: +\((WARNING|DIED)!\))?")
_COMPLAINT = re.compile(
    r"(Couldn't init|No CUDA devices|Failure during compute|No clients are alive|terminate called).*"
)


def find(root: Path, tool_path: str | None) -> str:
    return locate(("gpu_burn", "gpu-burn"), tool_path, [Path("opt/gpu-burn")], root, f"it {FROM_FILES}")


def usual_seconds(step: Step) -> int:
    return step["duration"]


def stages(step: EngineStep, cards: Sequence[Card], root: Path) -> list[ProposedStage]:
    for card in cards:
        # Two inputs and two results: with a single result there is nothing to compare, and every card is OK.
        check_memory(step, card, 2048 if step["precision"] == "fp64" else 1024)
        if step["precision"] == "fp64" and not has_fast_fp64(card):
            _refuse_slow_batches(step, card)
    if not find_smi(root):
        raise FleetError("gpu_burn crashes without nvidia-smi. Install the driver's utilities, or use builtin.")
    return [load_stage(step, cards)]


def has_fast_fp64(card: Card) -> bool:
    """Return whether the card is fast in fp64. One of unknown kind is taken to be."""
    return card["compute_capability"] in (None, *_FAST_FP64) and not re.search(_CUT_DOWN, card["product"] or "")


def _refuse_slow_batches(step: EngineStep, card: Card) -> None:
    memory_mib = step["memory"].get("mib") or (card["memory_total_mib"] or 0) * step["memory"]["percent"] // 100
    least_s = _LEAST_BATCHES * _SLOW_PRODUCT_S * (memory_mib // _FP64_MATRIX_MIB - 2)
    if step["duration"] < least_s:
        raise FleetError(
            f"{card['product']} is slow in fp64, and needs over {least_s:.0f} s for {_LEAST_BATCHES} batches. Choose "
            "the precision fp32, a longer duration or less memory."
        )


def launches(stage: Stage, cards: Sequence[Card], root: Path, folder: Path) -> list[Launch]:
    program = stage["program"]
    # It loads its compare kernel from the working folder. A path given with -c could be mistaken for other flags.
    homes = (Path(program).parent, root / "usr/share/gpu-burn")
    home = next((each for each in homes if any(each.glob("compare.*"))), homes[0])
    # The time must come last. Columns do not say which card they are, so each process sees one.
    flags = ["-m", memory_text(stage["memory"] or {}), *_PRECISION_FLAGS[stage["precision"]], str(stage["duration"])]
    smi = find_smi(root)  # it may be in a driver container, and not on PATH
    variables = {"PATH": os.pathsep.join([*os.get_exec_path(), os.path.dirname(smi.path)])} if smi else {}
    return [
        Launch([card], [program, *flags], Output(), {**variables, **visible_devices([card])}, home) for card in cards
    ]


class Output(LineReader):
    def __init__(self) -> None:
        super().__init__()
        self._previous = ""
        self._shared = Work()  # what is said of the whole run
        self._columns: list[Work] = []
        self._processed: list[int] = []
        self._window_errors: list[int] = []

    def columns(self) -> list[Work]:
        shared = {
            name: getattr(self._shared, name)
            for name in ("seconds_accepted", "reached_percent", "force_killed", "went_back", "complaints")
        }
        return [
            replace(work, errors=work.errors + window, **shared)
            for work, window in zip(self._columns, self._window_errors)
        ]

    def work(self, member: int = 0) -> Work:
        columns = self.columns()
        if len(columns) > 1:
            return Work(complaints=[f"it burned {len(columns)} cards where it was shown one"])
        work = columns[0] if columns else self._shared
        # gpu_burn does not notice a worker that fails after the last record.
        return replace(work, died=work.died or any(said.startswith("Failure") for said in work.complaints))

    def _column(self, position: int) -> Work:
        while len(self._columns) <= position:
            self._columns.append(Work())
            self._processed.append(0)
            self._window_errors.append(0)
        return self._columns[position]

    def _line(self, line: str) -> None:
        if line == self._previous:
            return
        self._previous = line
        record = _RECORD.search(line)
        if record:
            self._record(float(record[1]), _BATCHES.findall(record[2]), _ERRORS.findall(record[3]))
        said = record[4] if record else line  # stderr, where it is merged, is glued to a record's end
        complaint, complaints = _COMPLAINT.search(said), self._shared.complaints
        if complaint and len(complaints) < _COMPLAINTS_KEPT and complaint[0].strip()[:200] not in complaints:
            complaints.append(complaint[0].strip()[:200])
        if not record:
            self._remark(line)

    def _remark(self, line: str) -> None:
        accepted = re.search(r"Burning for ([0-9]{1,9}) sec", line)
        claim = re.fullmatch(r"\s*GPU ([0-9]{1,2}): (OK|FAULTY)\s*", line)
        if accepted:
            self._shared.seconds_accepted = int(accepted[1])
        elif claim:
            self._column(int(claim[1])).claims = claim[2].lower()
        elif "SIGKILL" in line:
            self._shared.force_killed = True
        elif "Summary at:" in line:  # the error counts start again from 0 here
            for work, errors in zip(self._columns, self._window_errors):
                work.errors += errors
            self._window_errors = [0] * len(self._columns)

    def _record(self, percent: float, batches: list[tuple[str, str]], errors: list[tuple[str, str]]) -> None:
        if len(batches) != len(errors):
            return
        self._shared.went_back |= percent < self._shared.reached_percent
        self._shared.reached_percent = max(self._shared.reached_percent, percent)
        for position, ((processed, rate), (count, mark)) in enumerate(zip(batches, errors)):
            work = self._column(position)
            if mark == "DIED" or int(processed) < 0:
                work.died = True  # its rate is frozen and its error count is garbage
                continue
            self._window_errors[position] = max(self._window_errors[position], abs(int(count)), int(bool(mark)))
            # Records repeat at every event, so a rate is new only when the count of products has risen.
            if int(processed) > self._processed[position] and rate.isdecimal():
                self._processed[position] = int(processed)
                work.add_batch(percent, int(rate))
