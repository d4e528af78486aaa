"""The temperature limits of a burn, and what heat and throttling say about a card."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._hardware.health import HARDWARE_SLOWDOWNS
from ..telemetry import OVER_LIMIT
from .findings import Finding, finding
from .work import Record

USUAL_CORE_LIMIT_C = 90
_FAILING_SHARE, _FAILING_SAMPLES = 0.25, 3
_NOTICEABLE_SHARE = 0.01


class Sensor(NamedTuple):
    reading: str
    subject: str
    usual_limit_c: int  # for a card whose driver gives none


SENSORS = {
    "core": Sensor("temperature_c", "It", USUAL_CORE_LIMIT_C),
    "memory": Sensor("memory_temperature_c", "Its memory", 95),
    "hotspot": Sensor("hotspot_temperature_c", "Its hottest spot", 110),
}


def limit(card: Record, sensor: str, max_temperature: int | None) -> int:
    """Return a sensor's limit. `max_temperature` is the user's, and is for the core."""
    own = card.get("temperature_limits") or {}
    if sensor == "core":
        return int(max_temperature or own.get("core") or own.get("slowdown") or USUAL_CORE_LIMIT_C)
    return int(own.get(sensor) or SENSORS[sensor].usual_limit_c)


def overheating(card: Record, peaks: Record, max_temperature: int | None) -> Iterator[str]:
    """Describe each sensor that has passed its limit."""
    for name, sensor in SENSORS.items():
        if name == "core" and max_temperature is None and OVER_LIMIT in peaks:  # the driver's own word, for any sensor
            if peaks[OVER_LIMIT] > 0:
                yield f"It reached {peaks.get(sensor.reading)} C, and was {peaks[OVER_LIMIT]} C over its own limit."
            continue
        if name == "hotspot" and peaks.get(sensor.reading) == peaks.get("temperature_c"):
            continue  # on an MI300 the two are one sensor
        peak, allowed = peaks.get(sensor.reading, 0), limit(card, name, max_temperature)
        if peak > allowed:
            yield f"{sensor.subject} reached {peak} C; the limit is {allowed} C."


def judge_samples(card: Record, summary: Record, max_temperature: int | None) -> Iterator[Finding]:
    yield from (finding("overheated", message) for message in overheating(card, summary["max"], max_temperature))
    # The driver also shows the bare hw_slowdown for a moment when the clocks change.
    hardware = [
        reason
        for reason, count in summary["throttled"].items()
        if reason in HARDWARE_SLOWDOWNS and count > (reason == "hw_slowdown")
    ]
    if hardware:
        yield finding("hardware_slowdown", f"The hardware cut its clocks ({', '.join(hardware)}).")
    if slowed := summary["throttled"].get("sw_thermal_slowdown"):
        samples = summary["samples"] + summary["missed"]
        is_lasting = slowed >= _FAILING_SAMPLES and slowed > _FAILING_SHARE * samples
        yield finding(
            "throttled" if is_lasting else "thermal_slowdown",
            f"The driver cut its clocks for heat in {slowed} of {samples} samples.",
        )


def judge_counters(before: Record, after: Record, summary: Record, seconds: float) -> Iterator[Finding]:
    """Judge the time that the driver has counted as throttled, which covers the moments between samples too."""
    old, new = (card.get("slowdown_us") or {} for card in (before, after))
    spent = {name: (new[name] - old[name]) / 1e6 for name in old if None not in (old[name], new.get(name))}
    for name, cause in (("hw_power_brake", "the power brake"), ("hw_thermal", "heat")):
        if spent.get(name, 0) > 0 and f"{name}_slowdown" not in summary["throttled"]:
            yield finding("hardware_slowdown", f"The hardware cut its clocks for {spent[name]:.3g} s, by {cause}.")
    share = spent.get("sw_thermal", 0) / max(1, seconds)
    if share > _NOTICEABLE_SHARE and "sw_thermal_slowdown" not in summary["throttled"]:
        yield finding(
            "throttled" if share > _FAILING_SHARE else "thermal_slowdown",
            f"The driver cut its clocks for heat during {spent['sw_thermal']:.0f} s of {seconds:.0f} s.",
        )
