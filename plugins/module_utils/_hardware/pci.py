"""The PCI bus, as seen without any driver."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from . import catalog
from .isolation import Deadline
from .programs import Tool, find_program
from .records import Pci, ProbeError
from .text import children, hex_id, integer, number, pci_address, read

_GENERATION_BY_GT_PER_S = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}
_LSPCI_LINE = re.compile(r"(\S+) .*?\[([0-9a-f]{4})\]: .*\[([0-9a-f]{4}):([0-9a-f]{4})\](.*)")


class Bus(NamedTuple):
    cards: list[Pci]
    nvswitches: int = 0
    unresponsive: Collection[str | None] = ()


class Selection(NamedTuple):
    """The user's corrections to the catalog, as PCI addresses or `vendor:device` ids."""

    include: Collection[str] = ()
    exclude: Collection[str] = ()

    def excludes(self, pci: Pci) -> bool:
        return pci.address in self.exclude or catalog.ids(pci) in self.exclude

    def takes(self, pci: Pci) -> bool:
        included = pci.address in self.include or catalog.ids(pci) in self.include
        return included or catalog.is_accelerator(pci)


def device_folder(root: Path, address: str | None = None) -> Path:
    return root / "sys/bus/pci/devices" / (address or "")


def scan(root: Path, selection: Selection, deadline: Deadline) -> Bus:
    if device_folder(root).is_dir():
        return _scan_sysfs(device_folder(root), selection)
    program = find_program("lspci", root / "usr/sbin", root / "sbin")
    if program:
        output = Tool(program, {}).run("-Dnn", deadline=deadline)
        if output.code == 0 and output.is_cut:
            raise ProbeError("lspci's output is cut short; run `lspci -Dnn` by hand to see why")
        if output.code == 0:
            return parse_lspci(output.stdout, selection)
    if (root / "sys/bus").is_dir():
        return Bus([])  # sysfs is there, and the machine has no PCI bus
    raise ProbeError(
        f"{device_folder(root)} does not exist and lspci {'failed: ' + output.complaint() if program else 'is missing'}"
        "; mount sysfs, correct root, or install pciutils"
    )


def _scan_sysfs(devices: Path, selection: Selection) -> Bus:
    if not os.access(devices, os.R_OK | os.X_OK):
        raise ProbeError(f"{devices} is not readable; run as root")
    functions = {folder: _identify(folder) for folder in children(devices)}
    # A virtual function is a slice of a card on this host. In a guest it has no physfn, and counts.
    cards = [
        _describe(folder, pci)
        for folder, pci in functions.items()
        if selection.takes(pci) and not os.path.lexists(folder / "physfn")
    ]
    return Bus(cards, sum(map(catalog.is_nvswitch, functions.values())))


def _identify(folder: Path) -> Pci:
    vendor, device, class_id = (read(folder / name) for name in ("vendor", "device", "class"))
    if not (vendor and device and class_id) and folder.exists():
        raise ProbeError(f"cannot read the ids in {folder}; run as root")
    return Pci(pci_address(folder.name), hex_id(vendor), hex_id(device), class_id=(hex_id(class_id, 6) or "")[:4])


def _describe(folder: Path, pci: Pci) -> Pci:
    pci.subsystem_vendor_id = hex_id(read(folder / "subsystem_vendor"))
    pci.subsystem_device_id = hex_id(read(folder / "subsystem_device"))
    pci.driver = os.path.basename(os.readlink(folder / "driver")) if (folder / "driver").is_symlink() else None
    numa_node = integer(read(folder / "numa_node"))
    pci.numa_node = None if numa_node == -1 else numa_node
    pci.link_gen = _GENERATION_BY_GT_PER_S.get(number(read(folder / "current_link_speed")) or 0)
    pci.link_gen_max = _GENERATION_BY_GT_PER_S.get(number(read(folder / "max_link_speed")) or 0)
    pci.link_width = _width(folder / "current_link_width")
    pci.link_width_max = _width(folder / "max_link_width")
    return pci


def _width(path: Path) -> int | None:
    width = integer(read(path))
    return width if width and width <= 32 else None  # a dead or virtual link reads 0, 63 or 255


def parse_lspci(text: str, selection: Selection) -> Bus:
    functions, unresponsive = [], set()
    for line in text.splitlines():
        match = _LSPCI_LINE.fullmatch(line.rstrip())
        if match:
            functions.append(Pci(pci_address(match[1]), match[3], match[4], class_id=match[2]))
            if "(rev ff)" in match[5]:
                unresponsive.add(functions[-1].address)
        elif line[:1].strip():
            raise ProbeError(f"lspci -Dnn printed a line without ids: {line[:120]!r}")
    cards = [pci for pci in functions if selection.takes(pci)]
    cards = [pci for pci in cards if not any(_is_virtual_function(pci, of=other) for other in cards)]
    return Bus(cards, sum(map(catalog.is_nvswitch, functions)), unresponsive)


def _is_virtual_function(pci: Pci, of: Pci) -> bool:
    """lspci does not mark virtual functions. They follow function 00.0 of their card, on its bus."""
    bus, slot = (pci.address or ":").rsplit(":", 1)
    if slot == "00.0" or of.address != f"{bus}:00.0" or of.vendor_id != pci.vendor_id:
        return False
    return pci.vendor_id == "10de" or pci.device_id in catalog.AMD_VIRTUAL_FUNCTIONS
