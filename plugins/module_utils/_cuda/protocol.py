"""What the builtin engine asks of a card's process, and the events with which that answers. Both travel as JSON."""

from __future__ import annotations

from typing import Literal, TypedDict, Union


class Request(TypedDict):
    root: str
    uuid: str
    duration: float
    precision: str
    memory: MemorySize


class MemorySize(TypedDict, total=False):
    """It has one of the two keys."""

    mib: int
    percent: int


class Batch(TypedDict):
    event: Literal["batch"]
    percent: float
    gflops: float
    measures: dict[str, float]


class Wrong(TypedDict):
    event: Literal["wrong"]
    test: str
    count: int


class Unchecked(TypedDict):
    event: Literal["unchecked"]
    what: str


class Failed(TypedDict):
    event: Literal["failed"]
    cause: str
    message: str


class Done(TypedDict):
    event: Literal["done"]
    tests: list[str]


Event = Union[Batch, Wrong, Unchecked, Failed, Done]
