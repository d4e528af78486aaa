"""The holder's thread in the agent. It is loaded when a node gets its first hold."""

from __future__ import annotations

import threading
from pathlib import Path

from .._holder.holder import Holder, Seen
from .kubernetes.allocated import Allocated
from .kubernetes.context import NodeContext
from .node_status import StatusWatch
from .sampling.sampler import Sampler

_TICK_S, _IDLE_TICK_S = 0.05, 0.5


class Holding:
    def __init__(self, state_dir: Path, root: str, sampler: Sampler, context: NodeContext, watch: StatusWatch) -> None:
        self.holder = Holder(state_dir, root, sampler.set_own_processes)
        self._sampler, self._context, self._allocated = sampler, context, Allocated(Path(root))
        self._watch = watch
        self._stopping, self.wake = False, threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self) -> None:
        try:
            while not self._stopping:
                self.wake.clear()
                self.holder.tick(self._seen())
                self._sampler.is_watchful = self.holder.is_active
                self.wake.wait(_TICK_S if self.holder.is_active else _IDLE_TICK_S)
        finally:
            self.holder.close()

    def _seen(self) -> list[Seen]:
        context = self._context
        # The time first: a later sample must not vouch for these readings.
        readings = [(source.sampled or 0, source.cards()) for source in self._sampler.sources.values()]
        # What was last known counts through an outage.
        if self._allocated.update([card for _time, cards in readings for card in cards], context.last_workloads):
            context.hurry.set()  # HAMi may have chosen another card than kubelet
        known = self._watch.known
        return [
            Seen(known.of_card(card), sampled, self._allocated.by_place.get(card["place"]), known.status.reasons)
            for sampled, cards in readings
            for card in cards
        ]

    def stop(self) -> None:
        self._stopping = True
        self.wake.set()
        self.thread.join(3)
