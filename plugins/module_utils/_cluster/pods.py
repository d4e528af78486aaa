"""What a pod means for the node that it runs on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Optional

from .._node import resources
from .nodes import ClaimedDevice

# From a namespace and a name to the claim's devices, or to None if it cannot be read.
ReadClaim = Callable[[str, str], Optional[Sequence[ClaimedDevice]]]


class Workload(NamedTuple):
    name: str
    stays: bool  # no drain removes it, so waiting for it is of no use


def workload(pod: Mapping[str, Any], wants_all: bool, added: Sequence[str], read_claim: ReadClaim) -> Workload | None:
    """Return the pod if it has cards, or with `wants_all` also if a drain would remove it."""
    name, is_bound = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", _belongs_to_node(pod)
    if wants_all and not is_bound:
        return Workload(name, False)
    has_cards = _asks_for_cards(pod, added) or _claims_cards(pod, added, read_claim)
    if has_cards is False:
        return None
    if not is_bound or pod["metadata"].get("deletionTimestamp"):
        return Workload(name, False)
    doubt = "" if has_cards else ", and whose ResourceClaim cannot be read without deploy/burnin-rbac.yml"
    return Workload(f"{name} (which no drain removes{doubt})", True)


def _asks_for_cards(pod: Mapping[str, Any], added: Sequence[str]) -> bool:
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]
    limits = [limit for each in containers for limit in each.get("resources", {}).get("limits", {}).items()]
    return any(resources.is_card(name, added) and amount != "0" for name, amount in limits)


def _claims_cards(pod: Mapping[str, Any], added: Sequence[str], read_claim: ReadClaim) -> bool | None:
    """Return whether one of its ResourceClaims has a card, or None if that is not known.

    A monitor's claim has admin access, which takes the card from no one.
    """
    states = (pod.get("status") or {}).get("resourceClaimStatuses", ())
    generated = {each["name"]: each.get("resourceClaimName") for each in states}
    found: bool | None = False
    for claim in pod["spec"].get("resourceClaims", ()):
        name = claim.get("resourceClaimName") or generated.get(claim["name"])
        if not name and claim["name"] in generated:  # the cluster has found that it needs none
            continue
        devices = read_claim(pod["metadata"]["namespace"], name) if name else None
        if devices is None:
            found = None
        elif any(resources.is_card_driver(each.driver, added) and not each.has_admin_access for each in devices):
            return True
    return found


def _belongs_to_node(pod: Mapping[str, Any]) -> bool:
    """Return whether it is a DaemonSet's or a static pod, which no drain removes."""
    return any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", ()))
