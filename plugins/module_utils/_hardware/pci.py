"""The PCI bus, as seen without any driver."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from . import catalog, topology
from .isolation import Deadline
from .programs import Tool, find_program
from .records import Pci, ProbeError
from .text import children, hex_id, integer, pci_address, read

_AMD_BRIDGES = ("1002", "1022")
_LSPCI_LINE = re.compile(r"(\S+) .*?\[([0-9a-f]{4})\]: .*\[([0-9a-f]{4}):([0-9a-f]{4})\](.*)")


class Bus(NamedTuple):
    cards: list[Pci]
    nvswitches: int = 0
    unresponsive: Collection[str | None] = ()
    # By a card's address.
    bridges: Mapping[str | None, list[topology.Bridge]] = {}
    slots: Mapping[str | None, str | None] = {}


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
        return _scan_sysfs(root, selection)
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


def _scan_sysfs(root: Path, selection: Selection) -> Bus:
    devices = device_folder(root)
    if not os.access(devices, os.R_OK | os.X_OK):
        raise ProbeError(f"{devices} is not readable; run as root")
    functions = {folder: _identify(folder) for folder in children(devices)}
    # A virtual function is a slice of a card on this host. In a guest it has no physfn, and counts.
    folders = [each for each, pci in functions.items() if selection.takes(pci) and not os.path.lexists(each / "physfn")]
    names, cards, bridges, slots = topology.slot_names(root), [], {}, {}
    for folder in folders:
        card, above = _describe(folder, functions[folder]), topology.bridges_above(folder)
        cards.append(card)
        slots[card.address] = topology.slot_of(card.address, above, names)
        bridges[card.address] = _see_through_own_switch(card, above) if card.vendor_id == "1002" else above
    return Bus(cards, sum(map(catalog.is_nvswitch, functions.values())), (), bridges, slots)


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
    pci.local_cpus = read(folder / "local_cpulist")
    pci.link_gen, pci.link_gen_max, pci.link_width, pci.link_width_max = topology.link_of(folder)
    return pci


def _see_through_own_switch(card: Pci, bridges: list[topology.Bridge]) -> list[topology.Bridge]:
    """Give an AMD card the narrowest link up to its slot, and return the bridges from the slot on.

    The GPU sits behind a PCIe switch on the card, and its link to that is always whole.
    """
    has_switch = len(bridges) > 2 and all(bridge.vendor_id in _AMD_BRIDGES for bridge in bridges[:2])
    links = [bridge.link for bridge in bridges[: 3 if has_switch else 1]]
    for name in ("gen", "gen_max", "width"):
        values = (getattr(card, f"link_{name}"), *(getattr(link, name) for link in links))
        setattr(card, f"link_{name}", min(filter(None, values), default=None))
    return bridges[2:] if has_switch else bridges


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
