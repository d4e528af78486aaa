"""The engine for `dcgmi diag`, of DCGM 3 and 4. A skipped test is no pass, and a passed one may carry an error."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._errors import FleetError
from ..._hardware.isolation import Deadline, in_processes
from ..._hardware.programs import Output, Tool
from ..._hardware.tables import dcgm_errors
from ..._records import Card
from ..job_types import EngineStep, ProposedStage, Stage, Step
from .interface import WITH_PLAYBOOK, Launch, Work, checks_stage, locate

VENDOR = "nvidia"

# By level: the usual seconds, the most that are allowed, and the tests that it adds and that must have run.
_LEVELS = {
    1: (30, 300, ()),
    2: (150, 1200, ("memory", "pcie")),
    3: (1200, 5400, ("diagnostic", "targeted_stress", "targeted_power")),
    4: (6000, 18000, ("memtest",)),
}
_LEVEL = 3
_MOST_BYTES = 8 << 20
_HOST_BANDWIDTH = re.compile(r"Host to GPU bandwidth:\s*([0-9]{1,6}(?:\.[0-9]+)?) GB/s")


def find(root: Path, tool_path: str | None) -> str:
    return locate(("dcgmi",), tool_path, [Path("usr/bin")], root, f"DCGM {WITH_PLAYBOOK}")


def usual_seconds(step: Step) -> int:
    return _LEVELS[step["level"] or _LEVEL][0]


def stages(step: EngineStep, cards: Sequence[Card], root: Path) -> list[ProposedStage]:
    level, ids = step["level"] or _LEVEL, _ids(step["program"])
    for card in cards:
        if card["uuid"] not in ids:
            raise FleetError(f"dcgmi does not list {card['uuid']}. Restart the service nvidia-dcgm.")
    usual_s, limit_s, _tests = _LEVELS[level]
    # It refuses a group of several models.
    groups = [
        [card for card in cards if card["product"] == name] for name in dict.fromkeys(c["product"] for c in cards)
    ]
    return [
        checks_stage(
            group, usual_s, limit_s, {"level": level, "loads": level > 1, "ids": [ids[card["uuid"]] for card in group]}
        )
        for group in groups
    ]


def _ids(program: str) -> dict[str | None, str]:
    """Return DCGM's number for each UUID."""
    deadline = Deadline(60)
    answer = in_processes({"": lambda: Tool(program, {}).run("discovery", "-l", deadline=deadline)}, deadline)[""]
    if not isinstance(answer, Output) or answer.code:
        said = answer.complaint() if isinstance(answer, Output) else answer
        raise FleetError(f"dcgmi cannot list the GPUs ({said}). Start the service nvidia-dcgm.")
    blocks = re.findall(r"^\| *([0-9]+) *\| *Name:[^+]*?Device UUID: *([\w-]+)", answer.stdout, re.M)
    return {uuid: number for number, uuid in blocks}


def launches(stage: Stage, cards: Sequence[Card], root: Path, folder: Path) -> list[Launch]:
    command = [stage["program"], "diag", "-r", str(stage["level"]), "-j", "-i", ",".join(stage["ids"])]
    without_ecc = [
        gpu_id for gpu_id, card in zip(stage["ids"], cards) if not (card["ecc"] and card["ecc"].get("enabled"))
    ]
    return [Launch(cards, command, Report(stage["ids"], stage["level"], without_ecc))]


class Report:
    """Keeps the JSON until it is whole."""

    def __init__(self, ids: Sequence[str], level: int, without_ecc: Collection[str] = ()) -> None:
        self._text = bytearray()
        self._level, self._ids, self._without_ecc = level, list(ids), without_ecc
        self._cards = [Work() for _id in ids]

    def work(self, member: int = 0) -> Work:
        return self._cards[member]

    def feed(self, stream: str, chunk: bytes) -> None:
        if stream == "stdout" and len(self._text) < _MOST_BYTES:
            self._text += chunk
        if chunk or stream != "stdout" or not self._text:
            return
        text, self._text = self._text.decode(errors="replace"), bytearray()
        try:
            self._read(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            for work in self._cards:
                work.find("not_understood", f"dcgmi gave no whole report: {text[:200]}")

    def _read(self, document: Mapping[str, Any]) -> None:
        report = document.get("DCGM Diagnostic") or document["DCGM GPU Diagnostic"]
        for holder in (document, report):
            for work in self._cards if holder.get("runtime_error") else ():
                work.find("setup", f"dcgmi: {holder['runtime_error']}")
        for category in _items(report.get("test_categories")):
            for test in _items(category.get("tests")):
                self._test(test, category.get("category") == "Deployment")
        if any(work.findings for work in self._cards):
            for work in self._cards:
                work.claims = "others_faulty"
        needed = [name for level, (*_times, names) in _LEVELS.items() if level <= self._level for name in names]
        for gpu_id, work in zip(self._ids, self._cards):
            failed = any(code == "check_failed" for code, _message in work.findings)
            # With ECC off DCGM skips its memory test, which is then named as not checked.
            excused = [*work.passed, *(["memory"] if gpu_id in self._without_ecc else [])]
            missing = [name for name in needed if name not in excused]
            if missing and not failed:
                work.find("skipped", f"dcgmi did not pass these tests of level {self._level}: {', '.join(missing)}.")

    def _test(self, test: Mapping[str, Any], deployment: bool) -> None:
        name = test["name"].lower().replace(" ", "_").replace("gpu_memory", "memory")
        results, summary = list(_items(test.get("results"))), test.get("test_summary") or {}
        # The summary repeats the cards' errors, and also holds those that belong to no card.
        said = [warning for result in results for warning in _warnings(result)]
        unowned = [warning for warning in _warnings(summary) if warning not in said]
        statuses = {str(result["status"]).lower() for result in results}
        if unowned or (str(summary.get("status")).lower() == "fail" and "fail" not in statuses):
            results.append({"status": summary.get("status"), "warnings": unowned})
        for result in results:
            owners = self._owners(result)
            shared = owners is None and len(self._cards) > 1
            for work in self._cards if owners is None else owners:
                _result(work, name, result, deployment, "node_check_failed" if shared else "check_failed")
                if str(result["status"]).lower() == "pass" and name not in work.passed and (deployment or not shared):
                    work.passed.append(name)

    def _owners(self, result: Mapping[str, Any]) -> list[Work] | None:
        ids = next((result[key] for key in ("entity_id", "gpu_id", "gpu_ids") if key in result), None)
        if ids is None or result.get("entity_group", "GPU") != "GPU":
            return None
        return [work for gpu_id, work in zip(self._ids, self._cards) if gpu_id in re.findall(r"[0-9]+", str(ids))]


def _items(items: Any) -> Iterator[Any]:
    return filter(None, [items] if isinstance(items, (str, dict)) else items or ())


def _warnings(result: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [{"warning": each} if isinstance(each, str) else each for each in _items(result.get("warnings"))]


def _result(work: Work, name: str, result: Mapping[str, Any], deployment: bool, failure: str) -> None:
    status, warnings = str(result["status"]).lower(), _warnings(result)
    for bandwidth in _HOST_BANDWIDTH.findall(" ".join(map(str, _items(result.get("info"))))):
        work.measures["host_gbps"] = float(bandwidth)
    if status in ("skip", "not run"):
        work.unchecked.append(f"DCGM's test {name}, which it skipped")
        return
    if status not in ("pass", "warn", "fail"):
        work.find("not_understood", f"{name} has the status {status}.")
        return
    if not warnings and status != "pass":
        warnings = [{}]
    for warning in warnings:
        text = str(warning.get("warning") or warning.get("warnings") or status)
        error_id, severity, category = (warning.get(f"error_{key}") for key in ("id", "severity", "category"))
        meaning = dcgm_errors.meaning(error_id, severity, category, text)
        # Before 3.3 nothing but the test's name tells a setup fault from worn memory.
        if not meaning and deployment and "retirement" not in name:
            meaning = "setup"
        if deployment and (meaning == "configuration" or name == "persistence_mode"):
            code = "check_warned"  # what it kept from running is missed as skipped
        elif meaning in ("setup", "configuration"):
            code = "setup"
        elif meaning == "watch" and status != "pass":
            code = "check_warned"
        else:
            code = {"fail": failure, "warn": "check_warned", "pass": "not_understood"}[status]
        work.find(code, f"{name}: {text}", name if code == failure else None)
