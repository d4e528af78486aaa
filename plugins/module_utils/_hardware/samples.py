"""The types of what a `Watch` reads from the cards, again and again."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from .._records import Card, Driver, Process


class SlowReadings(TypedDict, total=False):
    """Values that change slowly. Not every vendor has them."""

    memory_temperature_c: int | None
    fan_percent: int | None
    fan_rpm: int | None


class _Readings(TypedDict):
    memory_used_mib: int | None
    utilization_percent: int | None
    temperature_c: int | None
    power_w: float | None
    sm_clock_mhz: int | None
    throttle_reasons: list[str] | None
    processes: list[Process] | None


class Readings(_Readings, SlowReadings, total=False):
    """The values of a card that change with its load."""

    memory_free_mib: int | None  # only through NVML


class _Glance(TypedDict):
    pids: list[int] | None


class Glance(_Glance, total=False):
    """The processes on a card, which are cheap to read."""

    compute_mode: str | None  # only on NVIDIA


class Details(TypedDict, total=False):
    """A sample has all of these when the cards were listed again, and otherwise none."""

    devices: list[Card]
    driver: Driver | None
    problems: list[str]


class Sample(Details):
    readings: list[Readings | None]  # one for each of the `devices` that were sent last
    time: float
