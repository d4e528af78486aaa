"""Readings of the cards during a burn."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .._node.verdicts import place

Record = dict[str, Any]

_BUSY_PERCENT, _POINTS_KEPT = 50, 128
_TEMPERATURES = ("temperature_c", "memory_temperature_c", "hotspot_temperature_c")
OVER_LIMIT = "over_limit_c"  # the margin with its sign turned, so that its peak is the worst, as for the others
_NUMBERS = (*_TEMPERATURES, OVER_LIMIT, "power_w", "sm_clock_mhz", "link_gen", "link_width")
_READINGS = ("state", *_TEMPERATURES, "power_w", "sm_clock_mhz", "utilization_percent", "throttle_reasons")


def sample(facts: Mapping[str, Any]) -> Record:
    cards = {
        place(card): {
            **{name: card[name] for name in _READINGS},
            **{name: card["pci"][name] for name in ("link_gen", "link_width")},
            OVER_LIMIT: card["temperature_margin_c"] and -card["temperature_margin_c"],
        }
        for card in facts["devices"]
    }
    return {"time": round(time.time(), 1), "cards": cards}


def empty_summary() -> Record:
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


def is_busy(readings: Mapping[str, Any]) -> bool:
    return bool((readings.get("utilization_percent") or 0) >= _BUSY_PERCENT)


def add(summary: Record, readings: Mapping[str, Any], working: bool) -> None:
    """Fold one card's sample into all that the judge needs, so that memory does not grow with the duration."""
    summary["lost"] = summary["lost"] or readings.get("state") == "lost"
    known = {name: readings[name] for name in _NUMBERS if readings.get(name) is not None}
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
