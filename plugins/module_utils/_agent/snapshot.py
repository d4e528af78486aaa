"""All that the agent knows at one moment. Both outputs are pure functions of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._hardware.text import pci_slot
from .hami import Registration
from .pods import Workloads


class Xid(NamedTuple):
    slot: str | None  # a PCI address without its function
    code: int
    times: int
    last_seen: float


class Snapshot(NamedTuple):
    cards: Sequence[Mapping[str, Any]]
    drivers: Mapping[str, str | None]
    ages: Mapping[str, float]  # of each vendor's last sample
    vanished: int
    components: Mapping[str, str | None]  # the problem of each of the agent's sources and outputs
    xids: Sequence[Xid]
    registrations: Mapping[str, Sequence[Registration]] | None  # by vendor
    workloads: Workloads
    malformed: Sequence[str]
    burnin: Mapping[str, Any]
    paused: bool

    def xids_of(self, card: Mapping[str, Any]) -> list[Xid]:
        slot = pci_slot(card["pci"]["address"])
        return [xid for xid in self.xids if xid.slot == slot]
