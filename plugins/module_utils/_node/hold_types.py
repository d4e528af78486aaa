"""The types of the files in the holder's folder. Import them under TYPE_CHECKING."""

from __future__ import annotations

from typing import Literal, TypedDict

from .._records import HoldSummary
from .machine import MachineIds

Backend = Literal["auto", "cuda", "torch"]
StateName = Literal["waiting", "starting", "held", "releasing", "busy", "cooldown", "skipped", "failed", "expired"]


class HoldSettings(TypedDict):
    """Times are in seconds."""

    idle_duration: float
    check_interval: float
    cooldown: float
    ttl: float
    idle_threshold: float
    utilization: float
    max_temperature: int
    ignore_processes: list[str]
    users: list[str]
    devices: list[str]
    owner: str
    reason: str
    memory: dict[str, int]  # by its one unit: mib or percent
    group: str | None
    uid: int
    backend: Backend
    python: str | None
    environment: dict[str, str]


class _Hold(TypedDict):
    schema: int
    id: str
    settings: HoldSettings
    expires: int


class Hold(_Hold, total=False):
    """`hold.json`: what was asked for."""

    machine: MachineIds  # older releases did not store it


class CardIdentity(TypedDict):
    index: int | None
    uuid: str | None
    pci_address: str | None


class NamedCard(TypedDict):
    identity: CardIdentity
    names: list[str]  # by which a claim may name it


class _CardNow(NamedCard):
    state: StateName | None  # None for a card that is not in the hold
    reason: str | None


class CardNow(_CardNow, total=False):
    pids: list[int]  # of its worker


class Now(TypedDict):
    """`now.json`: what the holder is doing."""

    schema: int
    id: str | None
    hold: HoldSummary | None
    cards: dict[str, CardNow]


class ProcessClaim(TypedDict):
    devices: list[str]
    process: list[int | str | None] | None  # its id, its start time and the boot's id


class LastingClaim(TypedDict):
    devices: list[str]
    what: str
    boot_id: str | None  # None if it lasts over reboots
