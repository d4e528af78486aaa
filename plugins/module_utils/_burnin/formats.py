"""A job's stored files. Schema 1 had one engine, where 2 has stages; it is converted as it is read."""

from __future__ import annotations

from pathlib import Path
from typing import cast

from .._node import state
from . import telemetry
from .evidence_types import Evidence, Run
from .job_types import JobSpec
from .options import DEFAULT_THRESHOLDS
from .result_types import StoredResult

SCHEMA = 2


def save(path: Path, record: JobSpec | Evidence | StoredResult) -> bool:
    return state.save(path, record, SCHEMA)


def load_spec(path: Path) -> JobSpec | None:
    spec = state.load(path, SCHEMA)
    if spec is None or spec["schema"] == SCHEMA:
        return cast("JobSpec | None", spec)
    old = spec["settings"]
    load = {name: old[name] for name in ("duration", "memory", "precision")}
    thresholds = {**DEFAULT_THRESHOLDS, **old["thresholds"]}
    step = {**load, "engine": old["engine"], "level": None, "tool_path": None, "optional": False}
    stage = {**load, "kind": "load", "seconds": old["duration"], "limit": old["duration"], "vendor": "nvidia"}
    stage.update(engine=spec["engine"], program=spec["program"], cards=list(range(len(spec["cards"]))))
    converted = {
        **spec,
        "job_id": path.parent.name,
        "settings": {**old, "steps": [step], "level": None, "expected_cards": None, "thresholds": thresholds},
        "stages": [stage],
        **{name: [] for name in ("notes", "omitted", "rdma_ports")},
        "history": None,
    }
    return cast("JobSpec", converted)


def load_result(path: Path) -> StoredResult | None:
    """Read a result as it was stored. Use `load_evidence` for its evidence, which is not converted here."""
    return cast("StoredResult | None", state.load(path, SCHEMA))


def load_evidence(path: Path) -> Evidence | None:
    """Read the evidence from progress.json, or from the result that holds it."""
    stored = state.load(path, SCHEMA)
    evidence = stored and stored.get("evidence", stored)
    if not (stored and evidence) or stored["schema"] == SCHEMA:
        return cast("Evidence | None", evidence)
    cards = [
        {"telemetry": {**telemetry.empty_summary(), **seen["telemetry"]}, "runs": {"0": _run(cast("Run", seen))}}
        for seen in evidence["cards"]
    ]
    return cast("Evidence", {**evidence, "cards": cards, "kernel": {**evidence["kernel"], "lines": []}})


def _run(old: Run) -> Run:
    """Convert a card of schema 1, which was its only run."""
    work = old["work"]
    return {
        **old,
        "exit": None,
        "work": work and {"passed": [], "findings": [], "unchecked": [], "measures": {}, **work},
    }


def no_evidence(cards: int) -> Evidence:
    return {
        "cards": [{"telemetry": telemetry.empty_summary(), "runs": {}} for _card in range(cards)],
        "kernel": {"whole": False, "events": [], "lines": []},
        "after": None,
        "storage_error": None,
    }
