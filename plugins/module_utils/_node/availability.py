"""The one writer of this node's drain in Slurm. Slurm has one reason field, which shows the most severe reason."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from .._errors import FleetError, explaining_os_errors
from .._wording import printable
from . import latch, state
from .slurm import SlurmNode, State
from .status import FAILURE_OWNERS, Burning, NodeStatus
from .stored import NodeState

_BURNIN, PROVISIONING = "accel.fleet burn-in:", "accel.fleet provisioning:"
_FAILURE = re.compile(rf"{re.escape(_BURNIN)} (fail|error|burning again),")
# A DOWN node's own reason is kept behind ours, and is put back later.
_WAS_DOWN = "; down for: "


class Synced(NamedTuple):
    changed: bool
    status: NodeStatus
    foreign_drain: str | None = None


def wanted_reason(status: NodeStatus) -> str | None:
    owners, jobs = [reason["owner"] for reason in status.reasons], status.burning_jobs
    has_failure = any(owner in FAILURE_OWNERS for owner in owners)
    if jobs:
        return f"{_BURNIN} {'burning again' if has_failure else 'burning'}, job {jobs[0]}"
    if "state" in owners:
        return f"{_BURNIN} error, its stored state was lost"
    if has_failure:
        verdict = "fail" if status.burnin["verdict"] in ("fail", "untested") else "error"
        return f"{_BURNIN} {verdict}, job {status.burnin['job_id']}"
    return f"{PROVISIONING} changing the driver or the runtime" if owners else None


def is_ours(shown: State) -> bool:
    return shown.reason.startswith((_BURNIN, PROVISIONING))


def foreign_drain(shown: State) -> str | None:
    return shown.reason if shown.reason and shown.flags & {"DRAIN", "FAIL"} and not is_ours(shown) else None


def updates(shown: State, status: NodeStatus) -> list[tuple[str, ...]]:
    """Return the settings of each `scontrol update` that makes Slurm show the status."""
    if foreign_drain(shown):
        return []
    wanted, is_down = wanted_reason(status), "DOWN" in shown.flags
    down_for = (shown.reason.partition(_WAS_DOWN)[2] if is_ours(shown) else shown.reason) if is_down else ""
    if wanted:
        # Also a DOWN node is drained: with ReturnToService, it takes jobs as soon as its slurmd starts.
        reason = wanted + (_WAS_DOWN + down_for if down_for else "")
        return [] if "DRAIN" in shown.flags and shown.reason == reason else [("State=DRAIN", f"Reason={reason}")]
    if not (is_ours(shown) and status.in_service and status.burnin["running"] is False):
        return []
    if down_for:
        return [("State=UNDRAIN",), ("State=DOWN", f"Reason={down_for}")]
    return [("State=RESUME",)] if shown.flags & {"DRAIN", "DOWN"} else []


@contextmanager
def _one_at_a_time(node: NodeState) -> Iterator[None]:
    with explaining_os_errors("Run as root, or choose another state_dir."):
        node.runs.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        lock = state.take_lock(node.runs.with_name("lock"), patience_s=200)
        if lock is None:
            raise FleetError("Another run is changing this node's state in Slurm. Run again.")
        try:
            yield
        finally:
            os.close(lock)


def sync(
    node: NodeState,
    slurm: SlurmNode | None,
    burning: Mapping[str, int | None] | None = None,
    ends_provisioning: bool = False,
) -> Synced:
    """Make Slurm show the node's status.

    `burning` first adds a job's reason, for at most that many seconds, or removes it for None.
    """
    if not (slurm or any((burning or {}).values()) or node.runs.exists()):
        return Synced(False, _status(node, ends_provisioning))
    with _one_at_a_time(node):
        now, (runs, has_drained) = int(time.time()), node.read_runs()
        for job_id, seconds in (burning or {}).items():
            earlier = runs.pop(job_id, None)
            if seconds:
                runs[job_id] = Burning(earlier.time if earlier else now, now + seconds)
        node.save_runs(runs, has_drained)
        shown = slurm.state() if slurm else None
        if shown and _FAILURE.match(shown.reason) and not _remembers_failure(node):
            text = f"Slurm shows an earlier failure ({printable(shown.reason, 200)})."
            node.change(lambda ledger: latch.note_loss(ledger, text))
        status = _status(node, ends_provisioning)
        if not (slurm and shown):
            return Synced(False, status)
        runs = {job_id: runs[job_id] for job_id in status.burning_jobs}
        node.save_runs(runs, has_drained=True)  # before the drain, so that a later run knows to lift it
        planned = updates(shown, status)
        for settings in planned:
            slurm.update(*settings)
        node.save_runs(runs, has_drained=not status.in_service or bool(status.burnin["running"]))
        return Synced(bool(planned), status, foreign_drain(shown))


def _status(node: NodeState, ends_provisioning: bool) -> NodeStatus:
    stored = node.read()
    return node.status(stored._replace(provisioning_since=None) if ends_provisioning else stored)


def _remembers_failure(node: NodeState) -> bool:
    stored = node.read()
    ledger = stored.ledger
    return bool(stored.unreadable or (ledger and (ledger["has_ever_failed"] or ledger["pending"])))
