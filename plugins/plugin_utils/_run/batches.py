"""The schedule of a run's batches, of which one is worked on at a time. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .store import HostRecord, RunRecord

Group = Sequence[str]  # hosts that must be in the same batch


def schedule(groups: Sequence[Group], size: int, begun: Sequence[Group] = ()) -> list[list[str]]:
    """Fill batches of up to `size` hosts in order, or one batch for 0. Those `begun` are all in the first."""
    batches = [[host for group in begun for host in group]]
    for group in groups:
        if size and batches[-1] and len(batches[-1]) + len(group) > size:
            batches.append([])
        batches[-1] += group
    return [batch for batch in batches if batch]


def assign(batches: list[list[str]], run: RunRecord, hosts: Mapping[str, HostRecord], first_host: str) -> None:
    """Tell each host which batches to include.

    Ansible runs included files in the order in which it first sees them. So the first host includes them all, and each
    other host only its own: if every host went through every batch, the cost would be quadratic.
    """
    run.batches = batches
    for number, batch in enumerate(batches, 1):
        for host in batch:
            hosts[host].batches = [number]
    hosts[first_host].batches = list(range(1, len(batches) + 1))
