"""What each container was granted of a card, and what it uses. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..._node import resources
from ..._node.allocations import Entry
from ..kubernetes import hami
from ..kubernetes.pods import Pod, Workloads

if TYPE_CHECKING:
    from ..._records import Card, Process


PROVIDERS = {"nvidia": "NVIDIA", "huawei": "Ascend", "amd": "AMD", "cambricon": "MLU", "hygon": "DCU"}
_MIG_SLICES = 7


@dataclass
class Share:
    """One container on one card. None is unknown."""

    pod: Pod
    container: str
    provider: str
    slots: int = 0
    memory_granted: int | None = 0
    cores_granted: float | None = 0
    memory_used: int | None = None
    cores_used: float | None = None


def provider(card: Card) -> str:
    return PROVIDERS.get(card["vendor"], str(card["vendor"]))


def is_named(card: Card, device_id: str) -> bool:
    """Return whether the id names the card.

    MindCluster's ids, and HAMi's older ones for Ascend, are a word and the physical id.
    """
    chip = re.fullmatch(r"(?:Ascend[\w-]+|npu)-([0-9]+)", device_id) if card["ascend"] else None
    names = ((card["uuid"] or "?").lower(), card["pci"]["address"])
    return bool(chip and int(chip[1]) == _physical_id(card)) or device_id.lower() in names


def _physical_id(card: Card) -> int | None:
    physical = card["ascend"]["physical_id"] if card["ascend"] else None
    return card["index"] if physical is None else physical


def shares(card: Card, workloads: Workloads) -> list[Share]:
    found: dict[tuple[str, str], Share] = {}
    for pod, container, kind, memory, cores in granted(card, workloads):
        share = found.setdefault((pod.uid, container), Share(pod, container, kind))
        share.slots += 1
        share.cores_granted = None if cores is None or share.cores_granted is None else share.cores_granted + cores
        share.memory_granted = None if memory is None or share.memory_granted is None else share.memory_granted + memory
    if card["processes"] is not None:
        _measure(card, workloads, found)
    return list(found.values())


def granted(card: Card, workloads: Workloads) -> Iterator[tuple[Pod, str, str, int | None, float | None]]:
    for pod in workloads.pods.values():
        for container, grants in (pod.grants or {}).items():
            for grant in grants:
                if is_named(card, grant.id):
                    yield pod, container, grant.type or provider(card), grant.memory_mib, hami.compute_percent(grant)
    for entry in workloads.plugin_entries:
        pod = workloads.pods[entry.pod_uid]
        if pod.grants is not None or not _may_name(entry, card):
            continue
        # Huawei's plugin may give other chips than kubelet chose.
        alone = (
            sum(other.pod_uid == pod.uid and other.resource == entry.resource for other in workloads.plugin_entries)
            == 1
        )
        for device_id in pod.ascend_chips if card["ascend"] and pod.ascend_chips and alone else entry.ids:
            size = _part_named(card, device_id.partition("::")[0], entry.resource)
            if size:
                yield pod, entry.container, provider(card), *size


def _may_name(entry: Entry, card: Card) -> bool:
    """Return whether the entry's ids can stand for this card. Under a site's own resource name, only its UUID can."""
    if resources.is_shared(entry.resource):
        return False
    by_uuid = any(device_id.partition("::")[0] == card["uuid"] for device_id in entry.ids)
    return by_uuid or resources.vendor_of(entry.resource) == card["vendor"]


def _part_named(card: Card, device_id: str, resource: str) -> tuple[int | None, float | None] | None:
    """Return the memory and the share of compute that a device plugin's id stands for, if it is of this card."""
    by_minor = re.fullmatch(r"nvidia([0-9]+)(?:/(vgpu|gi)([0-9]+).*)?", device_id)
    is_own_minor = bool(by_minor and int(by_minor[1]) == card["minor"])
    for instance in card["mig"].get("instances", ()) if card["mig"] else ():
        by_number = (
            by_minor and is_own_minor and by_minor[2] == "gi" and int(by_minor[3]) == instance["gpu_instance_id"]
        )
        if by_number or device_id == instance["uuid"]:
            return instance["memory_total_mib"], round(100 * (instance["compute_slices"] or 0) / _MIG_SLICES, 1)
    if card["ascend"] and re.search(r"-[0-9]+c[.-]", device_id):  # a slice, whose id does not tell its size
        return (None, None) if device_id.endswith(f"-{_physical_id(card)}") else None
    by_index = resource.startswith("nvidia.com/gpu") and device_id == str(card["index"])
    whole = is_named(card, device_id) or by_index
    return (card["memory_total_mib"], 100) if whole or (by_minor and is_own_minor and by_minor[2] != "gi") else None


def _measure(card: Card, workloads: Workloads, found: dict[tuple[str, str], Share]) -> None:
    processes = card["processes"] or []
    by_container: dict[tuple[str, str], list[Process]] = {}
    # Processes that may be any container's. An MPS server works for clients that are not listed.
    has_unattributed = any((process.get("name") or "").endswith("mps-server") for process in processes)
    for process in processes:
        named = _container(workloads, *process["owner"]) if process["owner"] else None
        if named:
            found.setdefault((named[0].uid, named[1]), Share(*named, provider(card)))
            by_container.setdefault((named[0].uid, named[1]), []).append(process)
        has_unattributed = has_unattributed or (not named and (not process["owner"] or bool(process["owner"][0])))
    for key, share in found.items():
        in_container = by_container.get(key, [])
        if in_container or not has_unattributed:
            share.memory_used = _sum([process["memory_mib"] for process in in_container])
            share.cores_used = _sum([process.get("utilization_percent") for process in in_container])
        if share.cores_used is None and in_container and len(in_container) == len(processes):
            share.cores_used = card["utilization_percent"]  # it is alone on the card
        share.cores_used = share.cores_used and min(100, share.cores_used)


def _sum(values: Sequence[int | None]) -> int | None:
    return None if None in values else sum(filter(None, values))


def _container(workloads: Workloads, pod_uid: str | None, container_id: str | None) -> tuple[Pod, str] | None:
    pods = filter(None, [workloads.pods.get(pod_uid)]) if pod_uid else workloads.pods.values()
    for pod in pods if container_id else ():
        for known, name in pod.containers.items():
            if str(container_id).startswith(known):  # a log's name may cut the id short
                return pod, name
    return None
