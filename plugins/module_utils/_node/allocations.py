"""Cards that Kubernetes or Slurm has given to a job, which may have no process on them yet."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .._records import Card


CHECKPOINT = "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
_GROUPS = "sys/fs/cgroup"
_POD_GROUPS = [f"{top}kubepods*/{between}*pod{{}}*" for top in ("", "memory/", "*/") for between in ("", "*/")]
_SLURM_GROUPS = ("system.slice/*slurmstepd.scope/job_*", "*/slurm*/uid_*/job_*")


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
    for job in (job for pattern in _SLURM_GROUPS for job in (root / _GROUPS).glob(pattern)):
        return f"Slurm's {job.name}"
    for entry in entries(root):
        named = [other for other in node_cards if any(_names(device_id, other) for device_id in entry.ids)]
        if f"{card['vendor']}.com/" in entry.resource and (card in named or not named) and is_live(root, entry.pod_uid):
            return f"the pod with uid {entry.pod_uid}"
    return None


def is_live(root: Path, pod_uid: str) -> bool:
    spellings = (pod_uid, pod_uid.replace("-", "_"))
    return any(any((root / _GROUPS).glob(pattern.format(uid))) for pattern in _POD_GROUPS for uid in spellings)


def entries(root: Path) -> Iterator[Entry]:
    """Yield the entries of kubelet's checkpoint, also those of pods that have ended."""
    try:
        for entry in json.loads((root / CHECKPOINT).read_bytes())["Data"]["PodDeviceEntries"] or ():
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
