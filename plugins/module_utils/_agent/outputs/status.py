"""A card's status record, for schedulers. One that must not be chosen shows all of its memory as used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..._holder.holder_types import SampledCard
    from ..agent_types import StatusIdentity, StatusRecord


# For a card whose size was never read. A total of 0 would have 0 in use, which a scheduler takes for idle.
UNKNOWN_MIB = 999999


def records(
    cards: Sequence[SampledCard], firsts: Mapping[str, int], devices: Sequence[str], now: float
) -> list[StatusRecord]:
    """Return the chosen cards' records.

    Each vendor counts its cards from 0. `firsts` has the number that stands for that.
    """
    found, taken = [], set()
    for card in cards:
        number = None if card["index"] is None else firsts.get(card["vendor"], 0) + card["index"]
        number = None if number in taken else number
        taken.add(number)
        names = {str(number), str(card["uuid"]).lower(), card["pci"]["address"]}
        if list(devices) == ["all"] or names.intersection(devices):
            found.append(_record(card, number, now))
    return found


def _record(card: SampledCard, number: int | None, now: float) -> StatusRecord:
    used, total, free = card["memory_used_mib"], card["memory_total_mib"], card["memory_free_mib"]
    if card["own_load"] and used is not None:  # a job that is sent here cannot allocate it
        used += card["own_load"]["memory_mib"] or 0
    record: StatusRecord = {
        "type": card["product"],
        "UUID": card["uuid"],
        "server_id": number,
        "used_mem": used,
        "free_mem": max(0, total - used) if free is None and used is not None and total is not None else free,
        "total_mem": total,
        "timestamp": round(card["time"] or now, 3),
        "health": card["health"],
        "utilization": card["utilization_percent"],
        "error": None,
        "hold": card.get("hold"),
    }
    if card["health"] == "failed":
        return unavailable(record, "; ".join(finding["message"] for finding in card["findings"]), now)
    if None in (used, total):
        return unavailable(record, card["problem"] or "its memory is unknown", now)
    if why := card.get("out_of_service"):
        return {**unavailable(record, f"the node is out of service. {why}", now), "health": card["health"]}
    return record


def unavailable(record: StatusIdentity, why: str, now: float) -> StatusRecord:
    total = record.get("total_mem") or UNKNOWN_MIB
    return {
        "hold": None,
        **record,
        "used_mem": total,
        "free_mem": 0,
        "total_mem": total,
        "utilization": None,
        "timestamp": round(now, 3),
        "health": "failed" if record.get("health") == "failed" else "unknown",
        "error": why,
    }
