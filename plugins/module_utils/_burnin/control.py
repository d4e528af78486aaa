"""Starting, stopping, judging and removing jobs. `options` are those of burnin_run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .._errors import FleetError
from .._facts import without_verdicts
from .._node import claims, runtime, state, verdicts
from . import formats, ledger, planning
from . import settings as checks
from .jobs import Job, Record, plan_of

Options = Mapping[str, Any]


def ensure(options: Options, check_mode: bool) -> Record:
    job = Job.named(Path(options["state_dir"]), options["job_id"])
    if options["state"] == "started":
        return _started(job, options, check_mode)
    if options["state"] == "judged":
        return judged(job, {"thresholds": checks.thresholds(options["thresholds"])}, check_mode)
    running, exists = job.is_running(), job.folder.exists()
    removing = options["state"] == "absent"
    try:
        if running and not check_mode:
            job.stop_request.touch()
            job.wait()
        if not check_mode:
            job.settle()
        if removing and exists and not check_mode:
            shutil.rmtree(job.folder)
    except OSError as error:
        raise FleetError(
            f"Cannot write in {job.folder}: {error.strerror}. Run as root, and free some space."
        ) from error
    return {"changed": exists if removing else running, "job": None if removing else job.report()}


def judged(job: Job, review: Record, check_mode: bool) -> Record:
    spec = formats.load_spec(job.spec)
    if spec is None or job.is_running():
        raise FleetError(f"This node has no ended job {job.folder.name}. List its jobs with burnin_info.")
    before, result = job.report() or {}, job.outcome(spec, review)
    if not check_mode:
        with job.no_burn():
            job.store(spec, result)
    after = {**before, **{name: result[name] for name in before if name in result}} if check_mode else job.report()
    changed = _verdicts(before) != _verdicts(result)
    return {"changed": changed, "job": after, "msg": summary(after or {})}


def _verdicts(result: Record) -> list[Any]:
    return [[(each["code"], each["verdict"]) for each in part["reasons"]] for part in (result, *result["cards"])]


def exists(job: Job, settings: Record) -> bool:
    earlier = formats.load_spec(job.spec)
    differing = earlier and ", ".join(checks.differences(settings, earlier["settings"]))
    if differing:
        raise FleetError(
            f"Job {job.folder.name} exists with another {differing}. Choose a new job_id, or read it with burnin_info."
        )
    return bool(earlier)


def _started(job: Job, options: Options, check_mode: bool) -> Record:
    settings = checks.from_options(options)
    is_new = not exists(job, settings)
    if is_new:
        refuse_second_burn(job)
        home, _changed = runtime.ensure(job.state_dir, options["_runtime"], options["_runtime_archive"], check_mode)
        facts = without_verdicts(options)
        spec = planning.plan(options, settings, facts)
        if check_mode:
            plan = plan_of(spec)
            message = f"Would burn {len(spec['cards'])} cards: {', then '.join(plan['stages'])}."
            return {"changed": True, "job": None, "plan": plan, "msg": " ".join([message, *spec["notes"]])}
        with prepared(job, spec, facts, options) as locks:
            arguments = ["_run-job", str(job.folder)]
            runtime.start_detached(home, Path(spec["root"]), arguments, job.folder / "runner.log", locks)
    if options["wait"] and not check_mode:
        job.wait()
    if not check_mode:
        job.settle()
    report = job.report() or {}
    failed = report.get("verdict") in ("fail", "error")
    return {"changed": is_new, "job": report, "failed": failed, "msg": summary(report)}


def refuse_second_burn(job: Job) -> None:
    for other in Job.all(job.state_dir):
        if other.is_running():
            raise FleetError(
                f"Job {other.folder.name} is burning on this node. Wait for it, or end it with state: stopped."
            )


@contextmanager
def prepared(job: Job, spec: Record, facts: Record, options: Options) -> Iterator[list[int]]:
    """Write the job, and give the locks that its runner must hold."""
    unsettled = ledger.pending_job(job.state_dir)
    if unsettled:
        Job.named(job.state_dir, unsettled).settle()
    with ExitStack() as held:
        held.enter_context(claims.cleared(job.state_dir))  # from then on, the burn's lock keeps the holder off
        try:
            verdicts.path(job.state_dir).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
            locks = [_hold(held, verdicts.burn_lock(job.state_dir))]
        except OSError as error:
            raise FleetError(f"Cannot write in {job.state_dir}: {error.strerror}. Run as root.") from error
        if job.spec.exists():
            raise FleetError("Another task has just started this burn. Run again to see it.")
        try:
            job.folder.parent.mkdir(mode=0o750, exist_ok=True)
            locks.append(_hold(held, job.lock))
            spec["history"], verdicts_now = ledger.open_job(job.state_dir, spec, facts)
            if options["api_server_url"]:
                state.save(job.receiver, {"url": options["api_server_url"], "token": options["api_token"]}, mode=0o600)
            formats.save(job.spec, spec)
            ledger.begin(job.state_dir, verdicts_now)
        except (FleetError, OSError) as error:
            shutil.rmtree(job.folder, ignore_errors=True)
            raise FleetError(f"The burn did not start: {error}") from error
        try:
            yield locks
        except OSError as error:
            raise FleetError(f"The burn could not run: {error}. Correct that, and choose a new job_id.") from error


def _hold(held: ExitStack, path: Path) -> int:
    lock = state.take_lock(path)
    if lock is None:
        raise FleetError("Another task has just started a burn on this node. Run again to see it.")
    held.callback(os.close, lock)
    return lock


def summary(report: Record) -> str:
    if report["running"]:
        return f"{report['engine']} is at {report['progress']}%."
    said = [reason["message"] for reason in report["reasons"][:3]]
    said += [
        f"{card['pci_address']}: {card['verdict']}. {card['reasons'][0]['message']}"
        for card in report["cards"]
        if card["reasons"]
    ]
    verdict = f"Verdict {report['verdict']} for {len(report['cards'])} cards, by {report['engine']}."
    return " ".join([verdict, *said, report["next_step"] or "", *report["notes"]]).strip()
