"""What the NVML and nvidia-smi readers share, so that both give the same records."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from ..records import Device, temperature_limits

if TYPE_CHECKING:
    from ..._records import Fabric, TemperatureLimits

THROTTLE_BITS = {
    "gpu_idle": 0x1,
    "applications_clocks_setting": 0x2,
    "sw_power_cap": 0x4,
    "hw_slowdown": 0x8,
    "sync_boost": 0x10,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake_slowdown": 0x80,
    "display_clocks_setting": 0x100,
}
NO_PERMISSION = "the driver refuses values that its labels or health depend on; run as root"
MISMATCH = "the driver and its libraries differ in version; reboot, or reload the kernel module"

# In the order of their bits in NVML's health mask.
FABRIC_FAULTS = ("degraded_bandwidth", "route_recovery", "route_unhealthy", "access_timeout_recovery")
MISCONFIGURED = "incorrect_configuration"
_FABRIC_BROKEN = frozenset(("route_unhealthy", MISCONFIGURED))
_IDLE_SHARE = 0.25  # of the power limit

_FAMILIES = {
    1: "tesla",
    2: "fermi",
    3: "kepler",
    5: "maxwell",
    6: "pascal",
    9: "hopper",
    10: "blackwell",
    11: "blackwell",
    12: "blackwell",
    13: "rubin",
}


class MigProfile(TypedDict):
    profile: str | None
    gpu_slices: int | None
    compute_slices: int | None


def family(compute_capability: str | None) -> str | None:
    if not compute_capability:
        return None
    major, minor = map(int, compute_capability.split("."))
    if major == 7:
        return "turing" if minor >= 5 else "volta"
    if major == 8:
        return "ada-lovelace" if minor >= 9 else "ampere"
    return _FAMILIES.get(major)


def mig_profile(name: str | None) -> MigProfile:
    """Return the profile in a MIG device's name, and the slices that it states."""
    match = re.search(r"MIG ((?:([0-9]+)c\.)?([0-9]+)g\.[0-9]+gb\S*)", name or "")
    if not match:
        return {"profile": None, "gpu_slices": None, "compute_slices": None}
    return {"profile": match[1], "gpu_slices": int(match[3]), "compute_slices": int(match[2] or match[3])}


def fabric(
    state: str,
    succeeded: bool,
    cluster_uuid: str | None,
    clique_id: int | None,
    summary: str | None,
    faults: Sequence[str] | None,
) -> Fabric:
    """Build the section. Drivers before about 580 give no `summary`, and only the `faults` that it is made of."""
    completed = state == "completed"  # the other fields mean nothing before that
    health = summary
    if not summary and faults is not None:
        health = "unhealthy" if _FABRIC_BROKEN.intersection(faults) else "limited" if faults else "healthy"
    return {
        "state": state,
        "status": ("success" if succeeded else "failed") if completed else None,
        "cluster_uuid": cluster_uuid if completed else None,
        "clique_id": clique_id if completed else None,
        "health": health if completed else None,
        "faults": list(faults) if completed and faults is not None else None,
    }


def limits_from_margins(
    device: Device, core: int | None, slowdown: int | None, shutdown: int | None
) -> TemperatureLimits | None:
    """Work out the limits of Ada and later cards, which give each temperature as its distance below one point.

    That holds only while the card is idle. Under load the margin is that of a hotter sensor, and 10 C smaller.
    """
    temperature, margin = device.temperature_c, device.temperature_margin_c
    is_idle = device.power_w and device.power_w < _IDLE_SHARE * (device.power_limit_w or 0)
    if temperature is None or margin is None or not is_idle:
        return None
    distances = {"core": core or 0, "slowdown": slowdown, "shutdown": shutdown}
    return temperature_limits(
        **{name: None if distance is None else temperature + margin - distance for name, distance in distances.items()}
    )
