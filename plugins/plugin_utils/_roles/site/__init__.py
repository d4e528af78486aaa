"""The steps of the playbook site."""

from __future__ import annotations

from ..._run.table import Table
from . import steps

TABLE = Table(
    "site",
    steps.Host,
    steps.Run,
    "start",
    "check",
    steps.HOST_STEPS,
    steps.FLEET_STEPS,
    steps.conclude,
    has_public_result=False,
)
