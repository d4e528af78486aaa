"""The temperature limits of a burn, and what heat and throttling say about a card."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ..._hardware.health import HARDWARE_SLOWDOWNS
from ..._records import Card
from ..evidence_types import Quantity, Telemetry
from ..result_types import Finding
from ..telemetry import OVER_LIMIT
from .findings import finding

_SensorName = Literal["core", "memory", "hotspot"]
_Slowdown = Literal["sw_thermal", "hw_thermal", "hw_power_brake"]

USUAL_CORE_LIMIT_C = 90
_FAILING_SHARE, _FAILING_SAMPLES = 0.25, 3
_NOTICEABLE_SHARE = 0.01
_HARDWARE_CAUSES: dict[_Slowdown, str] = {"hw_power_brake": "the power brake", "hw_thermal": "heat"}


class Sensor(NamedTuple):
    reading: Quantity
    subject: str
    usual_limit_c: int  # for a card whose driver gives none


SENSORS: dict[_SensorName, Sensor] = {
    "core": Sensor("temperature_c", "It", USUAL_CORE_LIMIT_C),
    "memory": Sensor("memory_temperature_c", "Its memory", 95),
    "hotspot": Sensor("hotspot_temperature_c", "Its hottest spot", 110),
}


def limit(card: Card | None, sensor: _SensorName, max_temperature: int | None) -> int:
    """Return a sensor's limit. `max_temperature` is the user's, and is for the core."""
    limits = card.get("temperature_limits") if card else None
    reported = limits.get(sensor) if limits else None
    if sensor == "core":
        return int(max_temperature or reported or (limits.get("slowdown") if limits else None) or USUAL_CORE_LIMIT_C)
    return int(reported or SENSORS[sensor].usual_limit_c)


def overheating(card: Card, peaks: Mapping[Quantity, float], max_temperature: int | None) -> Iterator[str]:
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


def judge_samples(card: Card, summary: Telemetry, max_temperature: int | None) -> Iterator[Finding]:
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


def _slowed_s(before: Card, after: Card | None, cause: _Slowdown) -> float:
    """Return for how long the driver has counted a slowdown between two readings, or 0 if it does not count."""
    old, new = before.get("slowdown_us"), after.get("slowdown_us") if after else None
    start, end = (old.get(cause), new.get(cause)) if old and new else (None, None)
    return 0 if start is None or end is None else (end - start) / 1e6


def judge_counters(before: Card, after: Card | None, summary: Telemetry, seconds: float) -> Iterator[Finding]:
    """Judge the time that the driver has counted as throttled, which covers the moments between samples too."""
    for name, cause in _HARDWARE_CAUSES.items():
        spent = _slowed_s(before, after, name)
        if spent > 0 and f"{name}_slowdown" not in summary["throttled"]:
            yield finding("hardware_slowdown", f"The hardware cut its clocks for {spent:.3g} s, by {cause}.")
    spent = _slowed_s(before, after, "sw_thermal")
    share = spent / max(1, seconds)
    if share > _NOTICEABLE_SHARE and "sw_thermal_slowdown" not in summary["throttled"]:
        yield finding(
            "throttled" if share > _FAILING_SHARE else "thermal_slowdown",
            f"The driver cut its clocks for heat during {spent:.0f} s of {seconds:.0f} s.",
        )
