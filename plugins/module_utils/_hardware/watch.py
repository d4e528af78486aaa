"""Reading one vendor's cards again and again. Only for a process of its own, which may get stuck and be abandoned."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from . import catalog, health, pci, placeholders
from .discover import assess
from .isolation import Deadline
from .join import is_passthrough, join
from .kernel_log import since_boot
from .records import Device, Listing, Pci, ProbeError
from .samples import Details, Glance, Readings, Sample

_DETAILS_S, _DETAILS_IN_TROUBLE_S = 30.0, 5.0
_DETAILS_COST = 6  # a listing is worth about this many readings, so a slow tool is asked for few
_SLOWDOWNS = frozenset((*health.HARDWARE_SLOWDOWNS, "sw_thermal_slowdown"))


class VendorWatch(Protocol):
    least_interval_s: float
    timeout_s: float

    def listing(self, cards: Sequence[Pci], deadline: Deadline) -> Listing:
        """Read all that the vendor's backend reads."""

    def readings(self, devices: Sequence[Device], deadline: Deadline) -> list[Readings | None]:
        """Read what changes with the load. None stands for a card that did not answer, or must be listed again."""

    def glance(self, devices: Sequence[Device], deadline: Deadline) -> list[Glance | None] | None:
        """List each card's processes, many times a second. Return None if the vendor's tool is too slow for that."""


def _vendor_watch(vendor: str, root: Path) -> VendorWatch | None:
    # pylint: disable=import-outside-toplevel  # the process holds only its own vendor's code
    if vendor == "nvidia":
        from .nvidia.watch import NvidiaWatch

        return NvidiaWatch(root)
    if vendor == "huawei":
        from .ascend.backend import AscendWatch

        return AscendWatch(root)
    if vendor == "amd":
        from .amd import AmdWatch

        return AmdWatch(root)
    return None


class Watch:
    def __init__(self, root: Path, vendor: str, selection: pci.Selection, overrides: health.Overrides) -> None:
        self._root, self._vendor, self._selection, self._overrides = root, vendor, selection, overrides
        self._kernel = since_boot(root, Deadline(20)) if vendor in ("nvidia", "amd") else None
        self._watch = _vendor_watch(vendor, root)
        self._devices: list[Device] = []
        self._bus: list[tuple[str | None, str | None]] | None = None
        self._details_due = self._details_allowed = 0.0
        self._glanced: list[Glance | None] | None = None
        # A driver's library must be loaded anew after these, which takes a new process.
        self.is_spent = False

    def pace(self, wanted_s: float) -> tuple[float, float]:
        """Return the interval that the vendor's tool allows, and how long one reading may take."""
        if not self._watch:
            return _DETAILS_S, 5
        return max(wanted_s, self._watch.least_interval_s), self._watch.timeout_s

    def want_details(self) -> None:
        self._details_due = min(self._details_due, self._details_allowed)

    def has_news(self) -> bool:
        """Return whether a process has come or gone since this was last asked, or a card's compute mode has changed."""
        working = [device for device in self._devices if _is_working(device)]
        before = self._glanced
        self._glanced = self._watch.glance(working, Deadline(self._watch.timeout_s)) if self._watch else None
        for device, seen in zip(working, self._glanced or ()):
            if seen and seen.get("compute_mode") != device.compute_mode:
                self.want_details()
        return self._glanced != before

    def sample(self) -> Sample:
        """Read the cards, and list them again when that is due."""
        details: Details = self._details() if time.monotonic() >= self._details_due else {}
        working = [device for device in self._devices if _is_working(device)]
        found: list[Readings | None] = [None] * len(working)
        if self._watch and working:
            try:
                found = self._watch.readings(working, Deadline(2 * self._watch.timeout_s))
            except ProbeError:
                self.want_details()
        for each in filter(None, found):
            placeholders.drop_from_readings(each)
        if self._kernel:
            self._kernel.catch_up()
        by_card = dict(zip(map(id, working), found))
        readings = [by_card.get(id(device)) for device in self._devices]
        if self._watch and any(_is_news(device, by_card[id(device)]) for device in working):
            self.want_details()
        return {**details, "readings": readings, "time": time.time()}

    def _details(self) -> Details:
        deadline = Deadline(4 * self.pace(0)[1])
        bus = pci.scan(self._root, self._selection, deadline)
        cards = [card for card in bus.cards if catalog.vendor_of(card).name == self._vendor]
        host_cards = [card for card in cards if not is_passthrough(card) and not self._selection.excludes(card)]
        answer: Listing | ProbeError | None = None
        try:
            answer = self._watch.listing(host_cards, deadline) if self._watch and (host_cards or not cards) else None
        except ProbeError as error:
            answer = error
        devices, problems = join(cards, answer, self._vendor, self._selection.excludes)
        if self._kernel:
            self._kernel.catch_up()
        logged = self._kernel.events if self._kernel and self._kernel.is_open else None
        assess(self._root, devices, bus, logged, self._overrides)
        self._devices = sorted(devices, key=lambda device: (device.pci.address or "", device.index or 0))
        now = [(card.address, card.driver) for card in cards]
        nothing_works = bool(self._watch and (host_cards or not cards)) and not any(map(_is_working, devices))
        self.is_spent, self._bus = nothing_works or self._bus not in (None, now), now
        rest_s = _DETAILS_COST * self.pace(0)[0]
        self._details_allowed = time.monotonic() + rest_s
        self._details_due = time.monotonic() + max(2 * rest_s, _DETAILS_IN_TROUBLE_S if problems else _DETAILS_S)
        return {
            "devices": [device.record() for device in self._devices],
            "driver": answer.driver if isinstance(answer, Listing) else None,
            "problems": [problem.message for problem in problems],
        }


def _is_working(device: Device) -> bool:
    return device.state == "ready" and not any(finding["code"] == "unreadable" for finding in device.findings)


def _is_news(device: Device, readings: Readings | None) -> bool:
    """Return whether the card's health may have changed."""
    slowed = any(finding["code"] in health.LOAD_DEPENDENT for finding in device.findings)
    return readings is None or slowed != bool(_SLOWDOWNS.intersection(readings["throttle_reasons"] or ()))
