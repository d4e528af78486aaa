"""Discovering a host's accelerators for the `accelerators` fact."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .._errors import FleetError
from .._options import check_root, within
from . import catalog, health, host, host_findings, pci, placeholders
from .isolation import Deadline, in_processes
from .join import is_passthrough, join
from .records import Device, DriverAbsent, Listing, Pci, ProbeError, Problem
from .tables.actions import xid_overrides
from .text import pci_address

if TYPE_CHECKING:
    from .._records import Facts, Host
    from .kernel_events import Events

SCHEMA = 1


class Backend(NamedTuple):
    probe: Callable[[Path, Sequence[Pci], Deadline, bool], Listing]
    # Files that reveal an accelerator which no PCI bus shows.
    signs: tuple[str, ...] = ()


# Ansible compiles a module's code at every run, so a backend is imported only where its vendor's cards are.
def _nvidia(root: Path, cards: Sequence[Pci], deadline: Deadline, quick: bool) -> Listing:
    from .nvidia.backend import probe

    return probe(root, cards, deadline, quick)


def _ascend(root: Path, _cards: Sequence[Pci], deadline: Deadline, _quick: bool) -> Listing:
    from .ascend.backend import probe

    return probe(root, deadline)


def _amd(root: Path, cards: Sequence[Pci], deadline: Deadline, _quick: bool) -> Listing:
    from .amd import probe

    return probe(root, cards, deadline)


BACKENDS = {
    "nvidia": Backend(_nvidia, ("etc/nv_tegra_release", "dev/dxg", "dev/nvidia0")),
    "huawei": Backend(_ascend, ("dev/davinci0",)),
    "amd": Backend(_amd),
}


def discover(
    root: Path,
    timeout: float,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    xid_classes: Mapping[Any, Any] | None = None,
    expected_nvlinks: int | None = None,
    quick: bool = False,
) -> Facts:
    """Read the host. A `quick` reading, for repeated samples, leaves out the kernel log and the infoROM."""
    check_root(root)
    if not 0 < timeout <= 3600:
        raise FleetError(f"timeout is {timeout:g}. Give a number of seconds above 0 and up to 3600.")
    chosen, corrections = selection(include, exclude), overrides(xid_classes, expected_nvlinks)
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
    revealed = {name for name, each in BACKENDS.items() if any((root / sign).exists() for sign in each.signs)}
    for vendor, backend in BACKENDS.items():
        host_cards = [card for card in cards.get(vendor, []) if not is_passthrough(card) and not chosen.excludes(card)]
        if host_cards or vendor in revealed or (backend.signs and not scanned):
            probes[vendor] = partial(backend.probe, root, host_cards, deadline.share(0.9), quick)
    if not quick and probes.keys() & {"nvidia", "amd"}:
        probes["kernel"] = _kernel_probe(root, deadline.share(0.5))
    answers = in_processes(probes, deadline)

    ports, logged = answers.pop("rdma", []), answers.pop("kernel", None)
    problems += [
        Problem(source, str(answer))
        for source, answer in (("rdma", ports), ("kernel_log", logged))
        if isinstance(answer, ProbeError)
    ]
    devices: list[Device] = []
    for vendor in sorted({*cards, *answers}):
        found, trouble = join(cards.get(vendor, []), answers.get(vendor), vendor, chosen.excludes)
        devices += sorted(found, key=_stable_order)
        problems += trouble
        if vendor in revealed and vendor not in cards and isinstance(answers[vendor], DriverAbsent):
            problems.append(Problem(vendor, str(answers[vendor])))  # there may be a card that nothing could ask about
    problems += _mark_unresponsive(devices, bus)
    is_guest = assess(root, devices, bus, None if isinstance(logged, ProbeError) else logged, corrections)
    about: Host = {**host.identity(root), "guest": is_guest, "iommu": host.iommu_mode(root, devices)}
    has_rdma = isinstance(ports, list) and bool(ports)
    findings = list(host_findings.find(devices, bus.bridges, about, has_rdma))
    findings += host_findings.of_kernel_log(devices, logged) if "kernel" in probes else ()
    facts: Facts = {
        "schema": SCHEMA,
        "complete": not problems,
        "count": len(devices) if devices or not problems else None,
        "health": None,
        "host": about,
        "findings": findings,
        "drivers": {vendor: answer.driver for vendor, answer in answers.items() if isinstance(answer, Listing)},
        "problems": [{"source": problem.source, "message": problem.message} for problem in problems],
        "devices": [device.record() for device in devices],
        "nvswitches": bus.nvswitches if scanned else None,
        "rdma_ports": None if isinstance(ports, ProbeError) else ports,
    }
    facts["health"] = health.of_node(facts)
    return facts


def _kernel_probe(root: Path, deadline: Deadline) -> Callable[[], Events | None]:
    from .kernel_log import logged_events  # before the fork, since both sides need it

    return partial(logged_events, root, deadline)


def assess(
    root: Path, devices: Sequence[Device], bus: pci.Bus, logged: Events | None, corrections: health.Overrides
) -> bool:
    """Complete the joined devices, and judge their health. Returns whether the host is a guest."""
    is_guest = host.is_guest(root, devices)
    for device in devices:
        device.slot = device.slot or bus.slots.get(device.pci.address)
    placeholders.drop_from_devices(devices, is_guest)
    health.assess(devices, health.Board(bus.nvswitches, is_guest), logged, corrections)
    return is_guest


def overrides(xid_classes: Mapping[Any, Any] | None, expected_nvlinks: int | None) -> health.Overrides:
    if isinstance(expected_nvlinks, bool):  # which Ansible takes for 1 or 0
        raise FleetError(f"The expected nvlinks are {expected_nvlinks}. Give the number that each card must have up.")
    return health.Overrides(xid_overrides(xid_classes), within("expected_nvlinks", expected_nvlinks, 0, 72))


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
    """Sort by PCI address, which survives reboots and lost cards. The driver's index does not."""
    address = device.pci.address or ""
    return len(address) or 99, address, 1 << 30 if device.index is None else device.index
