"""A failure stands until a burn at least as demanding has passed. It leaves a debt, which says what that takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..engines.interface import memory_text
from . import heat
from .findings import Finding, finding, is_new_failure

Record = Mapping[str, Any]

# Faults that may show only while the neighbours draw power and give off heat.
_OF_A_FULL_NODE = frozenset(("overheated", "hardware_slowdown", "throttled", "lost"))
_OF_HEAT_OR_POWER = _OF_A_FULL_NODE | {"rebooted"}
_SAME, _AT_LEAST = ("engine", "part", "precision"), ("duration", "level")


class Burn(NamedTuple):
    """What a job asked of one card, or of the whole node."""

    job: Record
    stages: Sequence[Record]
    reached: Mapping[str, float]  # the lowest value of each test
    kernel: Record
    works: Sequence[Record]
    power_limit_w: float | None  # the lowest
    is_light: bool = False
    card: Record | None = None  # None for the node

    @property
    def is_node(self) -> bool:
        return self.card is None

    @property
    def temperature_limit(self) -> int:
        return heat.limit(self.card or {}, "core", self.job["settings"]["max_temperature"])

    def tests(self, outcome: str) -> set[str]:
        return {name for work in self.works for name in work.get(outcome, ())}


def carry(
    debts: Sequence[Record], burn: Burn, reasons: Sequence[Finding], may_pay: bool
) -> tuple[list[Finding], list[Record]]:
    """The findings for the debts that this burn leaves unpaid, and all debts from now on."""
    clean = may_pay and all(reason["verdict"] == "warn" for reason in reasons)
    unpaid, findings = [], []
    for debt in debts:
        lacking = "; ".join(_lacking(debt, burn))
        if lacking or not clean:
            unpaid.append(debt)
            needs = f" To clear that, a burn needs: {lacking}." if lacking else ""
            when = f"In job {debt['job_id']}" if debt["job_id"] else "Since its last burn"
            message = f"{when}: {debt['reason']}{needs}"
            findings.append({**finding("failed_before", message), "verdict": debt["verdict"]})
    failures = [reason for reason in reasons if is_new_failure(reason)]
    if failures:
        new = _debt(burn, failures)
        unpaid = [*(debt for debt in unpaid if (debt["needs"], debt["verdict"]) != (new["needs"], new["verdict"])), new]
    return findings, unpaid


def _debt(burn: Burn, failures: Sequence[Finding]) -> Record:
    settings, codes = burn.job["settings"], {failure["code"] for failure in failures}
    floors: dict[str, float] = {}
    for failure in failures:
        if "floor" in failure and failure["verdict"] == "fail":
            floors[failure["test"]] = max(failure["floor"], floors.get(failure["test"], 0))
    needs = {
        "stages": [{name: stage.get(name) for name in (*_SAME, *_AT_LEAST, "memory")} for stage in burn.stages],
        "floors": floors,  # or a slow card would pass by being burned alone
        "max_temperature": burn.temperature_limit if "overheated" in codes else None,
        "is_own_limit": settings["max_temperature"] is None,
        "full_load": bool(codes & _OF_HEAT_OR_POWER),
        "kernel_log": bool(burn.kernel["events"]),
        "tests": sorted(burn.tests("failed")),
        "power_limit_w": burn.power_limit_w,
        "cards": max(len(burn.job["cards"]), burn.is_node * (settings["expected_cards"] or 0))
        if burn.is_node or codes & _OF_A_FULL_NODE
        else 0,
    }
    first = failures[0]
    return {"job_id": burn.job["job_id"], "verdict": first["verdict"], "reason": first["message"], "needs": needs}


def _lacking(debt: Record, burn: Burn) -> Iterator[str]:
    needs, settings = debt["needs"], burn.job["settings"]
    for needed in needs["stages"]:
        if not any(_covers(stage, needed) for stage in burn.stages):
            yield describe(needed)
    for test, floor in needs["floors"].items():
        if burn.reached.get(test, 0) < floor:
            yield f"at least {floor:g} in {test}"
    # In requirements stored without these two keys, 90 C was the default, and only `cards` tells of heat or power.
    was_default = needs.get("is_own_limit", needs["max_temperature"] == heat.USUAL_CORE_LIMIT_C)
    is_default_again = was_default and settings["max_temperature"] is None
    if needs["max_temperature"] and burn.temperature_limit > needs["max_temperature"] and not is_default_again:
        yield f"a max_temperature of {needs['max_temperature']} or less"
    if burn.is_light and needs.get("full_load", needs["cards"] > 0):
        yield "a load that draws at least half of the power limit"
    if needs["kernel_log"] and not burn.kernel["whole"]:
        yield "a kernel log that can be read"
    yield from (f"a pass in the test {name}" for name in sorted(set(needs.get("tests", ())) - burn.tests("passed")))
    if burn.power_limit_w and burn.power_limit_w < (needs.get("power_limit_w") or 0):
        yield f"a power limit of {needs['power_limit_w']:g} W"
    if len(burn.job["cards"]) < needs["cards"] and (burn.job["left_out"] or not settings["expected_cards"]):
        yield f"{needs['cards']} cards at once"


def _covers(stage: Record, needed: Record) -> bool:
    memory = needed["memory"] or {}
    return (
        all(stage.get(name) == needed[name] for name in _SAME)
        and all((stage.get(name) or 0) >= (needed[name] or 0) for name in _AT_LEAST)
        and all((stage.get("memory") or {}).get(unit, 0) >= amount for unit, amount in memory.items())
    )


def describe(stage: Record) -> str:
    words = [
        stage["engine"],
        stage.get("part"),
        stage.get("precision"),
        stage.get("level") and f"at level {stage['level']}",
        stage.get("duration") and f"for {stage['duration']} s",
        stage.get("memory") and f"with memory {memory_text(stage['memory'])}",
    ]
    return " ".join(filter(None, words))
