"""The engine that needs only NVIDIA's driver. Each card's process is this runtime's own `_burn-card`."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict

from ..._errors import FleetError
from ..._node import runtime
from ..._records import Card
from ..job_types import EngineStep, ProposedStage, Stage, Step
from .interface import FROM_FILES, Launch, LineReader, Work, check_memory, load_stage, visible_devices

VENDOR = "nvidia"

# Remove this once tests/hardware/test_builtin_engine.py has passed on a card, and record that in docs/verification.md.
CAVEAT = "The builtin engine has not yet been run on real hardware by its makers."
_LEAST_MIB, _OLDEST = 15, 5.0


def find(root: Path, tool_path: str | None) -> str:
    if tool_path:
        raise FleetError("The builtin engine has no program. Leave out tool_path.")
    return sys.executable


def usual_seconds(step: Step) -> int:
    return step["duration"]


def stages(step: EngineStep, cards: Sequence[Card], root: Path) -> list[ProposedStage]:
    for card in cards:
        check_memory(step, card, _LEAST_MIB)
        if float(card["compute_capability"] or _OLDEST) < _OLDEST:
            raise FleetError(f"{card['product']} is too old for the builtin engine. Install gpu_burn {FROM_FILES}.")
    return [{**load_stage(step, cards), "caveat": CAVEAT}]


def launches(stage: Stage, cards: Sequence[Card], root: Path, folder: Path) -> list[Launch]:
    asked = {
        "duration": stage["duration"],
        "memory": stage["memory"],
        "precision": stage["precision"],
        "root": str(root),
    }
    return [
        Launch(
            [card],
            [*runtime.python_for("_cli.main"), "_burn-card", json.dumps({**asked, "uuid": card["uuid"]})],
            Events(),
            visible_devices([card]),
        )
        for card in cards
    ]


class _Event(TypedDict, total=False):
    """A line of `_cuda.burn`. Its kind decides which of the other keys it has."""

    event: Literal["batch", "wrong", "unchecked", "failed", "done"]
    percent: float
    gflops: float
    measures: dict[str, float]
    test: str
    count: int
    what: str
    cause: str
    message: str
    tests: list[str]


class Events(LineReader):
    """Reads the JSON lines of `_cuda.burn`."""

    def __init__(self) -> None:
        super().__init__()
        self._work = Work()

    def work(self, member: int = 0) -> Work:
        return self._work

    def _line(self, line: str) -> None:
        try:
            self._event(json.loads(line))
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            self._work.complaints = [*self._work.complaints[-2:], line.strip()[:200]]  # a traceback ends in its cause

    def _event(self, event: _Event) -> None:
        work, kind = self._work, event["event"]
        if kind == "batch":
            if not all(map(math.isfinite, (event["percent"], event["gflops"], *event["measures"].values()))):
                raise ValueError
            work.reached_percent = event["percent"]
            work.add_batch(event["percent"], event["gflops"])
            work.measures = event["measures"]
        elif kind == "wrong":
            work.errors += event["count"]
            work.find("miscompare", f"Wrong results in the {event['test']} test.", event["test"])
        elif kind == "unchecked":
            work.unchecked.append(event["what"])
        elif kind == "failed":
            work.complaints.append(event["message"])
            work.died = event["cause"] != "setup"
            if event["cause"] != "unclear":
                work.find("setup" if event["cause"] == "setup" else "check_failed", event["message"])
        elif kind == "done":
            work.claims, work.passed = "ok", [test for test in map(str, event["tests"]) if test not in work.failed]
