"""The steps of the role node_agent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._agent.install.settings import agent_options
from ...module_utils._ansible import Spec, state_options
from ...module_utils._errors import FleetError
from .._agent_kubeconfig import converted
from .._monitoring import prometheus
from .._run import cluster
from .._run.remote import Remote
from .._run.step import Step
from .._run.store import RunRecord
from .._run.table import Table, TaskResult
from .._runtime import with_runtime
from .._values import without_empty
from . import idle_holder

_SPEC: Spec = {"state": {}, **agent_options(), **state_options()}


@dataclass
class Host(idle_holder.Host):
    target: prometheus.Target | None = None


def run_module(remote: Remote, task_arguments: Mapping[str, Any], address: str) -> dict[str, Any]:
    arguments = without_empty(task_arguments, _SPEC)
    content = arguments.pop("kubeconfig_content", None)
    if content and arguments.get("state", "present") == "present":
        arguments["kubeconfig_content"] = converted(content)
    return with_runtime(remote, "node_agent", {**arguments, "_reached_at": address})


def deploy(step: Step, _run: RunRecord, host: Host) -> TaskResult:
    arguments = step.settings.options("node_agent_", _SPEC)
    result = run_module(step.remote, arguments, step.address)
    shown = host.keep(result)
    if result["metrics"]:
        address = step.settings.text("node_agent_target_address") or step.address
        host.target = prometheus.target(step.host, address, result["metrics"])
    if result.get("_was_tainted"):  # removing the agent ends its hold
        host.cluster = cluster.describe(step.settings, "idle_holder_", is_needed=True)
        host.names, host.request = step.names(result["_hostname"]), {"held_for": ""}
        if host.cluster["mode"] != "false":
            host.leftover = f"{arguments['state_dir']}/holder{'' if arguments['state'] == 'purged' else '/tainted'}"
    return shown


def publish(step: Step, run: RunRecord, hosts: Mapping[str, Host]) -> TaskResult:
    """Write the files for Prometheus and Grafana, unless their folder is set to nothing."""
    cluster.dispatch(step, run, hosts)
    targets = {name: host.target for name, host in hosts.items() if not host.problem}
    if not targets or step.settings.is_emptied("node_agent_monitoring_dir"):
        return {}
    try:
        files = prometheus.write(step.settings.folder("node_agent_monitoring_dir"), targets, step.check_mode)
    except FleetError as error:
        raise FleetError(f"The agent is in place, but the files for Prometheus were not written. {error}") from error
    for warning in files.warnings:
        step.warn(warning)
    return {"changed": files.changed}


_FLEET_STEPS = {"publish": publish, "summarize": idle_holder.summarize}
TABLE = Table(
    "node_agent",
    Host,
    RunRecord,
    "deploy",
    "publish",
    {"deploy": deploy},
    _FLEET_STEPS,
    idle_holder.conclude,
    needs_lockstep=False,
)
