"""Whether a card's own readings show the load that its engine claims."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..evidence_types import Load, Readings, Run
from ..job_types import Stage
from ..result_types import Finding
from ..telemetry import is_busy
from .findings import finding

_LIGHT_SHARE, _LIGHT_SHARE_IF_CAPPED = 0.5, 0.3  # of the power limit
_LEAST_SAMPLES = 3


def empty() -> Load:
    return Load(utilization_samples=0, busy_samples=0, power_samples=0, power_sum_w=0, capped_samples=0)


def add(load: Load, readings: Readings) -> None:
    load["utilization_samples"] += readings.get("utilization_percent") is not None
    load["busy_samples"] += is_busy(readings)
    load["capped_samples"] += "sw_power_cap" in (readings.get("throttle_reasons") or ())
    if (power_w := readings.get("power_w")) is not None:
        load["power_samples"] += 1
        load["power_sum_w"] = round(load["power_sum_w"] + power_w, 2)


def of_runs(runs: Sequence[tuple[Stage, Run]]) -> list[Load]:
    """Return the loads of the stages that kept the card at work. Older jobs stored none."""
    return [
        run["load"]
        for stage, run in runs
        if "load" in run and run["work"] and (stage["kind"] == "soak" or run["work"]["batches"])
    ]


def _share(load: Load, limit_w: float | None) -> float | None:
    return load["power_sum_w"] / load["power_samples"] / limit_w if limit_w and load["power_samples"] else None


def power_share(loads: Sequence[Load], limit_w: float | None) -> float | None:
    """Return the mean power of the heaviest stage, as a share of the card's limit."""
    shares = [share for load in loads if (share := _share(load, limit_w)) is not None]
    return round(max(shares), 3) if shares else None


def is_light(loads: Sequence[Load], limit_w: float | None) -> bool:
    share = power_share(loads, limit_w)
    # A card that is held back by a power cap, as of its module or its rack, draws all that it may.
    is_capped = any(2 * load["capped_samples"] > load["power_samples"] for load in loads)
    return share is not None and share < (_LIGHT_SHARE_IF_CAPPED if is_capped else _LIGHT_SHARE)


def judge(loads: Sequence[Load], limit_w: float | None) -> Iterator[Finding]:
    for load in loads:
        samples, share = load["utilization_samples"], _share(load, limit_w)
        if samples >= _LEAST_SAMPLES and 4 * load["busy_samples"] < samples and (share or 0) < _LIGHT_SHARE:
            power = "" if share is None else f", and drew {share:.0%} of its power limit"
            yield finding(
                "load_not_seen",
                f"The engine reported work, but the card was busy in {load['busy_samples']} of {samples} "
                f"readings{power}.",
            )
            return
    if is_light(loads, limit_w):
        yield finding(
            "light_load",
            f"It drew {power_share(loads, limit_w):.0%} of its power limit of {limit_w:g} W, so its cooling and power "
            "supply were hardly tested.",
        )
