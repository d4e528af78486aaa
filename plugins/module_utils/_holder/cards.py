"""What a card's record means for a hold. Pure."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal

from .._hardware.occupancy import hidden_workload
from .._node.verdicts import place

if TYPE_CHECKING:
    from .._node.hold_types import CardIdentity, HoldSettings
    from .._records import Card
    from .holder_types import SampledCard


VENDORS = ("nvidia", "amd", "huawei")
LEAST_MIB = 16
# A worker's context comes on top of what it holds, and a driver keeps some memory for itself.
CONTEXT_MIB, DRIVER_MIB = 1024, 512
_COOLER_C = 5  # so that a card at the limit is not taken and given up in turns


def key(card: Card) -> str:
    """Return the name under which a hold stores the card: its UUID, since indexes change."""
    return str(card["uuid"] or place(card))


def is_chosen(card: Card, settings: HoldSettings) -> bool:
    return settings["devices"] == ["all"] or bool({key(card), place(card)} & set(settings["devices"]))


def identity(card: Card) -> CardIdentity:
    return {"index": card["index"], "uuid": card["uuid"], "pci_address": card["pci"]["address"]}


def backend(card: Card, settings: HoldSettings) -> Literal["cuda", "torch"]:
    if settings["backend"] != "auto":
        return settings["backend"]
    return "cuda" if card["vendor"] == "nvidia" else "torch"


def no_backend(card: Card, settings: HoldSettings) -> str | None:
    if card["vendor"] not in VENDORS:
        return f"no backend knows {card['vendor']}'s cards"
    if backend(card, settings) == "cuda":
        return None if card["vendor"] == "nvidia" else "the cuda backend is for NVIDIA's cards; choose torch"
    return None if settings["python"] else "the torch backend needs python, an interpreter that has PyTorch"


def visible(card: Card) -> dict[str, str] | None:
    """Return the variables that show a process this card alone. Ascend's runtime takes no UUID."""
    if card["vendor"] == "huawei":
        return None if card["index"] is None else {"ASCEND_RT_VISIBLE_DEVICES": str(card["index"])}
    if not card["uuid"]:
        return None
    if card["vendor"] == "amd":
        return {"ROCR_VISIBLE_DEVICES": f"GPU-{card['uuid']:0>16}"}
    return {"CUDA_VISIBLE_DEVICES": card["uuid"]}


def _free_mib(card: SampledCard) -> int:
    free = card.get("memory_free_mib")
    return int((card["memory_total_mib"] or 0) - (card["memory_used_mib"] or 0) if free is None else free)


def memory_mib(card: SampledCard, settings: HoldSettings) -> int:
    """Return how much memory to allocate. A share is cut to what is free."""
    asked = settings["memory"]
    if "mib" in asked:
        return int(asked["mib"])
    if card.get("unified_memory"):  # a share of that would be taken from the host's own programs
        return LEAST_MIB
    share = (card["memory_total_mib"] or 0) * asked["percent"] // 100
    return int(max(LEAST_MIB, min(share, _free_mib(card) - CONTEXT_MIB)))


def foreign_process(card: Card, settings: HoldSettings, is_taken: bool = False) -> str | None:
    for process in card["processes"] or ():
        name = process["name"] or ""
        if not any(
            fnmatchcase(each, ignored) for ignored in settings["ignore_processes"] for each in _program_names(name)
        ):
            return f"{name[:80] or 'a process'} ({process['pid']}) is on it"
    # While a worker of ours allocates or ends, its memory and its process are not read at the same instant.
    hidden = None if is_taken else hidden_workload(card)
    return hidden and f"it is in use by {hidden}"


def _program_names(name: str) -> set[str]:
    """Return the name as it is and as a bare program. A driver may give it with its path and its arguments."""
    return {name, re.sub(r" .*", "", name).rpartition("/")[2]} - {""}


def unfit(card: SampledCard, settings: HoldSettings, is_taken: bool) -> str | None:
    if card["state"] != "ready" or not card.get("readable", True):
        return f"it cannot be read: {card.get('problem') or card['state'] or 'it did not answer'}"
    if card["health"] != "ok":
        return f"its health is {card['health']}"
    if card["mig"] and card["mig"].get("enabled"):
        return "it is in MIG mode"
    if card["vendor"] == "nvidia" and card["compute_mode"] != "default":
        return f"its compute mode is {card['compute_mode'] or 'unknown'}"
    if card["processes"] is None or card["temperature_c"] is None:
        return "its processes or its temperature cannot be read"
    limit = settings["max_temperature"] - (0 if is_taken else _COOLER_C)
    if card["temperature_c"] > limit:
        return f"it is over {limit} C"
    return None if is_taken else _cannot_start(card, settings)


def _cannot_start(card: SampledCard, settings: HoldSettings) -> str | None:
    if problem := no_backend(card, settings):
        return problem
    if not visible(card) or None in (card["memory_total_mib"], card["memory_used_mib"]):
        return "its UUID or its memory cannot be read"
    if memory_mib(card, settings) + CONTEXT_MIB > _free_mib(card):
        return f"it has no room for {memory_mib(card, settings)} MiB and a context"
    return None
