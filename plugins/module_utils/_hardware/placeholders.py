"""Replacing with None the values that a card or a guest cannot really have or know."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .records import Device

if TYPE_CHECKING:
    from .samples import Readings

# Drivers report a missing sensor as 0, or with all bits set.
_POSSIBLE = {
    "temperature_c": (1, 200),
    "memory_temperature_c": (1, 200),
    "hotspot_temperature_c": (1, 200),
    "temperature_margin_c": (-60, 150),
    "utilization_percent": (0, 100),
    "power_w": (0.01, 5000),
    "power_limit_w": (1, 5000),
    "sm_clock_mhz": (0, 20000),
    "memory_total_mib": (1, 1 << 26),
    "memory_used_mib": (0, 1 << 26),
    "link_gen": (1, 8),
    "link_gen_max": (1, 8),
    "link_width": (1, 32),
    "link_width_max": (1, 32),
}
_POSSIBLE_LIMIT_C = (50, 150)
_ALL_BITS = ((1 << 32) - 1, (1 << 64) - 1)


def is_identifier(text: str | None) -> bool:
    """Return whether a serial or a UUID can tell one card from another."""
    return bool(text and text.strip("0- ") and text.strip("fF- "))


def _clear(values: Any, is_placeholder: Callable[[str, Any], bool]) -> None:
    """Set the placeholders in a dictionary to None, whatever its keys are."""
    values.update({name: None for name, value in values.items() if value is not None and is_placeholder(name, value)})


def _is_impossible(name: str, value: float) -> bool:
    return name in _POSSIBLE and not _POSSIBLE[name][0] <= value <= _POSSIBLE[name][1]


def drop_from_readings(readings: Readings) -> None:
    _clear(readings, _is_impossible)


def drop_from_devices(devices: Sequence[Device], is_guest: bool) -> None:
    uuids = Counter(device.uuid for device in devices)
    for device in devices:
        _clear(vars(device), _is_impossible)
        _clear(vars(device.pci), _is_impossible)
        _drop_from_sections(device)
        _drop_from_link(device, is_guest)
        device.serial = device.serial if is_identifier(device.serial) else None
        if not is_identifier(device.uuid):
            device.uuid = None
        elif uuids[device.uuid] > 1:  # a program that asks for one of them would get another
            device.note("shared_uuid", f"another card has its UUID, {device.uuid}; ask the vendor to correct that")
            device.uuid = None


def _drop_from_sections(device: Device) -> None:
    for counters in (device.ecc, device.nvlink_errors, device.slowdown_us, vars(device.pci)):
        if counters:
            _clear(counters, lambda _name, count: count in _ALL_BITS)
    if limits := device.temperature_limits:
        low, high = _POSSIBLE_LIMIT_C
        _clear(limits, lambda _name, limit: not low <= limit <= high)


def _drop_from_link(device: Device, is_guest: bool) -> None:
    pci = device.pci
    if device.unified_memory or device.virtualization == "vgpu":  # there is no such link, only its registers
        pci.link_gen = pci.link_width = None
    if device.unified_memory or is_guest:  # a guest cannot see the slot, which may be narrower than the card
        pci.link_gen_max = pci.link_width_max = None
