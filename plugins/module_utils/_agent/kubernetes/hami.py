"""HAMi's annotations, in every form that its releases write. A ValueError means that one is malformed."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

_PREFIX = r"(?:hami|4pd)\.io/"
REGISTRATION = re.compile(rf"{_PREFIX}node-(?:[\w-]+-register|register-[\w-]+)")
ALLOCATION = re.compile(rf"{_PREFIX}[\w-]+-devices-allocated")
_VENDORS = {"nvidia": "nvidia", "amd": "amd", "[dh]cu": "hygon", "mlu": "cambricon", "ascend.*|[39]10.*": "huawei"}
# By the word that HAMi's chart has for a chip: its AI cores, and those of each template, by the template's MiB.
_ASCEND_TEMPLATES = {
    "Ascend910A": (30, {2184: 2, 4369: 4, 8738: 8, 17476: 16}),
    "Ascend910B": (20, {16384: 5, 32768: 10}),  # the 910B3, in older charts
    "Ascend910B2": (24, {8192: 3, 16384: 6, 32768: 12}),
    "Ascend910B3": (20, {16384: 5, 32768: 10}),
    "Ascend910B4": (20, {8192: 5, 16384: 10}),
    "Ascend910B4-1": (20, {16384: 5, 32768: 10}),
    "Ascend910C": (20, {16384: 5, 32768: 10}),
    "Ascend310P": (8, {3072: 1, 6144: 2, 12288: 4}),
}


class Registration(NamedTuple):
    id: str
    slots: int
    memory_mib: int
    cores: int
    type: str
    healthy: bool
    index: int | None = None  # type: ignore[assignment]  # the name is HAMi's
    mode: str = "hami-core"
    address: str | None = None  # on the PCI bus; only AMD's plugin tells it


class Grant(NamedTuple):
    id: str
    type: str
    memory_mib: int
    cores: int


class Container(NamedTuple):
    name: str
    is_init: bool
    asks_for_cards: bool


def _count(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", str(value).strip()):
        raise ValueError(f"{str(value)[:40]!r} is not a number")
    return int(str(value))


def vendor_of(key: str) -> str:
    """Return whose cards a Node's annotation registers, or the key itself for a vendor that is not known."""
    word = key.partition("/node-")[2].removeprefix("register-").removesuffix("-register")
    return next((vendor for pattern, vendor in _VENDORS.items() if re.fullmatch(pattern, word, re.I)), key)


def compute_percent(grant: Grant) -> int:
    """Return the grant's share of its card's compute. An Ascend slice has that of its template, and 0 is no limit."""
    whole, templates = _ASCEND_TEMPLATES.get(grant.type, (1, {}))
    return grant.cores or _percent(templates.get(grant.memory_mib, whole), whole)


def _percent(part: int, whole: int) -> int:
    return int(100 * part / whole + 0.5)


def by_card(amd: Sequence[Registration]) -> list[Registration]:
    """Return one of AMD's registrations for each card, named by its PCI address.

    Its plugin counts compute units and not percent, and registers each partition by itself.
    """
    cards: dict[str, Registration] = {}
    for each in amd:
        name = each.address or each.id
        so_far = cards.get(name) or each._replace(id=name, slots=0, memory_mib=0, cores=100)
        cards[name] = so_far._replace(slots=so_far.slots + each.slots, memory_mib=so_far.memory_mib + each.memory_mib)
    return list(cards.values())


def on_card(grant: Grant, amd: Sequence[Registration]) -> Grant:
    """Return a grant of AMD's in the terms of `by_card`, and any other as it is."""
    device = next((each for each in amd if each.id == grant.id and each.address), None)
    if not device:
        return grant
    units = sum(each.cores for each in amd if each.address == device.address)
    percent = max(1, _percent(grant.cores or device.cores, units)) if units else 0
    return Grant(device.address or grant.id, "AMD", grant.memory_mib, percent)


def registrations(text: str) -> list[Registration]:
    if text.lstrip().startswith("["):
        return _from_json(text)
    found = []
    for fields in (card.split(",") for card in text.strip().split(":") if card):
        if len(fields) not in (5, 6, 7, 8, 9):
            raise ValueError(f"a card has {len(fields)} fields")
        if len(fields) == 5:
            fields.insert(3, "100")
        if len(fields) == 6:
            fields.insert(5, "0")
        name, slots, memory, cores, kind, _numa, healthy, *more = fields
        if healthy not in ("true", "false"):
            raise ValueError(f"{healthy[:40]!r} is not a health")
        index, mode = _count(more[0]) if more else None, more[1] if len(more) > 1 else "hami-core"
        found.append(
            Registration(name, _count(slots), _count(memory), _count(cores), kind, healthy == "true", index, mode)
        )
    return found


def _from_json(text: str) -> list[Registration]:
    """Parse the JSON form, which leaves out whatever is zero or false."""
    try:
        return [
            Registration(
                str(card["id"]),
                _count(card.get("count", 0)),
                _count(card.get("devmem", 0)),
                _count(card.get("devcore", 0)),
                str(card.get("type", "")),
                card.get("health") is True,
                _count(card.get("index", 0)),
                str(card.get("mode") or "hami-core"),
                str((card.get("custominfo") or {}).get("pciBDF") or "").lower() or None,
            )
            for card in json.loads(text)
        ]
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("it is not a list of cards") from error


def slots(text: str) -> list[list[Grant]]:
    """Parse an allocation into one slot for each container. An empty one is written as nothing, or as `,,0,0:`."""
    found = []
    for slot in text.strip().removesuffix(";").split(";"):
        grants = []
        for fields in (record.split(",") for record in slot.split(":") if record):
            if len(fields) < 4:
                raise ValueError(f"a record has {len(fields)} fields")
            if fields[0]:  # a MIG instance is its card's id, and then [template-slot]
                grants.append(Grant(fields[0].partition("[")[0], fields[1], _count(fields[2]), _count(fields[3])))
        found.append(grants)
    return found


def assign(found: Sequence[list[Grant]], containers: Sequence[Container]) -> list[tuple[Container, list[Grant]]]:
    """Pair the filled slots with their containers.

    Releases differ in whether init containers have slots, and some put a record in the wrong one.
    """
    filled, regular = [slot for slot in found if slot], [each for each in containers if not each.is_init]
    layouts = [layout for layout in (containers, regular) if len(layout) == len(found)]
    for layout in layouts:
        if all(container.asks_for_cards for container, slot in zip(layout, found) if slot):
            return [(container, slot) for container, slot in zip(layout, found) if slot]
    for askers in ([each for each in layout if each.asks_for_cards] for layout in (containers, regular)):
        if len(askers) == len(filled):
            return list(zip(askers, filled))
    if layouts and not any(each.asks_for_cards for each in containers):  # a site's own resource names
        return [(container, slot) for container, slot in zip(layouts[0], found) if slot]
    raise ValueError(f"its {len(found)} slots do not fit the pod's containers")


def split_merged(found: Sequence[list[Grant]], counts: Sequence[int]) -> list[list[Grant]]:
    """Split a shared slot into one for each container.

    Before March 2024 all containers shared one slot. `counts` is how many cards each asked for.
    """
    if len(found) != 1 or sum(map(bool, counts)) < 2 or sum(counts) != len(found[0]):
        return list(found)
    return [found[0][sum(counts[:n]) : sum(counts[: n + 1])] for n in range(len(counts))]
