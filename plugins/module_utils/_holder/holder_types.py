"""The types of a hold's options, of the cards that it watches and of its workers' messages.

Import them under TYPE_CHECKING.
"""

from __future__ import annotations

from typing import Literal, TypedDict

from .._node.hold_types import Backend
from .._records import Card, HoldLoad

WorkerPhase = Literal["starting", "holding", "ending"]


class HoldOptions(TypedDict):
    devices: list[str]
    owner: str | None
    reason: str
    ttl: str
    idle_threshold: float
    idle_duration: str
    check_interval: str
    cooldown: str
    memory: str
    utilization: float
    max_temperature: int
    ignore_processes: list[str]
    users: list[str]
    group: str | None
    backend: Backend
    python: str | None
    environment: dict[str, object]


class SampledCard(Card):
    """A card as the agent samples it."""

    place: str  # its PCI address, with the chip where several share one
    readable: bool
    problem: str | None  # why it is not readable
    time: float | None
    memory_free_mib: int | None
    fan_percent: int | None
    fan_rpm: int | None
    average_percent: float | None
    own_load: HoldLoad | None  # the hold's, which the other readings leave out
    out_of_service: str | None  # why its node is


class WorkerRequest(TypedDict):
    backend: Literal["cuda", "torch"]
    device: Literal["cuda", "npu"]
    uuid: str | None
    root: str
    memory_mib: int
    utilization: float


class WorkerMessage(TypedDict, total=False):
    """A worker sends one of these keys at a time."""

    pid: int
    holding: bool
    failure: str
