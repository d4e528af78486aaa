"""The types of the options that several modules share."""

from __future__ import annotations

from typing import TypedDict


class _NodeOptions(TypedDict):
    root: str
    state_dir: str
    timeout: float
    include_devices: list[str]
    exclude_devices: list[str]


class NodeOptions(_NodeOptions, total=False):
    """Where and how a node's cards and stored state are read."""

    xid_classes: dict[str, str] | None
    expected_nvlinks: int | None
