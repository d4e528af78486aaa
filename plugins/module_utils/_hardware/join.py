"""Joining what is on the bus with what a driver lists. Pure: PCI addresses are the only key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from . import catalog
from .records import Device, DriverAbsent, Listing, Pci, ProbeError, Problem

if TYPE_CHECKING:
    from .._records import CardState

_PASSTHROUGH_DRIVERS = ("vfio", "pci-stub", "pciback")
_FOREIGN_DRIVERS = ("nouveau", "nova", "radeon")


def is_passthrough(card: Pci) -> bool:
    # A TPU is driven through vfio by programs on the host itself.
    return catalog.vendor_of(card).name != "google" and any(
        name in (card.driver or "") for name in _PASSTHROUGH_DRIVERS
    )


def _is_foreign(card: Pci) -> bool:
    return (card.driver or "").lower().startswith(_FOREIGN_DRIVERS)


def join(
    cards: Sequence[Pci], answer: Listing | ProbeError | None, source: str, ignored: Callable[[Pci], bool]
) -> tuple[list[Device], list[Problem]]:
    """Return one vendor's devices and problems. `answer` is None for a vendor that has no backend."""
    if isinstance(answer, Listing):
        # Ignored cards take part in the join, as a lost one is known to the driver by no address.
        devices = [device for device in _join_listing(cards, answer) if not ignored(device.pci)]
        return devices, answer.problems + _card_problems(devices, answer.source)
    devices = [_unlisted(card, answer) for card in _per_chip(cards) if not ignored(card)]
    ordinary = answer is None or (isinstance(answer, DriverAbsent) and all(device.state for device in devices))
    return devices, [] if ordinary else [Problem(source, str(answer))]


def _per_chip(cards: Sequence[Pci]) -> list[Pci]:
    return [card for card in cards for _chip in range(catalog.chips_behind(card))]


def _from_bus(card: Pci, state: CardState | None, code: str, message: str) -> Device:
    vendor, model = catalog.vendor_of(card), catalog.model(card)
    device = Device(vendor.name, vendor.kind, state, product=model.product, family=model.family, pci=replace(card))
    device.note(code, message)
    return device


def _unlisted(card: Pci, answer: Listing | ProbeError | None) -> Device:
    if is_passthrough(card):
        return _from_bus(card, "passthrough", "passthrough", f"bound to {card.driver} for a virtual machine")
    if _is_foreign(card):
        return _from_bus(card, "no_driver", "no_driver", f"bound to {card.driver}, not to the vendor's driver")
    if isinstance(answer, Listing):
        return _from_bus(card, "lost", "lost", "on the PCI bus, but the driver does not list it; see the kernel log")
    if card.driver is None and (answer is None or isinstance(answer, DriverAbsent)):
        return _from_bus(card, "no_driver", "no_driver", "no driver is bound to it")
    if answer is None:
        return _from_bus(card, "ready", "not_assessed", "the health of this vendor's cards is not read")
    return _from_bus(card, None, "unreadable", str(answer))


def _join_listing(cards: Sequence[Pci], listing: Listing) -> list[Device]:
    slots = _per_chip(cards)
    by_address = {card.address: card for card in cards}
    for device in listing.devices:
        card = by_address.get(device.pci.address)
        if card:
            _merge(device, card)
            if card in slots:
                slots.remove(card)
    missing = [_unlisted(card, listing) for card in slots]
    missing = _without_address(missing, [device for device in listing.devices if not device.pci.address])
    return listing.devices + missing


def _card_problems(devices: Sequence[Device], source: str) -> list[Problem]:
    return [
        Problem(source, f"{_where(device)}: {finding['message']}")
        for device in devices
        for finding in device.findings
        if finding["code"] in ("lost", "unreadable")
    ]


def _where(device: Device) -> str:
    return device.pci.address or ("a card" if device.index is None else f"card {device.index}")


def _merge(device: Device, card: Pci) -> None:
    for name, value in vars(card).items():
        if getattr(device.pci, name) is None:
            setattr(device.pci, name, value)
    model = catalog.model(card)
    device.product = device.product or model.product
    device.family = device.family or model.family


def _without_address(missing: list[Device], unaddressed: Sequence[Device]) -> list[Device]:
    """Match devices that are listed without an address to cards on the bus. Their number is known, if not which."""
    candidates = [device for device in missing if device.state == "lost"]
    if not unaddressed or not candidates:
        return missing
    # Cards that failed alike are interchangeable, and so is a single card.
    all_failed = all(device.state == unaddressed[0].state != "ready" for device in unaddressed)
    is_unambiguous = len(candidates) == len(unaddressed) and (all_failed or len(unaddressed) == 1)
    one_model = len({catalog.ids(device.pci) for device in candidates}) == 1
    for device, candidate in zip(unaddressed, candidates):
        if is_unambiguous or one_model:
            _merge(device, candidate.pci if is_unambiguous else _model_only(candidate.pci))
    surplus = candidates[len(unaddressed) :]
    for device in surplus:
        device.pci = _model_only(device.pci)
    return [device for device in missing if device.state != "lost"] + surplus


def _model_only(card: Pci) -> Pci:
    return Pci(None, card.vendor_id, card.device_id, card.subsystem_vendor_id, card.subsystem_device_id, card.class_id)
