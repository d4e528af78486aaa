"""What is read of a node's container runtimes."""

from __future__ import annotations

from typing import Literal, TypedDict

RuntimeName = Literal["containerd", "docker", "k3s", "rke2"]


class _RuntimeService(TypedDict):
    name: RuntimeName
    unit: str
    active: bool
    config: str  # its path
    text: str | None
    is_used: bool
    problem: str | None


class RuntimeService(_RuntimeService, total=False):
    """A container runtime that is installed as a systemd unit."""

    dump: str  # only containerd's
    templates: dict[str, str | None]  # only k3s's and RKE2's, by path
