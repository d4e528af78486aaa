"""Cards that Kubernetes or Slurm has given to a job, which may have no process on them yet."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from . import kubelet, resources

if TYPE_CHECKING:
    from .._records import Card


_GROUPS = "sys/fs/cgroup"
# With a cgroupRoot, kubepods lies one level down, and systemd puts that root's name before its own.
_POD_GROUPS = [f"{top}*kubepods*/{between}*pod{{}}*" for top in ("", "*/", "memory/*/") for between in ("", "*/")]
# CgroupSlice may name any slice, and systemd nests one for each dash in that name.
_SLURM_GROUPS = (*(f"*/{'*.slice/' * depth}*slurmstepd.scope/*" for depth in range(3)), "*/slurm*/uid_*/job_*")
_SLURM_JOB = re.compile(r"job_(\w+)|(s[0-9A-Z]{13})")  # from 26.05 on, its SLUID


class Entry(NamedTuple):
    """What kubelet has given to one container."""

    pod_uid: str
    container: str
    resource: str
    ids: list[str]


def holder(root: Path, card: Card, node_cards: Sequence[Card]) -> str | None:
    """Return who has this card.

    An allocation that names none of the node's cards counts against all of its vendor's.
    """
    for group in (group for pattern in _SLURM_GROUPS for group in (root / _GROUPS).glob(pattern)):
        if job := _SLURM_JOB.fullmatch(group.name):
            return f"Slurm's job {job[2]}" if job[2] else f"Slurm's {group.name}"
    for entry in entries(root):
        if is_for(entry, card, node_cards) and is_live(root, entry.pod_uid):
            return f"the pod with uid {entry.pod_uid}"
    return None


def is_for(entry: Entry, card: Card, node_cards: Sequence[Card]) -> bool:
    """Return whether the entry may be for this card. One that names the card is, whatever its resource is called."""
    ids = [] if resources.is_shared(entry.resource) else entry.ids
    named = [other for other in node_cards if any(_names(device_id, other) for device_id in ids)]
    return card in named if named else resources.vendor_of(entry.resource) == card["vendor"]


def is_live(root: Path, pod_uid: str) -> bool:
    spellings = (pod_uid, pod_uid.replace("-", "_"))
    return any(any((root / _GROUPS).glob(pattern.format(uid))) for pattern in _POD_GROUPS for uid in spellings)


def entries(root: Path) -> Iterator[Entry]:
    """Yield the entries of kubelet's checkpoint, also those of pods that have ended."""
    try:
        for entry in json.loads(kubelet.checkpoint(root)[0].read_bytes())["Data"]["PodDeviceEntries"] or ():
            ids = entry["DeviceIDs"] or ()  # by NUMA node since Kubernetes 1.20
            flat = [each for on_node in ids.values() for each in on_node] if isinstance(ids, dict) else ids
            if re.fullmatch(r"[0-9a-f-]+", entry["PodUID"]):
                yield Entry(
                    entry["PodUID"],
                    str(entry.get("ContainerName")),
                    str(entry["ResourceName"]),
                    list(dict.fromkeys(map(str, flat))),
                )
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return  # the file is kubelet's own, and may be absent or of another form


def _names(device_id: str, card: Card) -> bool:
    """Return whether the id names the card. Shared cards get a suffix after their UUID."""
    return any(name and name.lower() in device_id.lower() for name in (card["uuid"], card["pci"]["address"]))
