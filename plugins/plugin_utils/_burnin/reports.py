"""Writing a judged fleet's files. The same results give the same bytes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...module_utils._burnin import formats
from ...module_utils._files import write_if_different
from .._report import tables
from . import evidence, page
from .fleet import Fleet, Node, without_collector

PAGE = "report.html"
_CARD_COLUMNS = ("index", "pci_address", "serial", "uuid", "product", "firmware", "power_limit_w", "gflops", "errors")
_COLUMNS = ("host", "node_verdict", "verdict", *_CARD_COLUMNS, "max_temperature_c", "codes", "reasons", "next_step")
_COLUMNS_ADDED = ("power_share",)  # last, so that the others keep their positions


@without_collector()
def write(folder: Path, fleet: Fleet, check_mode: bool) -> bool:
    changed, written = False, set()
    for path, content in _files(folder, fleet):
        changed |= write_if_different(path, content, check_mode)
        written.add(path)
    for stale in set(folder.glob("evidence/*.tar.gz")) - written:  # of cards that no longer fail
        changed = True
        if not check_mode:
            stale.unlink()
    return changed


def _json(document: Any) -> str:
    return json.dumps(document, sort_keys=True) + "\n"


def _files(folder: Path, fleet: Fleet) -> Iterator[tuple[Path, str | bytes]]:
    archives: dict[str, dict[int | None, str]] = {}
    for node in fleet.nodes:
        yield node.folder / "result.json", _json({**node.result, "schema": formats.SCHEMA})
        for position, name, archive in evidence.archives(node, fleet.job_id):
            archives.setdefault(node.host, {})[position] = f"evidence/{name}"
            yield folder / "evidence" / name, archive
    head = {
        name: getattr(fleet, name) for name in ("job_id", "verdict", "counts", "message", "setup_suspected", "medians")
    }
    nodes = [
        {**node.result, "name": node.host, "evidence": list(archives.get(node.host, {}).values())}
        for node in fleet.nodes
    ]
    yield folder / "summary.json", _json({**head, "schema": 1, "nodes": nodes})
    yield (
        folder / "cards.csv",
        tables.csv_text((*_COLUMNS, *_COLUMNS_ADDED), (row for node in fleet.nodes for row in _rows(node))),
    )
    yield (
        folder / "junit.xml",
        tables.junit(f"burnin {fleet.job_id}", {node.host: _cases(node) for node in fleet.nodes}),
    )
    yield folder / PAGE, page.render(fleet, archives)


def _parts(node: Node) -> list[dict[str, Any]]:
    """Its cards, after a row for the node itself if that has reasons of its own."""
    reasons = node.result["reasons"]
    own = (
        [{"verdict": reasons[0]["verdict"], "reasons": reasons, "next_step": reasons[0]["next_step"]}]
        if reasons
        else []
    )
    return [*own, *node.result["cards"]]


def _rows(node: Node) -> Iterator[list[Any]]:
    for part in _parts(node):
        yield [
            *(node.host, node.result["verdict"], part["verdict"]),
            *map(part.get, _CARD_COLUMNS),
            part.get("max", {}).get("temperature_c"),
            " ".join(dict.fromkeys(reason["code"] for reason in part["reasons"])),
            " ".join(reason["message"] for reason in part["reasons"]),
            part["next_step"],
            *map(part.get, _COLUMNS_ADDED),
        ]


def _cases(node: Node) -> list[tables.Case]:
    return [
        tables.Case(
            f"{part['place']} serial {part['serial']}" if "place" in part else "node",
            {"fail": "failure", "error": "error"}.get(part["verdict"]),
            [*(f"{each['code']}: {each['message']}" for each in part["reasons"]), *filter(None, [part["next_step"]])],
        )
        for part in _parts(node)
    ]
