"""The engine for nccl-tests' all-reduce between a node's cards. Its "0 OK" is also printed when nothing was checked."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Sequence
from pathlib import Path

from ..._errors import FleetError
from ..._records import Card
from ..job_types import EngineStep, ProposedStage, Stage, Step
from .interface import FROM_FILES, Launch, LineReader, Work, checks_stage, locate, visible_devices

VENDOR = "nvidia"

_USUAL_S, _LIMIT_S = 60, 900
_HOMES = ("opt/nccl-tests/build", "opt/nccl-tests", "usr/local/bin")
_FOOTER = re.compile(r"Out of bounds values *: *([0-9]+) *(OK|FAILED)")


def find(root: Path, tool_path: str | None) -> str:
    return locate(("all_reduce_perf",), tool_path, [Path(home) for home in _HOMES], root, f"nccl-tests {FROM_FILES}")


def usual_seconds(step: Step) -> int:
    return _USUAL_S


def stages(step: EngineStep, cards: Sequence[Card], root: Path) -> list[ProposedStage]:
    if len(cards) < 2:
        raise FleetError("nccl needs two cards or more, as one has no link to test. Choose another engine.")
    # It holds three buffers of this size on each card.
    room = min(card["memory_total_mib"] or 8192 for card in cards) // 5
    return [checks_stage(cards, _USUAL_S, _LIMIT_S, {"largest_mib": max(32, min(8192, 1 << int(math.log2(room))))})]


def launches(stage: Stage, cards: Sequence[Card], root: Path, folder: Path) -> list[Launch]:
    flags = ["-b", "32M", "-e", f"{stage['largest_mib']}M", "-f", "2", "-g", str(len(cards)), "-c", "1", "-n", "50"]
    return [Launch(cards, [stage["program"], *flags], Table(len(cards)), visible_devices(cards))]


class Table(LineReader):
    """The columns differ by version, and are taken from the header."""

    def __init__(self, ranks: int) -> None:
        super().__init__()
        self._expected, self._ranks = ranks, 0
        self._header: list[str] = []
        self._work = Work()
        self._largest, self._rows, self._checked_rows = 0, 0, 0
        self._footer: str | None = None

    def _line(self, line: str) -> None:
        words, footer = line.lstrip("# ").split(), _FOOTER.search(line)
        if words[:2] == ["size", "count"]:
            self._header = words
        elif words[:1] == ["Rank"]:
            self._ranks += 1
        elif footer:
            self._footer = footer[2]
            if footer[1].strip("0"):
                self._work.find(
                    "node_check_failed", f"nccl: {footer[1][:20]} checks found wrong data between the cards."
                )
        elif re.search(r"Test (NCCL|CUDA) failure|error while loading", line):
            self._work.find("node_check_failed" if "uncorrectable" in line else "setup", line)
        elif self._header and len(words) == len(self._header) and re.fullmatch("[0-9]{1,15}", words[0]):
            self._row(int(words[0]), list(zip(self._header, words)))

    def _row(self, size: int, cells: list[tuple[str, str]]) -> None:
        def numbers(*names: str) -> list[float]:
            values = [text for name, text in cells if name in names]
            return [float(text) for text in values if re.fullmatch(r"[0-9]{1,20}(\.[0-9]+)?(e[+-][0-9]{1,2})?", text)]

        self._rows += 1
        self._checked_rows += bool(numbers("#wrong", "error"))
        # The older column `error` is a rounding distance, which only the footer judges.
        self._work.errors += int(sum(numbers("#wrong")))
        if size >= self._largest and numbers("busbw"):  # the average over all sizes says little
            self._largest, self._work.measures = size, {"busbw_gbps": numbers("busbw")[0]}

    def work(self, member: int = 0) -> Work:
        work = copy.deepcopy(self._work)
        told = any(code == "node_check_failed" for code, _message in work.findings)
        if not told and (work.errors or self._footer == "FAILED"):
            work.find("node_check_failed", "nccl found wrong data between the cards.")
        work.errors = 0  # they belong to no one card
        if work.findings or not (self._footer and self._rows):
            return work
        if self._ranks < max(2, self._expected) or not work.measures.get("busbw_gbps"):
            work.find("no_work", f"nccl ran with {self._ranks} ranks, and so did not exercise every link.")
        elif self._checked_rows < self._rows:
            work.find("skipped", "nccl measured the bandwidth, but did not check the data.")
        else:
            work.passed.append("all_reduce")
        return work
