"""Readings of the cards during a burn."""

from __future__ import annotations

import time
from typing import Final, get_args

from .._node.verdicts import place
from .._records import Card, Facts
from .evidence_types import Quantity, Readings, Sample, Telemetry

_BUSY_PERCENT, _POINTS_KEPT = 50, 128
OVER_LIMIT: Final = "over_limit_c"  # the margin with its sign turned, so that its peak is the worst, as for the others
_QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)


def sample(facts: Facts) -> Sample:
    return {"time": round(time.time(), 1), "cards": {place(card): _readings(card) for card in facts["devices"]}}


def _readings(card: Card) -> Readings:
    margin = card["temperature_margin_c"]
    return {
        "state": card["state"],
        "temperature_c": card["temperature_c"],
        "memory_temperature_c": card["memory_temperature_c"],
        "hotspot_temperature_c": card["hotspot_temperature_c"],
        "power_w": card["power_w"],
        "sm_clock_mhz": card["sm_clock_mhz"],
        "utilization_percent": card["utilization_percent"],
        "throttle_reasons": card["throttle_reasons"],
        "link_gen": card["pci"]["link_gen"],
        "link_width": card["pci"]["link_width"],
        "over_limit_c": margin and -margin,
    }


def empty_summary() -> Telemetry:
    return {
        "samples": 0,
        "missed": 0,
        "lost": False,
        "throttled": {},
        "max": {},
        "min_busy": {},
        "temperatures": [],
        "stride": 1,
    }


def is_busy(readings: Readings) -> bool:
    return (readings.get("utilization_percent") or 0) >= _BUSY_PERCENT


def add(summary: Telemetry, readings: Readings, working: bool) -> None:
    """Fold one card's sample into all that the judge needs, so that memory does not grow with the duration."""
    summary["lost"] = summary["lost"] or readings.get("state") == "lost"
    known = {name: reading for name in _QUANTITIES if (reading := readings.get(name)) is not None}
    for name, value in known.items():
        summary["max"][name] = max(value, summary["max"].get(name, value))
    if not working:
        return
    summary["samples" if "temperature_c" in known else "missed"] += 1
    if "temperature_c" in known and summary["samples"] % summary["stride"] == 0:
        summary["temperatures"].append(known["temperature_c"])
        if len(summary["temperatures"]) == _POINTS_KEPT:
            summary["temperatures"], summary["stride"] = summary["temperatures"][1::2], summary["stride"] * 2
    for reason in readings.get("throttle_reasons") or ():
        summary["throttled"][reason] = summary["throttled"].get(reason, 0) + 1
    if is_busy(readings):  # an idle card lowers its link
        for name, value in known.items():
            summary["min_busy"][name] = min(value, summary["min_busy"].get(name, value))
