"""The one step of the playbook `facts`."""

from __future__ import annotations

from .._run.remote import only
from .._run.step import Step
from .._run.store import HostRecord, RunRecord
from .._run.table import Table, TaskResult


def conclude(step: Step, _run: RunRecord, _host: HostRecord) -> TaskResult:
    step.gather()
    return only(step.gathered, ("ansible_facts", "warnings"))


TABLE = Table("facts", HostRecord, RunRecord, "conclude", None, {}, {}, conclude, needs_lockstep=False)
