"""The report's folder."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...module_utils._errors import FleetError
from ...module_utils._files import write_if_different
from .._own_files import OwnFiles
from .._report import page, tables
from . import document, history, stored
from .records import Record

JSON, CSV, PAGE = "fleet.json", "fleet.csv", "fleet.html"
_OF_CARD = (
    "place pci_address index vendor product serial uuid state health burnin driver firmware memory_total_mib "
    "link_width link_width_max remembered"
).split()
_COLUMNS = ("host", "pool", "host_status", "host_health", "host_odd", *_OF_CARD, "findings")
_LOOK = {"failed": "fail", "unknown": "error", "warning": "warn", "ok": "pass", None: "none"}


def updated(folder: Path, previous: Path | None, seen: Sequence[Record], forget: Collection[str]) -> Record:
    """The report that the folder is to have. It keeps its date while nothing else differs."""
    current = None
    if previous:
        earlier = stored.load(previous)
        if not earlier:
            raise FleetError(f"{previous} does not exist. Correct fleet_report_previous, or leave it empty.")
        with contextlib.suppress(FleetError):  # this is how a damaged one is replaced
            current = stored.load(folder / JSON)
    else:
        earlier = current = stored.load(folder / JSON)
    nodes = earlier["nodes"] if earlier else []
    if previous and current:
        nodes = history.merged(nodes, current["nodes"], {node["name"] for node in seen})
    if current and document.build(seen, nodes, forget, current["changed"]) == current:
        return current
    return document.build(seen, nodes, forget, int(time.time()))


def write(folder: Path, report: Record, check_mode: bool) -> OwnFiles:
    # All are made before one is written. The JSON is last: if the run ends before it, the next does the same again.
    contents: dict[str, str | bytes] = {
        PAGE: _page(report),
        CSV: _csv(report),
    }
    files = OwnFiles(folder, check_mode, contents.keys() if (folder / JSON).exists() else ())
    for name, content in contents.items():
        files.replace(name, content)
    files.close()
    # This one is read back, so what a user has changed in it is carried on.
    files.changed |= write_if_different(folder / JSON, json.dumps(report, sort_keys=True) + "\n", check_mode)
    return files


def _odd_by_host(report: Record) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = {node["name"]: [] for node in report["nodes"]}
    for each in report["odd"]:
        found[each["host"]].append(each)
    return found


def _csv(report: Record) -> str:
    odd = _odd_by_host(report)
    return tables.csv_text(_COLUMNS, (row for node in report["nodes"] for row in _rows(node, odd[node["name"]])))


def _rows(node: Record, odd: Sequence[Record]) -> Iterator[list[Any]]:
    """A host without cards has a row too, so that none is missing from the sheet."""
    kinds = " ".join(dict.fromkeys(each["kind"] for each in odd))
    gone = [{**card, "state": "swapped" if history.successor(card, node) else "vanished"} for card in node["gone"]]
    for card in [*node["cards"], *gone] or [{}]:
        findings = "; ".join(each["message"] for each in card.get("findings", ())) or node["problem"]
        yield [node["name"], node["pool"], node["status"], node["health"], kinds, *map(card.get, _OF_CARD), findings]


def _page(report: Record) -> bytes:
    nodes = document.worst_first(report)
    return page.render(
        Path(__file__).with_name("fleet.html.j2"),
        report=report,
        nodes=nodes,
        anchors={node["name"]: f"n{number}" for number, node in enumerate(nodes)},
        odd=_odd_by_host(report),
        look=_LOOK,
    )
