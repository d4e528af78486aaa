"""A node's hold as others see it: what was asked for, what the holder does now, and its load apart from real use."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .._errors import FleetError
from . import state
from .verdicts import place

if TYPE_CHECKING:
    from .._records import Card, CardHold, Facts, HoldLoad, HoldSummary
    from .hold_types import Hold, Now, StateName


OCCUPIED: tuple[StateName, ...] = ("starting", "held", "releasing")  # the states in which a card has a worker


class Files:
    """All users may read them. The holder and its workers keep `lock`, and `now` counts only while they do."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir.absolute() / "holder"
        self.hold, self.now, self.lock, self.claims, self.tainted = (
            self.folder / name for name in ("hold.json", "now.json", "lock", "claims", "tainted")
        )

    def stored_hold(self) -> Hold | None:
        return cast("Hold | None", state.load(self.hold))

    def current(self) -> Now | None:
        """Return what the holder is doing, or None while none runs."""
        with contextlib.suppress(OSError, FleetError):
            return cast("Now | None", state.load(self.now)) if state.is_locked(self.lock) else None
        return None


def summary(hold: Hold) -> HoldSummary:
    return {"owner": hold["settings"]["owner"], "reason": hold["settings"]["reason"], "expires": hold["expires"]}


def described(hold: HoldSummary) -> str:
    until = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(hold["expires"]))
    return f"for {hold['owner']} until {until}" + (f" ({hold['reason']})" if hold["reason"] else "")


def set_apart(card: Card, pids: Collection[int]) -> HoldLoad | None:
    """Take the worker's process, memory and load out of the card's readings, and return them. None if it is absent."""
    processes = card["processes"] or ()
    worker = next((each for each in processes if each["pid"] in pids), None)
    if worker is None:
        return None
    card["processes"] = [each for each in processes if each["pid"] not in pids]
    used, busy, memory = card["memory_used_mib"], card["utilization_percent"], worker["memory_mib"]
    load = worker.get("utilization_percent") if card["processes"] else busy
    card["memory_used_mib"] = None if used is None or memory is None else max(0, used - memory)
    card["utilization_percent"] = None if busy is None or load is None else max(0, busy - load)
    return {"memory_mib": memory, "utilization_percent": load}


def of_card(now: Now | None, where: str, load: HoldLoad | None) -> CardHold | None:
    """Return what facts and status files say of a card's hold."""
    card = now["cards"].get(where) if now else None
    if not (now and card and now["hold"]) or card["state"] is None or card["state"] == "expired":
        return None
    nothing = None if card["state"] in OCCUPIED else 0
    load = load or {"memory_mib": nothing, "utilization_percent": nothing}
    return {**now["hold"], "state": card["state"], "why": card["reason"], **load}


def add_to(facts: Facts, state_dir: Path) -> None:
    """Set `hold` in the facts, and in each of their devices."""
    files, facts["hold"] = Files(state_dir), None
    with contextlib.suppress(FleetError):
        hold = files.stored_hold()
        facts["hold"] = summary(hold) if hold and hold["expires"] > time.time() else None
    now = files.current()
    for card in facts["devices"]:
        entry = now["cards"].get(place(card)) if now else None
        pids = entry.get("pids", ()) if entry else ()
        card["hold"] = of_card(now, place(card), set_apart(card, pids))
