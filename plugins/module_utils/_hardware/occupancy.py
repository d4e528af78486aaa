"""Noticing a workload that the driver does not list, as in a container. Burn-in, holds and provisioning all ask."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._records import Card

_BUSY_PERCENT = 50
_SMALLEST_JOB_MIB, _USUAL_SMALLEST_JOB_MIB = {"huawei": 4608, "amd": 512}, 200  # with the driver's own memory
# The host's kernel uses these cards' memory too, and keeps its pages after a job has ended.
_COHERENT = r"\b(GH200|GB200|GB300)\b"
# What an idle card's driver keeps for itself: so many MiB, or this share of the memory if that is more.
_IDLE_MIB, _IDLE_SHARE = {"huawei": 4608}, {"huawei": 0.08}
_USUAL_IDLE_MIB, _USUAL_IDLE_SHARE = 1024, 0.02


def hidden_workload(card: Card) -> str | None:
    """Describe the use of a card that its listed processes do not explain."""
    used, processes, busy = card["memory_used_mib"], card["processes"], card["utilization_percent"]
    if used is None or processes is None or any(each["memory_mib"] is None for each in processes):
        return None
    unexplained = used - sum(each["memory_mib"] or 0 for each in processes)
    idle_share = _IDLE_SHARE.get(card["vendor"], _USUAL_IDLE_SHARE)
    idle_mib = max(_IDLE_MIB.get(card["vendor"], _USUAL_IDLE_MIB), idle_share * (card["memory_total_mib"] or 0))
    is_shared_with_host = card.get("unified_memory") or re.search(_COHERENT, card.get("product") or "")
    if unexplained > idle_mib and not is_shared_with_host:
        return f"a workload that the driver does not list, with {unexplained} MiB"
    # Utilisation alone would not do: it lags after a job, and reads 100% while an idle card starts up.
    has_room_for_a_job = unexplained > _SMALLEST_JOB_MIB.get(card["vendor"], _USUAL_SMALLEST_JOB_MIB)
    if not processes and (busy or 0) >= _BUSY_PERCENT and has_room_for_a_job and not _is_held(card):
        return f"a workload that the driver does not list, at {busy}% utilisation"
    return None


def _is_held(card: Card) -> bool:
    """Return whether the idle holder is on the card, whose load still shows for a moment after it has ended."""
    hold = card.get("hold")
    # The agent adds `own_load` to the cards that it samples.
    return bool(card.get("own_load") or (hold and hold.get("state") in ("starting", "held", "releasing")))
