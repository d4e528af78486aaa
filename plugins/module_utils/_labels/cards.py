"""Views of the facts' devices that several profiles need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Union

from .._records import Card, Driver, Facts, MigInstance
from .syntax import sanitise

# What `known` turns into a label's value.
LabelValue = Union[str, int, bool, None]


# A user may pass facts of their own making, or from an older release. So these readers allow for missing keys.
def pci_ids(card: Card) -> tuple[str | None, str | None]:
    pci = card.get("pci")
    return (pci.get("vendor_id"), pci.get("device_id")) if pci else (None, None)


def driver_of(facts: Facts, vendor: str) -> Driver:
    return (facts.get("drivers") or {}).get(vendor) or {}


def is_mig_enabled(card: Card) -> bool:
    mig = card.get("mig")
    return bool(mig and mig.get("enabled"))


def active_nvlinks(card: Card) -> int:
    nvlink = card.get("nvlink")
    return (nvlink.get("active_links") or 0) if nvlink else 0


def with_siblings(cards: Sequence[Card]) -> list[Card]:
    """Give a card that the driver does not describe the name and size of the working cards with its ids."""
    filled: list[Card] = []
    for card in cards:
        siblings = [
            other
            for other in cards
            if other.get("state") == "ready" and pci_ids(other) == pci_ids(card) and all(pci_ids(card))
        ]
        if card.get("state") == "ready" or len({other.get("product") for other in siblings}) != 1:
            filled.append(card)
        else:
            product, family = siblings[0].get("product"), siblings[0].get("family")
            filled.append({**card, "product": product, "family": family, "memory_total_mib": least_memory(siblings)})
    return filled


def model_name(card: Card) -> str:
    return sanitise(card.get("product") or "") or sanitise(
        " ".join(filter(None, (card.get("vendor"), pci_ids(card)[1])))
    )


def by_model(cards: Iterable[Card]) -> dict[str, list[Card]]:
    """Group the cards by model. The node's main model is first: the most numerous, then the largest, then by name."""
    models: dict[str, list[Card]] = {}
    for card in cards:
        models.setdefault(model_name(card), []).append(card)
    return dict(sorted(models.items(), key=lambda model: (-len(model[1]), -(least_memory(model[1]) or 0), model[0])))


def least_memory(cards: Iterable[Card | MigInstance]) -> int | None:
    """Return the smallest memory size among the cards, or None if one is unknown."""
    return min((card.get("memory_total_mib") or 0 for card in cards), default=0) or None


def mig_instances(card: Card) -> list[MigInstance]:
    mig = card.get("mig")
    return list(mig.get("instances") or ()) if mig else []


def clique(cards: Iterable[Card]) -> str | None:
    """Return the multi-node NVLink domain that the cards agree on. An HGX board has none: its UUID is all zeros."""
    fabrics = [fabric for card in cards if (fabric := card.get("fabric"))]
    cliques = {
        f"{fabric['cluster_uuid']}.{fabric['clique_id']}"
        for fabric in fabrics
        if fabric.get("status") == "success"
        and (fabric.get("cluster_uuid") or "").strip("0-")
        and fabric.get("clique_id") is not None
    }
    return cliques.pop() if len(cliques) == 1 else None


def known(values: Mapping[str, LabelValue], prefix: str = "") -> dict[str, str]:
    """Make labels from values, leaving out those that are unknown."""
    return {
        prefix + key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in values.items()
        if value is not None
    }
