"""A node's burn-in verdicts: what it has stored, held against the cards that it has now. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .ledger import ACCEPTED, REJECTED

if TYPE_CHECKING:
    from .._records import Card, Verdict
    from .ledger_types import Entry, Ledger, Requirement

# None is a card that cannot be identified now, so that its pass may be another card's.
_BEST_TO_WORST = ("pass", "warn", None, "untested", "error", "fail")


class Live(NamedTuple):
    """What is true of the node at this moment."""

    cards: Sequence[Card]
    is_bus_read: bool = True
    excluded: Collection[str] = ()  # the PCI addresses that are on the bus, and left out of `cards`
    boot_id: str | None = None
    is_burning: bool = False


class Ruling(NamedTuple):
    verdict: Verdict | None
    reason: str | None


def place(card: Card) -> str:
    """Return the card's PCI address, with the chip where several share one."""
    ascend = card.get("ascend")
    chip = ascend and ascend["chip_id"]
    return str(card["pci"]["address"] or card["uuid"] or card["index"]) + (f"/{chip}" if chip else "")


def address_of(entry: Entry) -> str:
    return entry["place"].partition("/")[0]


def model(card: Card) -> str:
    return f"{card['pci'].get('vendor_id')}:{card['pci'].get('device_id')}"


def identities(cards: Sequence[Card], known: Mapping[str, Entry]) -> list[str]:
    """Return the key of each card's entry. No two cards get the same one."""
    uuids = [card["uuid"] for card in cards]
    return [
        str(card["uuid"]) if is_identifier(card["uuid"]) and uuids.count(card["uuid"]) == 1 else _by_place(card, known)
        for card in cards
    ]


def is_identifier(text: str | None) -> bool:
    return bool(text and text.strip("0- "))


def _by_place(card: Card, known: Mapping[str, Entry]) -> str:
    """Return the key of a card without a UUID of its own. Its address, serial and model must all be the entry's."""
    serial = card["serial"] if is_identifier(card["serial"]) else ""
    key = f"{serial}@{place(card)}"
    if key in known and known[key]["model"] not in (None, model(card)):
        key += f"#{model(card)}"
    here = {name: entry for name, entry in known.items() if entry["place"] == place(card) and not entry["gone"]}
    if card["state"] != "ready":  # no driver answers for it, so it is taken to be the card last seen there
        return next(iter(here), key)
    # An entry that an older release stored under a UUID or a serial of zeros.
    older = (
        name
        for name, entry in here.items()
        if not is_identifier(name.partition("@")[0]) and entry["model"] in (None, model(card))
        if not is_identifier(entry["serial"]) or entry["serial"] == serial
    )
    return key if key in known else next(older, key)


def unseen(known: Mapping[str, Entry], live: Live) -> list[str]:
    """Return the keys of the cards that are not there. A card that is only excluded from the facts is still there."""
    here = set(identities(live.cards, known))
    return [
        key
        for key, entry in known.items()
        if not entry["gone"] and key not in here and address_of(entry) not in live.excluded
    ]


def vanished(known: Mapping[str, Entry], live: Live) -> list[str]:
    """Return the keys of the cards that are gone, with no new card for them."""
    missing = unseen(known, live)
    pairs = zip(live.cards, identities(live.cards, known))
    new = {place(card) for card, key in pairs if key not in known or known[key]["gone"]}
    return [key for key in missing if known[key]["place"] not in new] if len(missing) > len(new) else []


def described(entry: Entry) -> str:
    return f"{entry['place']} (serial {entry['serial'] or 'unknown'})"


def rulings(ledger: Ledger, live: Live) -> tuple[Ruling, list[Ruling]]:
    """Return the node's verdict, which is the worst of all, and each card's."""
    known = ledger["cards"]
    cards = [
        _of_card(card, known.get(key), bool(known)) for card, key in zip(live.cards, identities(live.cards, known))
    ]
    return _worst([*_of_node(ledger, live), *cards]), cards


def _worst(found: Sequence[Ruling]) -> Ruling:
    return max(found, key=lambda each: _BEST_TO_WORST.index(each.verdict))


def _latched(requirements: Sequence[Requirement]) -> list[Ruling]:
    return [Ruling(each["verdict"], each["reason"]) for each in requirements]


def _of_entry(entry: Entry) -> Ruling:
    return _worst([Ruling(entry["verdict"], entry["reason"]), *_latched(entry["latched"])])


def _of_card(card: Card, entry: Entry | None, was_burned: bool) -> Ruling:
    if was_burned and card["state"] == "lost":
        return Ruling("fail", f"{place(card)} is lost.")
    verdict, reason = _of_entry(entry) if entry else Ruling("untested", None)
    if verdict == "untested":
        return Ruling("untested", f"{place(card)} has not been burned in.")
    if verdict in ACCEPTED and card["state"] != "ready":
        return Ruling(None, f"No driver says which card is at {place(card)}.")
    return Ruling(verdict, reason and f"{place(card)}: {reason}")


def _of_node(ledger: Ledger, live: Live) -> Iterator[Ruling]:
    pending, last, known = ledger["pending"], ledger["node"], ledger["cards"]
    if pending and not live.is_burning:
        if pending["boot_id"] and live.boot_id not in (None, pending["boot_id"]):
            yield Ruling("fail", f"The node restarted during job {ledger['job_id']}.")
        yield Ruling("error", f"Job {ledger['job_id']} ended without a result.")
    yield Ruling(last["verdict"], last["reason"]) if last else Ruling("untested", "The node has not been burned in.")
    yield from _latched(ledger["latched"])
    if last and not live.is_bus_read:
        yield Ruling(None, "The PCI bus could not be read.")
    elif live.is_bus_read and (gone := vanished(known, live)):
        yield Ruling("fail", f"No longer in the node: {', '.join(described(known[key]) for key in gone)}.")
    here = set(identities(live.cards, known))
    for key, entry in known.items():
        verdict, reason = _of_entry(entry)
        if verdict in REJECTED and not entry["gone"] and key not in here and address_of(entry) in live.excluded:
            yield Ruling(verdict, f"{entry['place']}: {reason} Excluding a card does not end its failure.")
