"""Bringing a node's stored status and its drain in Slurm up to date, from any role."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from ...module_utils._burnin.run.status_changes import StatusAnswer, StatusRequest
from ...module_utils._cluster.marks import Failure
from ...module_utils._errors import FleetError
from ...module_utils._node.status import failure_text
from ...module_utils._records import Facts
from .remote import succeeded
from .step import Step


def change(
    step: Step, node_options: Mapping[str, Any], request: StatusRequest, check_mode: bool = False
) -> StatusAnswer:
    slurm = {"slurm": step.settings.mode("burnin_slurm"), "slurm_node": step.settings.text("burnin_slurm_node")}
    result = step.remote.call("_node_status", {**node_options, **slurm, "request": request}, check_mode)
    return cast("StatusAnswer", succeeded(result))


def follow(step: Step, facts: Facts) -> bool:
    """Make Slurm show a failure that the facts have found, or lift a drain that has no reason left."""
    service = facts["service"]
    is_due = failure_text(service["reasons"]) or (service["_has_drained"] and service["in_service"])
    if not is_due or step.settings.mode("burnin_slurm") == "false" or step.gathered.get("has_followed"):
        return False
    step.gathered["has_followed"] = True
    return _apply(step, {})


def remember(step: Step, forgotten: Failure) -> bool:
    """Tell the node of a failure that only its Kubernetes Node still shows."""
    return _apply(step, {"forgotten": forgotten})


def _apply(step: Step, request: StatusRequest) -> bool:
    answer = change(step, step.settings.node_options(), request)
    if "slurm_problem" in answer:
        raise FleetError(
            f"Slurm does not show its status. {answer['slurm_problem']} Without Slurm, set accel_fleet_slurm to false."
        )
    if "foreign_drain" in answer:
        step.warn(
            f"{step.host} is drained in Slurm by someone else ({answer['foreign_drain']}). Do not resume it: "
            f"{failure_text(answer['service']['reasons']) or 'that drain is not ours to lift.'}"
        )
    return answer["changed"]
