"""One picture of a host's accelerators: the `accelerators` fact."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .._errors import FleetError
from .._options import check_root
from . import catalog, health, host, pci
from .isolation import Deadline, in_processes
from .join import is_passthrough, join
from .records import Device, Listing, Pci, ProbeError, Problem, Section
from .text import pci_address

SCHEMA = 1


class Backend(NamedTuple):
    probe: Callable[[Path, Sequence[Pci], Deadline], Listing]
    # Files that reveal an accelerator which is not on a PCI bus.
    signs: tuple[str, ...] = ()


# Ansible compiles a module's code at every run, so a backend is imported only where its vendor's cards are.
def _nvidia(root: Path, cards: Sequence[Pci], deadline: Deadline) -> Listing:
    from .nvidia.backend import probe

    return probe(root, cards, deadline)


def _ascend(root: Path, _cards: Sequence[Pci], deadline: Deadline) -> Listing:
    from .ascend.backend import probe

    return probe(root, deadline)


def _amd(root: Path, cards: Sequence[Pci], deadline: Deadline) -> Listing:
    from .amd import probe

    return probe(root, cards, deadline)


BACKENDS = {
    "nvidia": Backend(_nvidia, ("etc/nv_tegra_release", "dev/dxg")),
    "huawei": Backend(_ascend, ("dev/davinci0",)),
    "amd": Backend(_amd),
}


def discover(root: Path, timeout: float, include: Iterable[str] = (), exclude: Iterable[str] = ()) -> Section:
    check_root(root)
    if not 0 < timeout <= 3600:
        raise FleetError(f"timeout is {timeout:g}. Give a number of seconds above 0 and up to 3600.")
    chosen = selection(include, exclude)
    deadline = Deadline(timeout)
    problems: list[Problem] = []

    scan_time = deadline.share(0.5)
    bus = in_processes({"pci": partial(pci.scan, root, chosen, scan_time.share(0.9))}, scan_time)["pci"]
    scanned = isinstance(bus, pci.Bus)
    if isinstance(bus, ProbeError):
        problems.append(Problem("pci", str(bus)))
        bus = pci.Bus([])
    cards: dict[str, list[Pci]] = {}
    for card in bus.cards:
        cards.setdefault(catalog.vendor_of(card).name, []).append(card)

    probes: dict[str, Callable[[], Any]] = {}
    if (root / host.RDMA_ADAPTERS).exists():
        probes["rdma"] = partial(host.rdma_ports, root)
    for vendor, backend in BACKENDS.items():
        own = [card for card in cards.get(vendor, []) if not is_passthrough(card) and not chosen.excludes(card)]
        if own or any((root / sign).exists() for sign in backend.signs) or (backend.signs and not scanned):
            probes[vendor] = partial(backend.probe, root, own, deadline.share(0.9))
    answers = in_processes(probes, deadline)

    ports = answers.pop("rdma", [])
    if isinstance(ports, ProbeError):
        problems.append(Problem("rdma", str(ports)))
    devices: list[Device] = []
    for vendor in sorted({*cards, *answers}):
        found, trouble = join(cards.get(vendor, []), answers.get(vendor), vendor, chosen.excludes)
        devices += sorted(found, key=_stable_order)
        problems += trouble
    problems += _mark_unresponsive(devices, bus)
    health.assess(devices, bus.nvswitches)
    return {
        "schema": SCHEMA,
        "complete": not problems,
        "host": host.identity(root),
        "drivers": {vendor: answer.driver for vendor, answer in answers.items() if isinstance(answer, Listing)},
        "problems": [problem._asdict() for problem in problems],
        "devices": [asdict(device) for device in devices],
        "nvswitches": bus.nvswitches if scanned else None,
        "rdma_ports": None if isinstance(ports, ProbeError) else ports,
    }


def selection(include: Iterable[str], exclude: Iterable[str]) -> pci.Selection:
    return pci.Selection(sorted(_selectors("include_devices", include)), sorted(_selectors("exclude_devices", exclude)))


def _selectors(option: str, entries: Iterable[str]) -> set[str]:
    selectors = set()
    for entry in entries:
        text = entry.strip().lower()
        selector = text if re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{4}", text) else pci_address(text)
        if not selector:
            raise FleetError(
                f"{option} holds {entry!r}. Give a PCI address such as '0000:c1:00.0' or ids such as '1002:164e', in "
                "quotes."
            )
        selectors.add(selector)
    return selectors


def _mark_unresponsive(devices: Iterable[Device], bus: pci.Bus) -> list[Problem]:
    problems = []
    for device in devices:
        if device.pci.address in bus.unresponsive and device.state not in ("ready", "lost"):
            device.mark_lost("it does not answer on the PCI bus")
            problems.append(Problem("pci", f"{device.pci.address}: {device.findings[0]['message']}"))
    return problems


def _stable_order(device: Device) -> tuple[int, str, int]:
    """By address, which survives reboots and lost cards as the driver's index does not."""
    address = device.pci.address or ""
    return len(address) or 99, address, 1 << 30 if device.index is None else device.index
