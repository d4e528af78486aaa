"""The engine for Huawei's ascend-dmi: its power test as the load, then its diagnoses, one process at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..._errors import FleetError
from ..._records import Card
from ..job_types import EngineStep, ProposedStage, Stage, Step
from .interface import Launch, LineReader, Work, checks_stage, locate

VENDOR = "huawei"

_HOME = "usr/local/Ascend"
_SHORTEST_S, _LONGEST_S = 60, 604800
_INSTALL = "the toolbox and CANN with the playbook accel.fleet.provision, from their files in driver_ascend_files"
_THOROUGH = ("standard", "soak")
# The diagnoses of a chip's links, and the families that may have each. Some boards lack them, and skip them.
_LINKS = {
    "network": ("ascend-910", "ascend-910b", "ascend-910c"),
    "signalQuality": ("ascend-310p", "ascend-910b", "ascend-910c"),
}
_WITH_ENVIRONMENT = 'for each in "$1" "$2"; do [ -r "$each" ] && . "$each"; done; shift 2; exec "$@"'
_STATUS = re.compile(r"\b(PASS|HEALTH|SKIP|FAIL|ERROR|(?:[A-Z]+_)?WARN)\b")
_GOOD = frozenset(("PASS", "HEALTH"))
_CHIPS = re.compile(r"\bDevice *([0-9]{1,3}(?: *, *[0-9]{1,3})*)", re.I)


def find(root: Path, tool_path: str | None) -> str:
    return locate(("ascend-dmi",), tool_path, [Path(_HOME, "toolbox/latest/Ascend-DMI/bin")], root, _INSTALL)


def usual_seconds(step: Step) -> int:
    return step["duration"] + _diagnosis_seconds(step["level"] or 2)


def _diagnosis_seconds(level: int) -> int:
    return 900 if level > 1 else 120


def stages(step: EngineStep, cards: Sequence[Card], root: Path) -> list[ProposedStage]:
    duration, level = step["duration"], step["level"] or (3 if step.get("preset") in _THOROUGH else 2)
    if not _SHORTEST_S <= duration <= _LONGEST_S:
        raise FleetError(f"duration is {duration} s. ascend-dmi takes from 1m to 7d.")
    if step["leaves_cards_out"]:
        raise FleetError("ascend-dmi's power test loads every chip. Leave devices at all.")
    if any(card["index"] is None for card in cards):
        raise FleetError("npu-smi gives no logic id for some chips. Check `npu-smi info -m`.")
    inference = any("310" in f"{card['family']} {card['product']}" for card in cards)
    memory = "chipMemory" if inference else "hbm"
    items = ["driver", "device", *([memory, "aiflops", "bandwidth"] if level > 1 else [])]
    found: list[ProposedStage] = [
        {"kind": "soak", "cards": cards, "seconds": duration, "limit": duration, "duration": duration, "part": "power"},
        checks_stage(
            cards, _diagnosis_seconds(level), 3 * 3600, {"part": "diagnosis", "level": min(level, 2), "items": items}
        ),
    ]
    stressed = ["aicore"] if level >= 3 and not inference else []
    if level >= 4:
        stressed.append(memory)
    links = [item for item, families in _LINKS.items() if all(card["family"] in families for card in cards)]
    if links and level >= 3:
        found.append(checks_stage(cards, 120, 3600, {"part": "links", "items": links}))
    return found + [
        checks_stage(cards, 1800, 6 * 3600, {"part": f"{item} stress", "items": [item]}) for item in stressed
    ]


def launches(stage: Stage, cards: Sequence[Card], root: Path, folder: Path) -> list[Launch]:
    chips = [str(card["index"]) for card in cards]
    if stage["kind"] == "soak":
        flags = ["-p", "--dur", str(stage["duration"]), "--it", "5", "--pm", "history"]
    else:
        stress = ["-s"] if stage["part"].endswith("stress") else []
        flags = ["--dg", *stress, "-i", ",".join(stage["items"]), "-d", ",".join(chips)]
    scripts = [str(root / _HOME / package / "set_env.sh") for package in ("ascend-toolkit", "toolbox")]
    # Without -q it waits for an answer.
    command = ["/bin/bash", "-c", _WITH_ENVIRONMENT, "ascend-dmi", *scripts, stage["program"], *flags, "-q"]
    return [Launch(cards, command, Diagnosis(chips, stage.get("items", [])))]


class Diagnosis(LineReader):
    """Each item is a heading, then a status for all chips or for each, then lines about the chips at fault."""

    def __init__(self, chips: Sequence[str], items: Sequence[str]) -> None:
        super().__init__()
        self._chips, self._items = chips, [item.lower() for item in items]
        self._item: str | None = None
        self._statuses: dict[tuple[str, str | None], set[str]] = {}  # by item and chip, or None for all chips
        self._blamed: dict[tuple[str, str], str] = {}
        self._stray: str | None = None
        self._last_line = ""

    def _line(self, line: str) -> None:
        said, statuses = line.strip("* \t")[:200], set(_STATUS.findall(line))
        self._last_line = said or self._last_line
        heading = re.fullmatch(r"\s*(\w+):\s*([A-Z_]*)\s*", line)
        if heading:
            self._item = heading[1].lower() if heading[1].lower() in self._items else None
        if not self._item:
            self._stray = self._stray or (said if statuses - _GOOD else None)
            return
        named = {chip for ids in _CHIPS.findall(line) for chip in re.findall("[0-9]+", ids)}.intersection(self._chips)
        for chip in named or [None]:
            self._statuses.setdefault((self._item, chip), set()).update(statuses)
        for chip in named if not statuses or statuses - _GOOD - {"SKIP"} else ():
            self._blamed.setdefault((self._item, chip), said)

    def work(self, member: int = 0) -> Work:
        work = Work(complaints=[self._last_line] if self._last_line else [])
        work.claims = "others_faulty" if self._blamed else None
        if self._stray:
            work.find("not_understood", f"ascend-dmi said, of no item that was asked for: {self._stray}")
        for item in self._items:
            self._judge(work, item, self._chips[member])
        return work

    def _judge(self, work: Work, item: str, chip: str) -> None:
        statuses = self._statuses.get((item, None), set()) | self._statuses.get((item, chip), set())
        bad, blame = ", ".join(sorted(statuses - _GOOD - {"SKIP"})), self._blamed.get((item, chip))
        anyone = any(blamed == item for blamed, _chip in self._blamed)
        if bad == "GENERAL_WARN" and item != "aicore" and (blame or not anyone):
            work.find("check_warned", f"{item}: {bad}. {blame or 'It names no chip.'}")
        elif bad and (blame or not anyone):
            work.find(
                "check_failed" if blame else "node_check_failed", f"{item}: {bad}. {blame or 'It names no chip.'}", item
            )
        elif "SKIP" in statuses and item in map(str.lower, _LINKS):
            work.unchecked.append(f"ascend-dmi's {item}, which it skipped")
            work.nothing_to_test = True
        elif "SKIP" in statuses:
            work.find("skipped", f"ascend-dmi skipped {item}.")
        elif statuses and not blame:
            work.passed.append(item)
        else:
            work.find("not_understood", f"ascend-dmi gave no clear status for {item}: {blame or self._last_line}")
