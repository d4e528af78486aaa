"""The `fleet` profile: the same labels for every vendor, none of which follows load or time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._records import Card, Facts
from .cards import (
    LabelValue,
    active_nvlinks,
    by_model,
    clique,
    driver_of,
    is_mig_enabled,
    known,
    least_memory,
    mig_instances,
    with_siblings,
)
from .syntax import MAX_LENGTH, PREFIX, Labels, sanitise


def labels(facts: Facts) -> Labels:
    cards = with_siblings(facts["devices"])
    if not cards:
        return known({"present": False, "count": 0}, PREFIX) if facts["complete"] else {}
    models = by_model(cards)
    product, (main, *_rest) = next(iter(models.items()))
    values: dict[str, LabelValue] = {
        "present": True,
        "vendor": main.get("vendor"),
        "kind": main.get("kind"),
        "product": product,
        "family": main.get("family"),
        "count": len(cards),
        "memory-mib": least_memory(cards),
        "driver-version": driver_of(facts, main.get("vendor", "")).get("version"),
        "passthrough": sum(card.get("state") == "passthrough" for card in cards) or None,
        "fabric": _fabric(facts, cards),
        "fabric-clique": clique(cards),
        **_mig(cards),
    }
    if len(models) > 1:
        values["mixed"] = True
        values.update({_key("count.", name): len(peers) for name, peers in models.items()})
    return {key: sanitise(value) for key, value in known(values, PREFIX).items()}


def _key(stem: str, name: str) -> str:
    return stem + sanitise(name, MAX_LENGTH - len(stem))


def _fabric(facts: Facts, cards: Sequence[Card]) -> str | None:
    if facts.get("nvswitches") or any(card.get("fabric") for card in cards):
        return "nvswitch"
    return "nvlink" if any(map(active_nvlinks, cards)) else None


def _mig(cards: Sequence[Card]) -> dict[str, LabelValue]:
    modes = {is_mig_enabled(card) for card in cards if card.get("mig")}
    if not modes:
        return {}
    profiles = Counter(name for card in cards for each in mig_instances(card) if (name := each.get("profile")))
    counts = {_key("mig.", profile.replace("+", ".")): count for profile, count in profiles.items()}
    return {"mig": "partial" if len(modes) > 1 else "enabled" if True in modes else "disabled", **counts}
