"""Carries out the policy on a node's cards, and says what it does in `now.json`."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._errors import FleetError
from .._files import write_if_different
from .._node import claims, holds, ledger, machine, state
from .._options import aliases
from . import cards, policy
from .policy import CardHoldState, Observation, Rules
from .workers import Worker

if TYPE_CHECKING:
    from .._node.hold_types import CardNow, Hold, HoldSettings, NamedCard, Now
    from .._records import Reason
    from .holder_types import SampledCard


_NO_HOLD = Rules(0, 0, 0, 0, 0)


class Seen(NamedTuple):
    """A card, with the holder's own load set apart under `own_load`."""

    card: SampledCard
    sampled: float
    allocated_to: str | None
    reasons: Sequence[Reason] = ()  # why the node is out of service


class Holder:
    """`share` is given the workers' process ids by PCI address, before any of them opens a card."""

    def __init__(self, state_dir: Path, root: str, share: Callable[[Mapping[str, frozenset[int]]], None]) -> None:
        self._files, self._burn_lock = holds.Files(state_dir), ledger.burn_lock(state_dir)
        self._root, self._share = root, share
        self._lock: int | None = None
        self._hold: Hold | None = None
        self._stamp: tuple[int, int] | None = None
        self._rules = _NO_HOLD
        self._states: dict[str, CardHoldState] = {}
        self._workers: dict[str, Worker] = {}
        self._cards: dict[str, NamedCard] = {}
        self._problems: dict[str, str | None] = {}
        self.now: Now | None = None

    @property
    def problem(self) -> str | None:
        return next(filter(None, list(self._problems.values())), None)

    @property
    def is_active(self) -> bool:
        return bool(self._workers) or time.monotonic() < self._rules.deadline

    def tick(self, seen: Sequence[Seen]) -> None:
        if self._lock is None and not self._take_lock():
            return
        self._load()
        by_place = {each.card["place"]: each for each in seen}
        self._cards = {
            **{where: self._cards[where] for where in self._workers},  # a card may leave while it has one
            **{
                where: {"identity": cards.identity(each.card), "names": list(aliases(each.card))}
                for where, each in by_place.items()
            },
        }
        self._poll_workers(by_place)
        self._decide(by_place)
        starting = [where for where, each in self._states.items() if each.wants_worker and where not in self._workers]
        # In this order: see claims.py.
        is_published = self._publish()
        claimed = self._claimed() if starting else {}
        for where in starting:
            if is_published and self._hold and where not in claimed:
                self._start(where, by_place[where].card, self._hold)
            else:
                self._states[where] = self._states[where]._replace(state="waiting", idle_since=None)

    def _take_lock(self) -> bool:
        try:
            self._lock = state.take_lock(self._files.lock, patience_s=0.2, mode=0o644)
            self._problems["lock"] = "workers of an earlier agent have not ended" if self._lock is None else None
        except FleetError as error:
            self._problems["lock"] = str(error)
        return self._lock is not None

    def _load(self) -> None:
        stamp = None
        with contextlib.suppress(OSError):
            found = self._files.hold.stat()
            stamp = found.st_ino, found.st_mtime_ns
        if stamp == self._stamp:
            return
        self._stamp, before, self._hold, self._problems["hold"] = stamp, self._hold, None, None
        try:
            self._hold = self._files.stored_hold()
        except FleetError as error:
            self._problems["hold"] = str(error)
        if self._hold and machine.is_another(self._hold.get("machine"), machine.machine_ids(Path(self._root))):
            self._hold, self._problems["hold"] = None, "the stored hold is another machine's; run accel.fleet.hold"
        if self._hold != before:
            self._rules = rules_of(self._hold) if self._hold else _NO_HOLD
            why = "the hold has changed" if self._hold else "the hold was stopped"
            self._states = {where: CardHoldState("releasing", why) for where in self._workers}

    def _poll_workers(self, by_place: Mapping[str, Seen]) -> None:
        for where, worker in list(self._workers.items()):
            card = by_place[where].card if where in by_place else None
            worker.tend(bool(card and card.get("own_load")), card["time"] if card and card.get("readable") else None)
        self._share({where: worker.pids for where, worker in self._workers.items() if worker.phase})
        for worker in self._workers.values():
            if worker.phase:
                worker.send()

    def _decide(self, by_place: Mapping[str, Seen]) -> None:
        settings = self._hold["settings"] if self._hold else None
        claimed, now = self._claimed(), time.monotonic()
        chosen = [where for where, each in by_place.items() if settings and cards.is_chosen(each.card, settings)]
        states = {}
        for where in dict.fromkeys([*chosen, *self._workers]):
            observed, worker = Observation(unfit="the driver no longer lists it"), self._workers.get(where)
            if settings and where in chosen:
                observed = observe(by_place[where], settings, claimed.get(where), is_taken=bool(worker))
            if worker:
                observed = observed._replace(worker=worker.phase, failure=worker.failure)
            states[where] = policy.step(self._states.get(where, CardHoldState()), observed, self._rules, now)
            if worker and not worker.phase:
                del self._workers[where]
            elif worker and not states[where].wants_worker:
                worker.end()
        self._states = states

    def _claimed(self) -> dict[str, str]:
        """Return why each claimed card is claimed.

        The burn's lock is read last, as a burn takes it before it drops its claim.
        """
        if not self._hold:
            return {}
        try:
            claims.make_folder(self._files)
            found = {
                where: f"it is claimed by {claim.what}"
                for claim in claims.live(self._files)
                for where in claims.covered(claim.devices, self._cards)
            }
            return (
                dict.fromkeys(self._cards, "the node is being burned in") if state.is_locked(self._burn_lock) else found
            )
        except OSError as error:
            return dict.fromkeys(self._cards, f"the claims cannot be read: {error.strerror}")

    def _start(self, where: str, card: SampledCard, hold: Hold) -> None:
        try:
            self._workers[where] = Worker(card, hold, self._root, self._lock or 0)
        except OSError as error:
            failed = Observation(failure=f"its worker cannot be started: {error}")
            self._states[where] = policy.step(self._states[where], failed, self._rules, time.monotonic())

    def _publish(self) -> bool:
        def of_card(where: str) -> CardNow:
            current, worker = self._states.get(where), self._workers.get(where)
            return {
                "state": current.state if current else None,
                "reason": current.reason if current else None,
                **self._cards[where],
                "pids": sorted(worker.pids) if worker else [],
            }

        now: Now = {
            "schema": 1,
            "id": self._hold["id"] if self._hold else None,
            "hold": holds.summary(self._hold) if self._hold else None,
            "cards": {where: of_card(where) for where in sorted(self._cards)},
        }
        if now != self.now or self._problems.get("now"):
            self.now, self._problems["now"] = now, None
            try:
                write_if_different(self._files.now, json.dumps(now) + "\n", mode=0o644, durable=False)
            except FleetError as error:
                self._problems["now"] = str(error)
        return not self._problems["now"]

    def close(self) -> None:
        """End the workers, and wait for them briefly. Slower ones end with the thread that started them."""
        for worker in self._workers.values():
            worker.end()
        give_up = time.monotonic() + 2
        while any(worker.phase for worker in self._workers.values()) and time.monotonic() < give_up:
            time.sleep(0.01)
            for worker in self._workers.values():
                worker.tend(False, None)


def observe(seen: Seen, settings: HoldSettings, claim: str | None, is_taken: bool) -> Observation:
    allocation = seen.allocated_to and f"it is allocated to {seen.allocated_to}"
    return Observation(
        cards.foreign_process(seen.card, settings, is_taken) or claim or allocation,
        _out_of_service(seen) or cards.unfit(seen.card, settings, is_taken),
        seen.card["utilization_percent"],
        seen.sampled,
    )


def _out_of_service(seen: Seen) -> str | None:
    if seen.card.get("burnin") == "fail":
        return "it has failed its burn-in"
    return f"the node is out of service. {seen.reasons[0]['text']}" if seen.reasons else None


def rules_of(hold: Hold) -> Rules:
    """Return the hold's rules, with a deadline that a step of the wall clock does not move."""
    settings = hold["settings"]
    deadline = time.monotonic() + min(settings["ttl"], hold["expires"] - time.time())
    return Rules(
        settings["idle_threshold"],
        settings["idle_duration"],
        settings["check_interval"],
        settings["cooldown"],
        deadline,
    )
