"""Writing a node's verdicts. `_node/verdicts.py` reads them. Callers hold the node's burn lock."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._node import state, verdicts
from .findings import judged

Record = dict[str, Any]


def _load(state_dir: Path) -> Record:
    return state.load(verdicts.path(state_dir)) or {"cards": {}, "node": None, "pending": None, "burns": 0}


def _save(state_dir: Path, ledger: Record) -> bool:
    return state.save(verdicts.path(state_dir), ledger, mode=0o644)  # facts are read without root too


def pending_job(state_dir: Path) -> str | None:
    ledger = _load(state_dir)
    return str(ledger["job_id"]) if ledger["pending"] else None


def open_job(state_dir: Path, spec: Record, facts: Record) -> tuple[Record, Record]:
    """The `history` that the job's judge needs, and the ledger to store with `begin`."""
    ledger, root, present = _load(state_dir), Path(spec["root"]), facts["devices"]
    known = ledger["cards"]
    # Naming the number of cards is how an operator says that the missing ones were taken out.
    vanished = [] if spec["settings"]["expected_cards"] else verdicts.vanished(known, present, root)
    keys = dict(zip(map(verdicts.place, present), verdicts.identities(present, known)))
    for key in verdicts.unseen(known, present, root):
        if vanished and known[key]["place"] not in keys:
            continue  # it is still expected
        known[key]["gone"] = True
        if not known[key]["debts"]:  # a failed card is remembered, should it come back
            del known[key]
    for card in present:
        untested: Record = {"verdict": "untested", "reason": None, "job_id": None, "burn": 0, "debts": [], "xids": []}
        entry = known.setdefault(keys[verdicts.place(card)], {**untested, "serial": card["serial"]})
        entry.update(place=verdicts.place(card), gone=False)
        entry.setdefault("model", verdicts.model(card))
    own = [keys[verdicts.place(card)] for card in spec["cards"]]
    history = {
        "burn": ledger["burns"] + 1,
        "cards": [{"key": key, **{name: known[key][name] for name in ("debts", "xids", "serial")}} for key in own],
        "debts": (ledger["node"] or {}).get("debts", []),
        "vanished": vanished,
    }
    ledger.update(burns=history["burn"], job_id=spec["job_id"], pending={"boot_id": spec["boot_id"]})
    return history, ledger


def begin(state_dir: Path, ledger: Record) -> None:
    _save(state_dir, ledger)


def record(state_dir: Path, spec: Record, result: Record) -> bool:
    """Enter a result, or replace the one that this job had. What a later burn has entered stays."""
    ledger, history = _load(state_dir), spec["history"]
    if not history or ledger["burns"] < history["burn"]:  # the verdicts were removed since
        return False

    def entry(judgement: Record) -> Record:
        reasons = judgement["reasons"]
        return {
            "verdict": judged(reasons)["verdict"],
            "reason": reasons[0]["message"] if reasons else None,
            "debts": judgement["debts"],
            "xids": sorted({reason["xid"] for reason in reasons if "xid" in reason}),
            "job_id": spec["job_id"],
            "burn": history["burn"],
        }

    for before, card in zip(history["cards"], result["cards"]):
        known = ledger["cards"].get(before["key"])
        if known and known["burn"] <= history["burn"]:
            known.update(entry(card))
    if ledger["burns"] == history["burn"]:
        ledger.update(node=entry(result), pending=None)
    return _save(state_dir, ledger)
