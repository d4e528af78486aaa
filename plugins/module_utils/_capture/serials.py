"""Finding the serial of a card that can no longer be asked for it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._hardware.placeholders import is_identifier
from .._node.verdicts import place
from .records import KnownCard

_SLOT = r"([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2})"
# Before a card's first Xid, the driver logs its UUID, and then its serial on the next line.
_BEFORE_AN_XID = rf"NVRM: GPU at PCI:{_SLOT}: (GPU-\S+).*\n.*NVRM: GPU Board Serial Number: (\w+)"
_OF_A_LOST_CARD = rf"NVRM: GPU {_SLOT}\.[0-7]: GPU serial number is (\w+)"


def in_state(state: Mapping[str, Mapping[str, Any]]) -> Iterator[KnownCard]:
    """Yield the cards that burn-in has seen, from the newest job on."""
    for path, document in state.items():
        with contextlib.suppress(KeyError, TypeError, AttributeError):  # a damaged file must not fail the capture
            if path.endswith("/job.json"):
                for card in document["cards"]:
                    yield KnownCard(place=place(card), serial=card["serial"], uuid=card["uuid"], source="a burn-in")
            elif path.endswith("/verdicts.json"):
                for key, card in document["cards"].items():
                    if not card["gone"]:
                        uuid = None if "@" in key else key
                        yield KnownCard(place=card["place"], serial=card["serial"], uuid=uuid, source="a burn-in")


def in_kernel_logs(logs: Mapping[str, str | None]) -> Iterator[KnownCard]:
    for boot, log in logs.items():
        found = re.findall(_BEFORE_AN_XID, log or "")
        found += [(slot, None, serial) for slot, serial in re.findall(_OF_A_LOST_CARD, log or "")]
        for slot, uuid, serial in dict.fromkeys(reversed(found)):
            source = f"the kernel log of {'this' if boot == 'this-boot' else 'the last'} boot"
            yield KnownCard(place=f"{slot}.0", serial=serial, uuid=uuid, source=source)


def last_known(address: str, known: list[KnownCard]) -> list[KnownCard]:
    """Return each serial that was seen at a PCI address. There are several if a card was replaced meanwhile."""
    found: dict[str | None, KnownCard] = {}
    for card in known:
        if card["place"] == address and is_identifier(card["serial"]):
            found.setdefault(card["serial"], card)
    return list(found.values())
