"""Settings and links of the host that slow the cards' work. They are warnings, and change no card's health."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from .._wording import listed
from .records import Device, ProbeError
from .topology import Bridge

if TYPE_CHECKING:
    from .._records import Host, HostFinding
    from .kernel_events import Events


def _finding(code: str, message: str, remedy: str) -> HostFinding:
    return {"code": code, "message": message, "remedy": remedy}


def find(
    devices: Sequence[Device], bridges: Mapping[str | None, list[Bridge]], host: Host, has_rdma: bool
) -> Iterator[HostFinding]:
    cards = [device for device in devices if device.state == "ready"]
    paths = [(card, bridges.get(card.pci.address, [])) for card in cards]
    has_peer_traffic = len(cards) > 1 or bool(cards and has_rdma)
    # Virtual machines need both ACS and the IOMMU, and so does a host that passes cards to them.
    if has_peer_traffic and not host["guest"] and not any(device.state == "passthrough" for device in devices):
        yield from _acs(paths)
        if host["iommu"] == "translated" and host["arch"] == "x86_64":  # NVIDIA's Arm servers need translation
            yield _finding(
                "iommu_translated",
                "The IOMMU translates the cards' DMA, which slows or breaks traffic between cards and RDMA adapters.",
                "Add iommu=pt to the kernel's command line, and reboot.",
            )
    if off := [str(card.pci.address) for card in cards if card.persistence is False]:
        yield _finding(
            "persistence_off",
            f"Persistence mode is off on {listed(off)}, so jobs start slowly and the error counters restart with each.",
            "Enable the service nvidia-persistenced.",
        )
    yield from _narrower_than_peers(cards) if host["guest"] else _narrow_upstream(paths)


def _acs(paths: Sequence[tuple[Device, list[Bridge]]]) -> Iterator[HostFinding]:
    # Traffic that has reached the root port goes through the CPU anyway.
    ports = sorted({bridge.address for _card, bridges in paths for bridge in bridges[:-1] if bridge.redirects})
    if ports:
        yield _finding(
            "acs_enabled",
            f"ACS is on at the PCIe switch ports {listed(ports)}, so traffic between cards and RDMA adapters goes "
            "through the CPU.",
            "Turn ACS off in the BIOS, or at each boot with `setpci -s PORT ECAP_ACS+0x6.w=0000`.",
        )


def _narrow_upstream(paths: Sequence[tuple[Device, list[Bridge]]]) -> Iterator[HostFinding]:
    for card, bridges in paths:
        lanes, address = min(((each.link.width, each.address) for each in bridges if each.link.width), default=(0, ""))
        if 0 < lanes < (card.pci.link_width or 0):
            yield _finding(
                "upstream_link_narrow",
                f"{card.pci.address} has {card.pci.link_width} PCIe lanes, but the link at {address} above it has "
                f"{lanes}.",
                "Reseat the riser or its cable, unless the server is built that way.",
            )


def _narrower_than_peers(cards: Sequence[Device]) -> Iterator[HostFinding]:
    for card in cards:
        widest = max(each.pci.link_width or 0 for each in cards if each.product == card.product)
        if 0 < (card.pci.link_width or 0) < widest:
            yield _finding(
                "upstream_link_narrow",
                f"{card.pci.address} has {card.pci.link_width} PCIe lanes, and its peers have {widest}.",
                "Ask the owner of this virtual machine's host to check the card's link.",
            )


def of_kernel_log(devices: Sequence[Device], logged: Events | ProbeError | None) -> Iterator[HostFinding]:
    if isinstance(logged, ProbeError) or not any(device.state == "ready" for device in devices):
        return  # the first is among the problems, and without a working card nothing reads as healthy
    if logged is None:
        yield _finding(
            "kernel_log_unread",
            "The kernel log cannot be read, so a card with a fault in it can read as healthy.",
            "Run as root, with -b.",
        )
    elif not logged.is_whole:
        yield _finding(
            "kernel_log_partial",
            "The kernel log no longer reaches back to the boot, so earlier faults of the cards go unseen.",
            "Let journald keep more, or raise log_buf_len.",
        )
