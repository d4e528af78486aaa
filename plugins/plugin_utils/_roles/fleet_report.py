"""The steps of the role fleet_report."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._errors import FleetError
from ...module_utils._records import Facts
from .._fleet_report import brief, files, records
from .._fleet_report.schema import ReportNode
from .._run import output
from .._run.step import Step
from .._run.store import HostRecord, RunRecord
from .._run.table import Table, TaskResult
from .._values import as_list, structured

_LEFT_THE_PLAY = "It failed or became unreachable earlier in the play. See the output there."


@dataclass
class Host(HostRecord):
    node: ReportNode = field(default_factory=lambda: records.unread("", "unreadable", None))


def read(step: Step, _run: RunRecord, host: Host) -> None:
    host.node = records.unread(step.host, "unreadable", "Its settings could not be read.")
    notes = as_list(structured(step.settings.get("fleet_report_notes")) or [])
    try:
        facts = step.cached_facts("fleet_report_gather") or step.gather()
        host.node = _described(step, facts)
    except FleetError as error:
        host.fail(error)
        host.node = records.unread(step.host, "unreachable" if host.is_unreachable else "unreadable", str(error))
    host.node["notes"] = notes


def _described(step: Step, facts: Facts) -> ReportNode:
    try:
        return records.of_facts(step.host, facts, step.settings.text("node_labels_pool"), step.settings.expectations())
    except (AttributeError, KeyError, TypeError) as error:
        raise FleetError(
            f"ansible_facts.accelerators is not as gpu_facts gives it ({error!r}). Set fleet_report_gather."
        ) from error


def write(step: Step, run: RunRecord, hosts: dict[str, Host]) -> TaskResult:
    folder, forget = step.settings.folder("fleet_report_dir"), step.settings.names("fleet_report_forget")
    seen = [host.node for host in hosts.values()]
    left = sorted(set(step.play.everyone) - set(step.play.remaining))
    seen += [_of_host_that_left(step, str(name)) for name in left]
    report = files.updated(folder, step.settings.path("fleet_report_previous"), seen, forget)
    written = files.write(folder, report, step.check_mode)
    for warning in written.warnings:
        step.warn(warning)
    message = f"{brief.headline(report)} The report {'would be' if step.check_mode else 'is'} {folder / files.PAGE}"
    run.closing_lines = [brief.terminal(report), "", message, *brief.next_steps(report)]
    return {"changed": written.changed, "msg": message, "path": str(folder), "summary": brief.stats(report)}


def _of_host_that_left(step: Step, name: str) -> ReportNode:
    """Describe a host that is no longer in the play. An earlier `serial` batch of this role may know why."""
    outcome = TABLE.store(step).outcome(name) or {}
    problem = outcome.get("problem") or _LEFT_THE_PLAY
    return records.unread(name, "unreachable" if outcome.get("is_unreachable") else "unreadable", problem)


def summarize(step: Step, run: RunRecord, hosts: dict[str, Host]) -> None:
    output.close(step, run, hosts, [*run.closing_lines, *output.failures(run, hosts)])


def conclude(_step: Step, _run: RunRecord, host: Host) -> TaskResult:
    return {"failed": bool(host.problem)}


TABLE = Table(
    "fleet_report",
    Host,
    RunRecord,
    "read",
    "write",
    {"read": read},
    {"write": write, "summarize": summarize},
    conclude,
    has_public_result=False,
)
