"""The 30 gauges that HAMi-WebUI and its dashboards query."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..kubernetes.hami import Registration
from . import usage
from .exposition import Labels, Output
from .snapshot import Snapshot

if TYPE_CHECKING:
    from ..._holder.holder_types import SampledCard
    from ..agent_types import AgentSettings


HELP = {
    f"hami_{name}": text
    for name, text in {
        "vcore_scaling": "Schedulable compute as a multiple of the card's.",
        "vmemory_scaling": "Schedulable memory as a multiple of the card's.",
        "vgpu_count": "How many tasks may share the card.",
        "vmemory_size": "Schedulable memory, in MiB.",
        "vcore_size": "Schedulable compute, in percent of a card.",
        "memory_used": "Memory in use, in MiB.",
        "memory_size": "The card's memory as registered with HAMi, else its physical memory, in MiB.",
        "memory_util": "Memory in use, in percent of hami_memory_size.",
        "core_size": "The compute of one card, which is 100.",
        "core_used": "Compute in use, in percent.",
        "core_util": "The card's utilisation, in percent.",
        "core_used_avg": "The mean of hami_core_used over the agent's window.",
        "core_util_avg": "The mean of hami_core_util over the agent's window.",
        "device_temperature": "The chip's temperature, in degrees Celsius.",
        "device_memory_temperature": "The memory's temperature, in degrees Celsius.",
        "device_power": "Power draw, in watts.",
        "device_fan_speed_p": "Fan speed, in percent.",
        "device_fan_speed_r": "Fan speed, in revolutions per minute.",
        "device_hardware_health": "0 when healthy. For a failed card its last Xid, or else 1.",
        "container_vgpu_allocated": "Slots that the container holds on the card.",
        "container_vmemory_allocated": "Memory granted to the container, in MiB.",
        "container_vcore_allocated": "Compute granted to the container, in percent of a card.",
        "container_memory_used": "Memory that the container's processes use, in MiB.",
        "container_memory_util": "Memory in use, in percent of the grant.",
        "container_core_used": "Compute that the container's processes use, in percent of a card.",
        "container_core_util": "Compute in use, in percent of the grant.",
        "pool_vgpu_count": "This node's slots in its pool.",
        "pool_vmemory_size": "This node's schedulable memory in its pool, in MiB.",
        "pool_vcore_size": "This node's schedulable compute in its pool, in percent of a card.",
        "system_component_health": "1 when this source or output of the agent works, else 0.",
    }.items()
}
_NUMBER_STEMS = {"nvidia": "nvidia", "huawei": "ascend-"}
_WITHOUT_IDS = ("hygon", "cambricon")  # their cards are known only from the PCI bus


def add(out: Output, snapshot: Snapshot, settings: AgentSettings) -> None:
    joint = "_" if settings["label_names"] == "snake_case" else ""
    pool: list[tuple[int, int | None, int]] = []
    for card in snapshot.cards:
        if card["state"] == "passthrough":
            continue
        of_vendor = (snapshot.registrations or {}).get(card["vendor"])
        registered = _registration(card, of_vendor or (), snapshot.cards)
        which = {
            "node": settings["node_name"],
            "provider": usage.provider(card),
            f"device{joint}type": (registered and registered.type) or _type(card),
            f"device{joint}uuid": card["uuid"] or card["place"],
        }
        stem = _NUMBER_STEMS.get(card["vendor"], f"{card['vendor']}-")
        number = "" if card["index"] is None else f"{stem}{card['index']}"
        labels = {**which, "driver_version": snapshot.drivers.get(card["vendor"]) or "", "device_no": number}
        # Where HAMi has this vendor, a card that it leaves out cannot be scheduled.
        if snapshot.registrations is not None and (registered or of_vendor is None):
            pool.append(_add_capacity(out, labels, card, registered))
        _add_readings(out, labels, card, registered)
        out.add("hami_device_hardware_health", labels, _health(card, snapshot))
        for share in usage.shares(card, snapshot.workloads):
            _add_share(out, which, share)
    for name, values in zip(("vgpu_count", "vmemory_size", "vcore_size"), zip(*pool)):
        out.add(f"hami_pool_{name}", {"pool": settings["pool"]}, None if None in values else sum(values))
    for component, problem in snapshot.components.items():
        out.add("hami_system_component_health", {"component": component}, problem is None)


def _registration(
    card: SampledCard, of_vendor: Sequence[Registration], cards: Sequence[SampledCard]
) -> Registration | None:
    if card["vendor"] in _WITHOUT_IDS:
        # Which is which cannot be told, and does not matter while all are registered, and alike.
        is_alike = len({(each.slots, each.memory_mib, each.cores, each.type) for each in of_vendor}) == 1
        has_all = len(of_vendor) == sum(other["vendor"] == card["vendor"] for other in cards)
        return of_vendor[0] if is_alike and has_all else None
    return next((each for each in of_vendor if usage.is_named(card, each.id)), None)


def _type(card: SampledCard) -> str:
    """Return the card's type as HAMi's plugins would register it."""
    name = card["product"] or ""
    if card["vendor"] == "nvidia" and not name.startswith("NVIDIA"):
        return f"NVIDIA-{name}"
    return name.replace(" ", "") if card["vendor"] == "huawei" else name


def _percent(part: float | None, whole: float | None) -> float | None:
    return round(100 * part / whole, 1) if part is not None and whole else None


def _add_capacity(
    out: Output, labels: Labels, card: SampledCard, registered: Registration | None
) -> tuple[int, int | None, int]:
    physical = card["memory_total_mib"]
    slots, memory, cores = (
        (registered.slots, registered.memory_mib, registered.cores) if registered else (1, physical, 100)
    )
    if card["vendor"] == "huawei" and cores < 100:  # there it is the number of AI cores
        cores = 100
    out.add("hami_vcore_scaling", labels, cores / 100)
    out.add("hami_vmemory_scaling", labels, round(memory / physical, 1) if physical and memory is not None else None)
    out.add("hami_vgpu_count", labels, slots)
    out.add("hami_vmemory_size", labels, memory)
    out.add("hami_vcore_size", labels, cores)
    return slots, memory, cores


def _add_readings(out: Output, labels: Labels, card: SampledCard, registered: Registration | None) -> None:
    size = registered.memory_mib if registered else card["memory_total_mib"]
    out.add("hami_memory_size", labels, size)
    out.add("hami_memory_util", labels, _percent(card["memory_used_mib"], size))
    out.add("hami_core_size", labels, 100)
    out.add("hami_memory_used", labels, card["memory_used_mib"])
    out.add("hami_core_used", labels, card["utilization_percent"])
    out.add("hami_core_util", labels, card["utilization_percent"])
    out.add("hami_core_used_avg", labels, card["average_percent"])
    out.add("hami_core_util_avg", labels, card["average_percent"])
    out.add("hami_device_temperature", labels, card["temperature_c"])
    out.add("hami_device_memory_temperature", labels, card["memory_temperature_c"])
    out.add("hami_device_power", labels, card["power_w"])
    out.add("hami_device_fan_speed_p", labels, card["fan_percent"])
    out.add("hami_device_fan_speed_r", labels, card["fan_rpm"])


def _health(card: SampledCard, snapshot: Snapshot) -> int | None:
    if card["health"] != "failed":
        return None if card["health"] == "unknown" else 0
    latest = max(snapshot.events_of(card, "xid"), key=lambda xid: xid.last_seen, default=None)
    return int((latest and latest.code) or 1)


def _add_share(out: Output, which: Labels, share: usage.Share) -> None:
    pod = share.pod
    labels = {
        **which,
        "provider": share.provider,
        "pod_name": pod.name,
        "container_name": share.container,
        "namespace_name": pod.namespace,
    }
    if share.slots:
        granted = {**labels, "container_pod_uuid": f"{share.container}:{pod.uid}"}
        out.add("hami_container_vgpu_allocated", granted, share.slots)
        out.add("hami_container_vmemory_allocated", granted, share.memory_granted)
        out.add("hami_container_vcore_allocated", granted, share.cores_granted)
    out.add("hami_container_memory_used", labels, share.memory_used)
    out.add("hami_container_memory_util", labels, _percent(share.memory_used, share.memory_granted))
    out.add("hami_container_core_used", labels, share.cores_used)
    out.add("hami_container_core_util", labels, _percent(share.cores_used, share.cores_granted))
