"""Which cards Kubernetes has given to pods, sooner than the agent's next poll of them."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..._node import allocations, kubelet, resources
from ..outputs import usage
from .pods import Pod, Workloads

if TYPE_CHECKING:
    from ..._holder.holder_types import SampledCard


_ADMISSION_S, _AGAIN_S = 30, 2


class Allocated:
    """kubelet writes its checkpoint when it admits a pod, before the pod has a cgroup or a container."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._written = self._due = 0.0
        self._known: Workloads | None = None
        self._cards = 0
        self.by_place: Mapping[str, str] = {}

    def update(self, cards: Sequence[SampledCard], known: Workloads) -> bool:
        """Refresh `by_place`. Returns whether kubelet has written its checkpoint again."""
        written = kubelet.checkpoint(self._root)[1]
        is_news = written != self._written
        if is_news or known is not self._known or len(cards) != self._cards or time.monotonic() >= self._due:
            self._written, self._known, self._cards, self._due = written, known, len(cards), time.monotonic() + _AGAIN_S
            self.by_place = _owners(cards, self._with_unknown_pods(known))
        return is_news

    def _with_unknown_pods(self, known: Workloads) -> Workloads:
        is_fresh = abs(time.time() - self._written) < _ADMISSION_S
        pods, entries = dict(known.pods), list(known.plugin_entries)
        for entry in allocations.entries(self._root):
            if entry.pod_uid in pods or is_fresh or allocations.is_live(self._root, entry.pod_uid):
                pods.setdefault(entry.pod_uid, Pod(entry.pod_uid, "", "", {}))
                entries.append(entry)
        return Workloads(pods, entries)


def _owners(cards: Sequence[SampledCard], workloads: Workloads) -> dict[str, str]:
    """Return the pod that has each card.

    An allocation that names none of the node's cards counts against all of its vendor's.
    """
    granted = {card["place"]: [grant[0] for grant in usage.granted(card, workloads)] for card in cards}
    placed = {pod.uid for pods in granted.values() for pod in pods}
    found = {}
    for card in cards:
        unplaced = [
            workloads.pods[entry.pod_uid]
            for entry in workloads.plugin_entries
            if entry.pod_uid not in placed
            # HAMi may give the pod another card than the one in kubelet's id.
            and (resources.vendor_of(entry.resource) == card["vendor"] or allocations.is_for(entry, card, cards))
        ]
        for pod in [*granted[card["place"]], *unplaced][:1]:
            found[card["place"]] = f"the pod {pod.namespace}/{pod.name}" if pod.name else f"the pod with uid {pod.uid}"
    return found
