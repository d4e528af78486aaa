"""Reading the burn-in verdicts that a node keeps, against the cards that it has now."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._errors import FleetError
from . import state

Record = Mapping[str, Any]

ACCEPTED = ("pass", "warn")
# None is a card that cannot be identified now, so that its pass may be another card's.
_BEST_TO_WORST = ("pass", "warn", None, "untested", "error", "fail")


def path(state_dir: Path) -> Path:
    return state_dir / "burnin/verdicts.json"


def burn_lock(state_dir: Path) -> Path:
    return state_dir / "burnin/lock"


def boot_id(root: Path) -> str | None:
    try:
        return (root / "proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None


def progress(state_dir: Path, job_id: str) -> float | None:
    """Of a job that is running, in percent."""
    try:
        return (state.load(state_dir / "burnin/jobs" / job_id / "progress.json", newest=2) or {}).get("percent")
    except FleetError:
        return None


def place(card: Record) -> str:
    """The PCI address, and the chip where several share one."""
    chip = (card.get("ascend") or {}).get("chip_id")
    return str(card["pci"]["address"] or card["uuid"] or card["index"]) + (f"/{chip}" if chip else "")


def model(card: Record) -> str:
    return f"{card['pci'].get('vendor_id')}:{card['pci'].get('device_id')}"


def identities(cards: Sequence[Record], known: Record) -> list[str]:
    """Return the key of each card's entry. No two cards get the same one."""
    uuids = [card["uuid"] for card in cards]
    return [
        str(card["uuid"]) if _is_identifier(card["uuid"]) and uuids.count(card["uuid"]) == 1 else _by_place(card, known)
        for card in cards
    ]


def _is_identifier(text: str | None) -> bool:
    return bool(text and text.strip("0- "))


def _by_place(card: Record, known: Record) -> str:
    """Return the key of a card without a UUID of its own. Its address, serial and model must all be the entry's."""
    serial = card["serial"] if _is_identifier(card["serial"]) else ""
    own = f"{serial}@{place(card)}"
    if known.get(own, {}).get("model") not in (None, model(card)):
        own += f"#{model(card)}"
    here = {key: entry for key, entry in known.items() if entry["place"] == place(card) and not entry["gone"]}
    if card["state"] != "ready":  # no driver answers for it, so it is taken to be the card last seen there
        return next(iter(here), own)
    # An entry that an older release stored under a UUID or a serial of zeros.
    older = (
        key
        for key, entry in here.items()
        if not _is_identifier(key.partition("@")[0]) and entry.get("model") in (None, model(card))
        if not _is_identifier(entry["serial"]) or entry["serial"] == serial
    )
    return own if own in known else next(older, own)


def unseen(known: Record, cards: Sequence[Record], root: Path) -> list[str]:
    """The entries whose cards are not there. One that is on the bus, and only excluded from the facts, is."""
    here, addresses = set(identities(cards, known)), {card["pci"]["address"] for card in cards}

    def excluded(address: str) -> bool:
        vendor = root / "sys/bus/pci/devices" / address / "vendor"
        return address not in addresses and os.path.exists(vendor)

    return [
        key
        for key, entry in known.items()
        if not entry["gone"] and key not in here and not excluded(entry["place"].partition("/")[0])
    ]


def vanished(known: Record, cards: Sequence[Record], root: Path) -> list[str]:
    """Describes the cards that are gone, with no new card for them."""
    missing = unseen(known, cards, root)
    new = [card for card, key in zip(cards, identities(cards, known)) if known.get(key, {"gone": True})["gone"]]
    if len(missing) <= len(new):
        return []
    taken = set(map(place, new))
    return [
        f"{known[key]['place']} (serial {known[key]['serial'] or 'unknown'})"
        for key in missing
        if known[key]["place"] not in taken
    ]


def add_to(facts: dict[str, Any], root: Path, state_dir: Path) -> None:
    """Set `burnin` in the facts, and in each of their devices."""
    try:
        ledger = state.load(path(state_dir)) or {"cards": {}, "node": None, "pending": None, "job_id": None}
        running = bool(ledger["pending"]) and state.is_locked(burn_lock(state_dir))
        keys = identities(facts["devices"], ledger["cards"])
        cards = [_of_card(card, key, ledger["cards"]) for card, key in zip(facts["devices"], keys)]
        all_verdicts = [*_of_node(ledger, facts, root, running), *cards]
        verdict, reason = max(all_verdicts, key=lambda each: _BEST_TO_WORST.index(each[0]))
    except (FleetError, OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        facts["burnin"] = {"verdict": None, "reason": f"{path(state_dir)}: {error}", "job_id": None, "running": None}
        cards = [(None, None)] * len(facts["devices"])
    else:
        facts["burnin"] = {"verdict": verdict, "reason": reason, "job_id": ledger["job_id"], "running": running}
    for card, (verdict, _reason) in zip(facts["devices"], cards):
        card["burnin"] = verdict


def _of_card(card: Record, key: str, known: Record) -> tuple[str | None, str | None]:
    entry = known.get(key)
    if known and card["state"] == "lost":
        return "fail", f"{place(card)} is lost."
    if not entry or entry["verdict"] == "untested":
        return "untested", f"{place(card)} has not been burned in."
    if entry["verdict"] in ACCEPTED and card["state"] != "ready":
        return None, f"No driver says which card is at {place(card)}."
    return entry["verdict"], entry["reason"] and f"{place(card)}: {entry['reason']}"


def _of_node(ledger: Record, facts: Record, root: Path, running: bool) -> Iterator[tuple[str | None, str | None]]:
    pending, own = ledger["pending"], ledger["node"]
    if pending and not running:
        if pending["boot_id"] and boot_id(root) not in (None, pending["boot_id"]):
            yield "fail", f"The node restarted during job {ledger['job_id']}."
        yield "error", f"Job {ledger['job_id']} ended without a result."
    yield (own["verdict"], own["reason"]) if own else ("untested", "The node has not been burned in.")
    if own and facts["nvswitches"] is None:
        yield None, "The PCI bus could not be read."
    elif gone := vanished(ledger["cards"], facts["devices"], root):
        yield "fail", f"No longer in the node: {', '.join(gone)}."
