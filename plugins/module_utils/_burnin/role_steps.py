"""What the role does on a node, around burnin_run. `options` are those of _burnin_node."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._errors import FleetError
from .._facts import gather
from .._hardware.host import identity
from .._node import slurm, verdicts
from . import control, formats, handover
from .capturing import save_capture
from .jobs import Job, Record

Options = Mapping[str, Any]

_MARK = "accel.fleet burn-in"


def _slurm_node(options: Options) -> slurm.SlurmNode | None:
    return slurm.this_node(options["slurm"], options["slurm_node"], identity(Path(options["root"]))["hostname"], _MARK)


def _in_service_mark(job_id: str) -> str:
    """The reason itself says that the node was in service before, so that a later run knows it too."""
    return f"burning, job {job_id}"


def _was_in_service(node: slurm.SlurmNode) -> bool:
    state = node.state()
    return state is not None and ("DRAIN" not in state.flags or state.reason.startswith(f"{_MARK}: burning,"))


def _refuse_jobs(node: slurm.SlurmNode, options: Options) -> None:
    state = node.state()
    if state and state.has_jobs and not options["force"]:
        raise FleetError("Slurm has jobs on this node. Drain it and wait for them, or set burnin_force.")


def drain(options: Options, check_mode: bool) -> Record:
    node, job_id = _slurm_node(options), options["job_id"]
    if not node:
        return {"changed": False}
    try:
        reason = _in_service_mark(job_id) if _was_in_service(node) else f"burning again, job {job_id}"
    except FleetError as error:
        raise FleetError(f"{error} To burn without Slurm, set burnin_slurm to false.") from error
    changed = not check_mode and node.drain(reason)
    _refuse_jobs(node, options)  # after the drain, so that no job can arrive between the look and the burn
    return {"changed": changed}


def undo(options: Options, check_mode: bool) -> Record:
    """For a node that did not start. `is_idle` says that it has no such job, so that no burn loses its guard."""
    if Job.named(Path(options["state_dir"]), options["job_id"]).spec.exists():
        return {"changed": False, "is_idle": False}
    node = _slurm_node(options)
    state = node and node.state()
    ours = bool(state and state.reason == f"{_MARK}: {_in_service_mark(options['job_id'])}")
    return {"changed": bool(node and ours and (check_mode or node.resume())), "is_idle": True}


def collect(options: Options, check_mode: bool) -> Record:
    job = Job.named(Path(options["state_dir"]), options["job_id"])
    if not check_mode:
        job.settle()
        # A runner that died, as in a reboot, has left no capture. This one has the kernel's lines from that boot.
        if (job.report() or {}).get("verdict") == "fail" and (spec := formats.load_spec(job.spec)):
            save_capture(job, spec)
    try:
        return {"changed": False, **dict(zip(("files", "review"), handover.pack(job)))}
    except OSError as error:
        raise FleetError(f"Cannot read {error.filename}: {error.strerror}. Run as root.") from error


def settle(options: Options, check_mode: bool) -> Record:
    """Store the fleet's judgement, and say where the node stands now."""
    job = Job.named(Path(options["state_dir"]), options["job_id"])
    judged = control.judged(job, options["review"], check_mode)
    facts = gather(options)
    standing = facts["burnin"]["verdict"]
    result = {"changed": judged["changed"], "burnin": facts["burnin"], "problem": None}
    passed = judged["job"]["verdict"] in verdicts.ACCEPTED
    try:
        node = None if check_mode else _slurm_node(options)
        # A node of which only some cards were burned goes back to what it was.
        if node and (standing in verdicts.ACCEPTED or (standing == "untested" and passed and _was_in_service(node))):
            result["changed"] |= node.resume()
        elif node and standing in ("fail", "error"):
            result["changed"] |= node.drain(f"{standing}, job {facts['burnin']['job_id']}")
    except FleetError as error:
        result["problem"] = str(error)
    return result


STEPS = {"drain": drain, "undo": undo, "collect": collect, "settle": settle}
