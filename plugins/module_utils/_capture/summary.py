"""The page of a capture that a person reads first."""

from __future__ import annotations

import time
from collections.abc import Iterator

from .._node.verdicts import place
from .._records import Card
from .._wording import printable
from . import serials
from .records import Capture, KnownCard, is_answered


def text(capture: Capture) -> str:
    parts = [_node(capture), *(_card(card, capture["known_cards"]) for card in capture["facts"]["devices"])]
    parts += [_missing_cards(capture), _limits(capture)]
    # What the node said stays on one line, without the codes that a terminal would obey.
    paragraphs = ["".join(f"{'  ' if n else ''}{printable(line)}\n" for n, line in enumerate(each)) for each in parts]
    return "\n".join(filter(None, paragraphs))


def _node(capture: Capture) -> Iterator[str]:
    facts, host = capture["facts"], capture["facts"]["host"]
    taken = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(capture["taken"]))
    yield f"Capture of {host['hostname']}, taken at {taken}"
    if capture["anonymized"]:
        yield "It is anonymized: serials, UUIDs, names and network addresses are replaced."
    yield f"Machine: {host['machine'] or 'unknown'}, serial {host['serial'] or 'unknown'}"
    yield f"Kernel: {host['kernel']} on {host['arch']}"
    yield from (f"Driver: {vendor} {driver['version']}" for vendor, driver in facts["drivers"].items())
    yield f"Cards: {'unknown' if facts['count'] is None else facts['count']}"
    if facts["health"]:
        yield f"Health: {facts['health']}"
        yield f"Burn-in: {facts['burnin']['verdict'] or 'unknown'}. {facts['burnin']['reason'] or ''}"
    yield from (f"Problem with {each['source']}: {each['message']}" for each in facts["problems"])
    yield from (f"Warning: {each['message']} {each['remedy']}" for each in facts["findings"])


def _card(card: Card, known: list[KnownCard]) -> Iterator[str]:
    yield f"Card {place(card)}: {card['product'] or card['vendor']}"
    if card["serial"]:
        yield f"Serial: {card['serial']}"
    else:
        yield from list(_last_known(place(card), known)) or ["Serial: unknown"]
    details = {
        "UUID": card["uuid"],
        "Part number": card["part_number"],
        "Slot": card["slot"],
        "Module": card["module_id"],
        "Firmware": card["firmware"],
        "State": card["state"],
        "Health": card["health"],
        "Burn-in": card["burnin"],
    }
    yield from (f"{label}: {value}" for label, value in details.items() if value is not None)
    yield from (f"Finding {each['code']}: {each['message']}" for each in card["findings"])
    yield from (f"The kernel logged (count {each['times']}): {each['line']}" for each in card["events"] or ())


def _last_known(address: str, known: list[KnownCard]) -> Iterator[str]:
    for card in serials.last_known(address, known):
        uuid = f" (UUID {card['uuid']})" if card["uuid"] else ""
        yield f"Last known serial: {card['serial']}{uuid}, from {card['source']}"


def _missing_cards(capture: Capture) -> Iterator[str]:
    here = set(map(place, capture["facts"]["devices"]))
    missing = sorted({card["place"] for card in capture["known_cards"]} - here)
    if missing:
        yield "Cards that were seen earlier, and are not listed now"
    for address in missing:
        yield f"{address}: {'; '.join(_last_known(address, capture['known_cards'])) or 'its serial is unknown'}"


def _limits(capture: Capture) -> Iterator[str]:
    unanswered = [probe["question"] for probe in capture["probes"] if not is_answered(probe)]
    said = [f"No answer came to: {each if isinstance(each, str) else ' '.join(map(str, each))}" for each in unanswered]
    said += [
        f"kernel/{boot}.log, as no such log could be read." for boot, log in capture["kernel"].items() if log is None
    ]
    if said or capture["left_out"]:
        yield "Not in this capture"
    yield from (*said, *capture["left_out"])
