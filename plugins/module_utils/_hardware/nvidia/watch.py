"""NVIDIA cards for a long-running reader: NVML is initialised once, and a sample asks only for what moves."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from .. import host
from ..isolation import Deadline, in_threads
from ..records import MIB, Device, DriverAbsent, Listing, Pci
from ..samples import Glance, Readings, SlowReadings
from . import backend, nvml
from .nvml_card import Card

Answer = TypeVar("Answer")

_NOT_FOUND = 6
_INFOROM_S = 3600.0
_SMI_INTERVAL_S = 5.0  # frequent runs of nvidia-smi have been seen to hang cards
_SLOW_S = 10.0  # between readings of fans and memory temperature, which are slow to read and to change


class NvidiaWatch:
    least_interval_s, timeout_s = 0.1, 2.0

    def __init__(self, root: Path) -> None:
        self._root = root
        self._session: nvml.Session | None = None
        self._cards: dict[int | None, _Load] = {}
        self._inforoms: dict[str | None, bool | None] = {}
        self._inforoms_due = 0.0

    def listing(self, cards: Sequence[Pci], deadline: Deadline) -> Listing:
        if cards and not any(card.driver for card in cards):
            raise DriverAbsent("no card is bound to a driver")  # NVML would load one, also while it is being replaced
        self._session = self._session or backend.open_session(self._root)
        if not self._session:
            self.least_interval_s, self.timeout_s = _SMI_INTERVAL_S, 20.0
        listing = self._list(cards, deadline)
        for card in self._session.cards if self._session else ():
            known = self._cards.get(card.device.index)
            if card.device.state == "ready":
                self._cards[card.device.index] = _Load(card, self._root)
            elif known:  # it can no longer say where it is
                card.device.pci.address = card.device.pci.address or known.address
        return listing

    def _list(self, cards: Sequence[Pci], deadline: Deadline) -> Listing:
        quick = time.monotonic() < self._inforoms_due
        listing = backend.read(self._session, self._root, cards, deadline, quick)
        if not quick:
            self._inforoms = {device.pci.address: device.inforom_valid for device in listing.devices}
            self._inforoms_due = time.monotonic() + _INFOROM_S
        for device in listing.devices:
            device.inforom_valid = self._inforoms.get(device.pci.address)
        return listing

    def readings(self, devices: Sequence[Device], deadline: Deadline) -> list[Readings | None]:
        if not self._session:
            now: dict[str | None, Readings] = {
                each.pci.address: {**each.readings(), "memory_temperature_c": each.memory_temperature_c}
                for each in backend.read(None, self._root, (), deadline, quick=True).devices
            }
            return [now.get(device.pci.address) for device in devices]
        return self._each(self._session, _Load.read, devices, deadline)

    def glance(self, devices: Sequence[Device], deadline: Deadline) -> list[Glance | None] | None:
        return self._each(self._session, _Load.glance, devices, deadline) if self._session else None

    def _each(
        self,
        session: nvml.Session,
        read: Callable[[_Load], Answer | None],
        devices: Sequence[Device],
        deadline: Deadline,
    ) -> list[Answer | None]:
        found = {}

        def read_in_turn(pending: list[Device]) -> None:
            while pending:
                index = pending.pop(0).index
                with session.using(index):
                    found[index] = read(self._cards[index])

        # One thread for all, which is cheaper than one for each. If it sticks in a card, another takes the rest.
        pending = list(devices)
        while pending and deadline.left():
            in_threads(read_in_turn, [pending], deadline.share(0.5))
        return [found.get(device.index) for device in devices]


class _Load:
    def __init__(self, card: Card, root: Path) -> None:
        self._card, self._root, self.address = card, root, card.device.pci.address
        self._slow: SlowReadings = {}
        self._slow_due = 0.0
        self._since_us = int((time.time() - 1) * 1e6)

    def read(self) -> Readings | None:
        card = self._card
        card.errors.clear()
        memory = card.memory()
        card.read_load()
        if card.errors or card.lost:
            return None
        readings = card.device.readings()
        readings["memory_used_mib"] = memory and memory.used // MIB
        readings["memory_free_mib"] = memory and memory.free // MIB
        if card.device.unified_memory:
            readings["memory_used_mib"] = host.memory_mib(self._root)[1]
        if readings["processes"]:
            shares = self._shares()
            for process in readings["processes"]:
                process["utilization_percent"] = None if shares is None else shares.get(process["pid"], 0)
        if time.monotonic() >= self._slow_due:
            self._slow, self._slow_due = self._read_slow(), time.monotonic() + _SLOW_S
        return {**readings, **self._slow}

    def glance(self) -> Glance:
        processes = self._card.processes()
        pids = None if processes is None else [each["pid"] for each in processes]
        return {"pids": pids, "compute_mode": self._card.compute_mode()}

    def _shares(self) -> dict[int, int] | None:
        """Return each process's utilisation over at least the last second, as the driver samples only so often."""
        since, self._since_us = min(self._since_us, int((time.time() - 1) * 1e6)), int(time.time() * 1e6)
        try:
            samples = self._card.api.nvmlDeviceGetProcessUtilization(self._card.handle, since)
        except self._card.api.NVMLError as error:
            return {} if getattr(error, "value", None) in (0, _NOT_FOUND) else None  # these mean no samples
        newest_last = sorted(samples, key=lambda sample: sample.timeStamp)
        return {sample.pid: sample.smUtil for sample in newest_last if sample.smUtil <= 100}

    def _read_slow(self) -> SlowReadings:
        return {
            "memory_temperature_c": self._card.memory_temperature(),
            "fan_percent": self._card.get("FanSpeed"),
            "fan_rpm": self._card.get("FanSpeedRPM"),
        }
