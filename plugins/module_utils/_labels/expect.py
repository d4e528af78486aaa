"""Checking a node against what its owner expects it to have."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Literal

from .._errors import FleetError
from .._hardware.host import inactive_ports
from .._records import Card, Facts
from .._wording import listed
from .cards import active_nvlinks, driver_of, is_mig_enabled, with_siblings
from .option_types import Expectations

_EXAMPLES = {"driver": "'580', '580.105.08' or '>=550.90'", "firmware": "'96.00.99' or '>=96.00.BC.00.01'"}
Parts = list[tuple[int, int, str]]


def check_numbers(expect: Expectations) -> None:
    for name, number, what in (
        ("count", expect.get("count"), "cards"),
        ("nvlinks", expect.get("nvlinks"), "NVLinks of each card"),
        ("rdma_ports", expect.get("rdma_ports"), "active ports"),
    ):
        if isinstance(number, bool) or (number or 0) < 0:
            raise FleetError(f"expect: {name} is {number}. Give the number of {what}, 0 or more.")


def shortfalls(facts: Facts, expect: Expectations) -> list[str]:
    count, product, driver = expect.get("count"), expect.get("product"), _version(expect, "driver")
    check_numbers(expect)
    cards = [card for card in with_siblings(facts["devices"]) if card.get("state") != "lost"]
    fitting = [card for card in cards if not product or _words(product) in _words(card.get("product") or "")]
    found = []
    if count is not None and len(fitting) < count:
        found.append(f"expected {count} of {product or 'any model'}, found {len(fitting)}")
    elif count is None and product and (not cards or len(fitting) < len(cards)):
        found.append(
            f"expected {product}, found {', '.join(sorted({str(card.get('product')) for card in cards})) or 'no card'}"
        )
    if driver:
        versions = {driver_of(facts, card.get("vendor", "")).get("version") for card in fitting} or {None}
        found += [
            f"expected driver {driver}, found {version or 'none'}"
            for version in sorted(versions, key=str)
            if not _satisfies(version, driver)
        ]
    working = [card for card in fitting if card.get("state") == "ready"]
    found += _firmware(working, _version(expect, "firmware"))
    return found + _nvlinks(working, expect.get("nvlinks")) + _rdma_ports(facts, expect.get("rdma_ports"))


def _firmware(cards: Sequence[Card], wanted: str | None) -> list[str]:
    versions = sorted({card.get("firmware") for card in cards} or {None}, key=str) if wanted else []
    return [
        f"expected firmware {wanted}, found {version or 'none'}"
        for version in versions
        if not _satisfies(version, wanted or "", _firmware_parts)
    ]


def _nvlinks(cards: Sequence[Card], wanted: int | None) -> list[str]:
    able = [card for card in cards if not is_mig_enabled(card)]  # MIG may turn the links off
    linked = [card for card in able if card.get("nvlink") or card.get("nvlinks_expected")] or able
    fewest = min(map(active_nvlinks, linked), default=wanted or 0)
    return [f"expected {wanted} NVLinks on each card, found {fewest}"] if wanted and fewest < wanted else []


def _rdma_ports(facts: Facts, wanted: int | None) -> list[str]:
    ports = facts.get("rdma_ports") or []
    inactive = inactive_ports(ports)
    if not wanted or len(ports) - len(inactive) >= wanted:
        return []
    named = f"; not active: {listed(inactive)}" if inactive else ""
    return [f"expected {wanted} active RDMA ports, found {len(ports) - len(inactive)}{named}"]


def _words(text: str) -> str:
    """Return the words with a blank at each end, so that `in` compares whole words: an A10 is no A100."""
    return f" {' '.join(re.findall(r'[a-z0-9]+', text.lower()))} "


def _version(expect: Expectations, name: Literal["driver", "firmware"]) -> str | None:
    wanted = expect.get(name)
    if wanted in (None, ""):
        return None
    # YAML reads 550.90 as 550.9.
    if isinstance(wanted, (bool, float)) or not re.fullmatch(r"(>= *)?[0-9][0-9A-Za-z._-]{0,62}", str(wanted).strip()):
        raise FleetError(f"expect: {name} is {wanted!r}. Give a version in quotes, such as {_EXAMPLES[name]}.")
    return str(wanted).strip()


def _parts(version: str) -> Parts:
    """Split a version so that a release sorts after its candidates: 24.1.0 follows 24.1.rc3."""
    parts = re.findall(r"[0-9]+|[a-z]+", version.lower())
    return [(1, int(part), "") if part.isdigit() else (0, 0, part) for part in parts]


def _firmware_parts(version: str) -> Parts:
    """Read the parts as hexadecimal, as NVIDIA's are. That keeps the order of decimal ones too."""
    parts = re.findall(r"[0-9a-z]+", version.lower())
    return [(1, int(part, 16), "") if re.fullmatch(r"[0-9a-f]+", part) else (0, 0, part) for part in parts]


def _satisfies(version: str | None, wanted: str, parts: Callable[[str], Parts] = _parts) -> bool:
    if not version:
        return False
    have, want = parts(version), parts(wanted)
    return have >= want if wanted.startswith(">=") else have[: len(want)] == want
