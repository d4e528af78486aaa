"""The content of fleet.json, from this run's hosts and an earlier report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from .._report.page import utc
from . import history, peers, records
from .records import Record

SCHEMA = 1
HEALTHS = ("failed", "unknown", "warning", "ok")
KINDS = (
    "unreachable unreadable vanished swapped note health burnin service expected probe count driver firmware "
    "link_width rdma host"
).split()


def build(seen: Sequence[Record], earlier: Sequence[Record], forget: Collection[str], now: int) -> Record:
    before = {node["name"]: node for node in earlier}
    by_name = {
        name: history.not_read(node, "not_in_run" if node["status"] == "read" else node["status"], node["problem"])
        for name, node in before.items()
        if name not in forget
    }
    for node in seen:
        name = node["name"]
        followed = history.follow(node, before[name], now) if name in before else node
        by_name[name] = {**followed, "gone": []} if name in forget or "all" in forget else followed
    nodes = [
        {**node, "health": records.health(node, any(not history.successor(card, node) for card in node["gone"]))}
        for _name, node in sorted(by_name.items())
    ]
    odd = [(node["name"], kind, message) for node in nodes for kind, message in _own_outliers(node)]
    odd = sorted([*odd, *peers.differences(nodes)], key=lambda each: (KINDS.index(each[1]), each[0]))
    return {
        "schema": SCHEMA,
        "changed": now,
        "totals": _totals(nodes),
        "models": _models(nodes),
        "odd": [dict(zip(("host", "kind", "message"), each)) for each in odd],
        "nodes": nodes,
    }


def _described(card: Record) -> str:
    return f"{card['product']}, serial {card['serial'] or card['uuid'] or 'unknown'}"


def _own_outliers(node: Record) -> Iterator[tuple[str, str]]:
    if node["problem"]:
        yield node["status"], node["problem"]
    for card in node["gone"]:
        new = history.successor(card, node)
        fate = f"was replaced by {_described(new)}" if new else "is gone"
        message = f"{card['place']}: {_described(card)}, {fate}. Noticed {utc(card['noticed'])}."
        yield "swapped" if new else "vanished", message
    places: dict[str, list[str]] = {}
    for card in node["cards"]:
        # The node's finding of the kind burnin says what these do.
        for each in (each for each in card["findings"] if not each["code"].startswith("burnin_")):
            places.setdefault(each["message"], []).append(card["place"])
    yield from (("health", f"{peers.first_and_count(where)}: {message}") for message, where in places.items())
    yield from ((each["kind"], each["message"]) for each in node["findings"])
    yield from (("note", note) for note in node["notes"])


def _by_health(parts: Sequence[Record]) -> Record:
    counts = Counter(part["health"] for part in parts)
    return {health: counts[health] for health in HEALTHS}


def _totals(nodes: Sequence[Record]) -> Record:
    cards, statuses = [card for node in nodes for card in node["cards"]], Counter(node["status"] for node in nodes)
    return {
        "nodes": len(nodes),
        "cards": len(cards),
        **{status: statuses[status] for status in ("unreachable", "unreadable", "not_in_run")},
        "nodes_by_health": _by_health(nodes),
        "cards_by_health": _by_health(cards),
    }


def _models(nodes: Sequence[Record]) -> list[Record]:
    cards: dict[tuple[str, str], list[Record]] = {}
    hosts: dict[tuple[str, str], set[str]] = {}
    for node in nodes:
        for card in node["cards"]:
            model = card["vendor"], card["product"]
            cards.setdefault(model, []).append(card)
            hosts.setdefault(model, set()).add(node["name"])
    return [
        {"vendor": model[0], "product": model[1], "nodes": len(hosts[model]), "cards": len(own), **_by_health(own)}
        for model, own in sorted(cards.items(), key=lambda each: (-len(each[1]), each[0]))
    ]


def worst_first(report: Record) -> list[Record]:
    odd, order = {each["host"] for each in report["odd"]}, (*HEALTHS, None)
    return sorted(report["nodes"], key=lambda node: (order.index(node["health"]), node["name"] not in odd))
