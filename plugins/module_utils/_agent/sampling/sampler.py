"""The one sampler behind both outputs: a source for each vendor on the bus, and the kernel log."""

from __future__ import annotations

import contextlib
import os
import select
import time
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..._hardware import catalog, pci
from ..._hardware.discover import BACKENDS, overrides, selection
from ..._hardware.isolation import Deadline, in_processes
from ..._hardware.kernel_events import classify
from ..._hardware.kernel_log import KernelLog
from ..._hardware.tables import actions
from ..outputs.snapshot import KernelEvent
from .source import Source

if TYPE_CHECKING:
    from ..._holder.holder_types import SampledCard
    from ..agent_types import AgentSettings, SamplingRequest

_BUS_S = 10


class Sampler:
    def __init__(self, settings: AgentSettings) -> None:
        self._settings, self._root = settings, Path(settings["root"])
        self._selection = selection(settings["include_devices"], settings["exclude_devices"])
        self._overrides = overrides(settings.get("xid_classes"), settings.get("expected_nvlinks"))
        self._functions: set[str] | None = None
        self._bus_due = 0.0
        self._kernel = KernelLog(self._root)
        self.sources: Mapping[str, Source] = {}
        self._counts: Counter[str] = Counter()
        self.first_numbers: Mapping[str, int] = {}
        self.events: list[KernelEvent] = []
        self.bus_problem: str | None = None
        self.is_watchful = False  # for processes that come and go, between the samples
        self._own_processes: Mapping[str, Collection[int]] = {}

    def cards(self) -> list[SampledCard]:
        return [card for source in self.sources.values() for card in source.cards()]

    def set_own_processes(self, by_place: Mapping[str, Collection[int]]) -> None:
        """Name the holder's workers, whose load is set apart in the samples that follow."""
        self._own_processes = by_place

    def has_seen_all(self) -> bool:
        return self._functions is not None and all(source.sampled for source in self.sources.values())

    def problems(self) -> dict[str, str | None]:
        found = {vendor: source.problem() for vendor, source in self.sources.items() if vendor in BACKENDS}
        if found.keys() & {"nvidia", "amd"}:
            found["kernel_log"] = (
                None if self._kernel.is_open else "the kernel log cannot be read, so faults in it go unseen"
            )
        return {"pci": self.bus_problem, **found}

    def step(self, wait_s: float, close_nvidia_for: str | None) -> bool:
        """Wait for samples. Returns whether any came."""
        if time.monotonic() >= self._bus_due:
            self._bus_due = time.monotonic() + _BUS_S
            self._find_vendors()
        for source in self.sources.values():
            source.closed_for = close_nvidia_for if source.vendor == "nvidia" else None
            source.tend()
            source.set_watchful(self.is_watchful)
        pipes = {source.pipe: source for source in self.sources.values() if source.pipe is not None}
        ready = select.select(list(pipes), [], [], wait_s)[0]
        for pipe in ready:
            pipes[pipe].receive(self._own_processes)
        self._count_events()
        return bool(ready)

    def close(self) -> None:
        for source in self.sources.values():
            source.close()

    def _find_vendors(self) -> None:
        """Add a source for each vendor. The bus is scanned again only when its list of functions has changed."""
        functions: set[str] = set()
        with contextlib.suppress(OSError):
            functions = set(os.listdir(pci.device_folder(self._root)))
        if functions == self._functions:
            return
        deadline = Deadline(5)
        bus = in_processes({"": partial(pci.scan, self._root, self._selection, deadline)}, deadline)[""]
        if not isinstance(bus, pci.Bus):
            self.bus_problem = str(bus)
            return
        vendors = {catalog.vendor_of(card).name for card in bus.cards if not self._selection.excludes(card)}
        vendors |= {name for name, each in BACKENDS.items() if any((self._root / sign).exists() for sign in each.signs)}
        request: SamplingRequest = {
            "root": self._root,
            "interval": self._settings["interval"],
            "selection": self._selection,
            "overrides": self._overrides,
        }
        for source in self.sources.values():
            source.want_details()
        order = sorted({*vendors, *self.sources}, key=lambda name: (name != "nvidia", name != "huawei", name))
        # By the bus, and never fewer, so that no card's number depends on which driver has answered.
        self._counts |= Counter(
            catalog.vendor_of(card).name for card in bus.cards for _chip in range(catalog.chips_behind(card))
        )
        self.first_numbers = {vendor: sum(self._counts[each] for each in order[:n]) for n, vendor in enumerate(order)}
        window = self._settings["average_window"]
        self.sources = {vendor: self.sources.get(vendor) or Source(vendor, request, window) for vendor in order}
        self._functions, self.bus_problem = functions, None

    def _count_events(self) -> None:
        resets = self._kernel.events.resets()
        if not self._kernel.catch_up():
            return
        has_reset = self._kernel.events.resets() != resets
        counts: Counter[tuple[str, str | None, int | str | None]] = Counter()
        classes: dict[tuple[str, str | None, int | str | None], list[actions.Action | None]] = {}
        for event in self._kernel.events.all():
            if event["kind"] in ("xid", "sxid", "amdgpu"):
                key = event["kind"], event["slot"], event["code"]
                counts[key] += event["count"]
                classes.setdefault(key, []).append(classify(event, self._overrides.xid_classes))
        before = {(each.kind, each.slot, each.code, each.times): each for each in self.events}
        events = []
        for key, times in counts.items():
            rated = [each for each in classes[key] if each]  # an NVLink error can come both as fatal and as not
            action = actions.worst(rated) if rated else "unknown"
            events.append(before.get((*key, times)) or KernelEvent(*key, action, times, round(time.time())))
        for source in self.sources.values() if events != self.events or has_reset else ():
            source.want_details()
        self.events = events
