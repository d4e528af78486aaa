"""The report in short, for the terminal and for AWX. Both stay small for a fleet of any size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ...module_utils._wording import aligned, listed, printable
from .document import HEALTHS, worst_first
from .records import Record

_MOST_NODES, _MOST_MODELS, _MOST_ODD, _LONGEST_TEXT = 60, 20, 40, 300


def headline(report: Record) -> str:
    totals = report["totals"]
    healths = ", ".join(f"{count} {health}" for health, count in _counted(totals["cards_by_health"], HEALTHS[::-1]))
    statuses = _counted(totals, ("unreachable", "unreadable", "not_in_run"))
    hosts = "".join(f" Hosts {status.replace('_', ' ')}: {count}." for status, count in statuses)
    return f"Hosts: {totals['nodes']}. Cards: {totals['cards']}{f' ({healths})' * bool(healths)}.{hosts}"


def _counted(counts: Record, keys: Iterable[str]) -> list[tuple[str, int]]:
    return [(key, counts[key]) for key in keys if counts[key]]


def _node_row(node: Record) -> list[str | None]:
    models = Counter(card["product"] for card in node["cards"])
    return [
        node["name"],
        " + ".join(f"{count} x {product}" for product, count in models.most_common()) or None,
        " ".join(dict.fromkeys(card["driver"] for card in node["cards"] if card["driver"])) or None,
        node["burnin"],
        {True: "in", False: "out", None: None}[node.get("in_service") if node["status"] == "read" else None],
        node["health"] if node["status"] == "read" else f"{node['health']} ({node['status'].replace('_', ' ')})",
    ]


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]], most: int) -> str:
    """The first `most` rows. Nothing when there is none."""
    lines = aligned([columns, *rows[:most]]) + [f"... and {len(rows) - most} more"] * (len(rows) > most)
    return "\n".join(lines) if rows else ""


def terminal(report: Record) -> str:
    models = [[each[key] for key in ("product", "nodes", "cards", *HEALTHS[::-1])] for each in report["models"]]
    parts = [
        _table(
            ("HOST", "CARDS", "DRIVER", "BURN-IN", "SERVICE", "HEALTH"),
            [*map(_node_row, worst_first(report))],
            _MOST_NODES,
        ),
        _table(("MODEL", "HOSTS", "CARDS", *map(str.upper, HEALTHS[::-1])), models, _MOST_MODELS),
        _table(("OUTLIER", "KIND", "WHAT"), [list(_short(each).values()) for each in _odd(report)], _MOST_ODD),
    ]
    return "\n\n".join(filter(None, parts))


def _odd(report: Record) -> list[Record]:
    return [{key: each[key] for key in ("host", "kind", "message")} for each in report["odd"]]


def _short(record: Record) -> Record:
    return {key: printable(value, _LONGEST_TEXT) if isinstance(value, str) else value for key, value in record.items()}


def stats(report: Record) -> Record:
    return {
        **report["totals"],
        "models": [_short(each) for each in report["models"][:_MOST_MODELS]],
        "odd_count": len(report["odd"]),
        "odd_by_kind": dict(Counter(each["kind"] for each in report["odd"])),
        "odd": [_short(each) for each in report["odd"][:_MOST_ODD]],
    }


def next_steps(report: Record) -> list[str]:
    """Return what an operator should do about the hosts that were read."""
    nodes = [node for node in report["nodes"] if node["status"] == "read"]

    def having(owner: str) -> list[str]:
        return [node["name"] for node in nodes if any(each["owner"] == owner for each in node.get("reasons", ()))]

    advice = {
        "Repair {}, and retest with accel.fleet.burnin under a new burnin_job_id.": having("burnin"),
        "Retest {} with accel.fleet.burnin and burnin_override_lost_state=true.": having("state"),
        "Run accel.fleet.provision again on {}.": having("provisioning"),
        "Take a support bundle of {} with accel.fleet.capture, and check the failed cards.": [
            node["name"] for node in nodes if node["health"] == "failed" and node.get("in_service")
        ],
        "Burn in the untested cards of {} with accel.fleet.burnin, or with site_burnin=true.": [
            node["name"] for node in nodes if node["burnin"] == "untested" and node.get("in_service")
        ],
    }
    return [f"Next: {text.format(listed(hosts, 5))}" for text, hosts in advice.items() if hosts]
