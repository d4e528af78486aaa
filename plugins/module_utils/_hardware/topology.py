"""The path from a card up to its CPU: the PCIe bridges on it, and the slot that the card is in."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .text import children, hex_id, integer, number, pci_address, pci_slot, read, read_bytes

_GENERATION_BY_GT_PER_S = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}
_FIRST_CAPABILITY, _ACS, _ACS_CONTROL, _ACS_REDIRECTS = 0x100, 0x0D, 6, 0x0C  # from pci_regs.h


class Link(NamedTuple):
    gen: int | None
    gen_max: int | None
    width: int | None
    width_max: int | None


class Bridge(NamedTuple):
    address: str
    vendor_id: str | None
    link: Link
    redirects: bool | None  # whether ACS sends traffic between its devices through the CPU


def link_of(folder: Path) -> Link:
    def generation(when: str) -> int | None:
        return _GENERATION_BY_GT_PER_S.get(number(read(folder / f"{when}_link_speed")) or 0)

    def width(when: str) -> int | None:
        lanes = integer(read(folder / f"{when}_link_width"))
        return lanes if lanes and lanes <= 32 else None  # a dead or virtual link reads 0, 63 or 255

    return Link(generation("current"), generation("max"), width("current"), width("max"))


def bridges_above(folder: Path) -> list[Bridge]:
    """Return the bridges above a device, nearest first. The last is the CPU's root port."""
    parents = [each for each in folder.resolve().parents if pci_address(each.name)]
    return [Bridge(each.name, hex_id(read(each / "vendor")), link_of(each), _acs_redirects(each)) for each in parents]


def _acs_redirects(bridge: Path) -> bool | None:
    """Read ACS from the extended configuration space, which only root can see."""
    config, offset = bridge / "config", _FIRST_CAPABILITY
    try:
        for _capability in range(64):  # a dead bridge's list would never end
            (header,) = struct.unpack("<I", read_bytes(config, offset, 4))
            if header & 0xFFFF == _ACS:
                return bool(read_bytes(config, offset + _ACS_CONTROL, 2)[0] & _ACS_REDIRECTS)
            offset = header >> 20 & 0xFFC
            if offset < _FIRST_CAPABILITY:
                return False
    except (OSError, struct.error, IndexError):
        return None
    return None


def slot_names(root: Path) -> dict[str | None, str]:
    """Return the firmware's name for each physical slot, by the address of the device in it."""
    return {read(each / "address"): each.name for each in children(root / "sys/bus/pci/slots")}


def slot_of(address: str | None, bridges: list[Bridge], names: Mapping[str | None, str]) -> str | None:
    """Return the nearest slot: a card with a switch of its own is not itself the device in the slot."""
    slots = (pci_slot(each) for each in (address, *(bridge.address for bridge in bridges)))
    return next((names[slot] for slot in slots if slot in names), None)
