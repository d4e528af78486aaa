"""What a job publishes through set_stats. It stays small, since AWX passes it to every later job of a workflow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.utils.display import Display

from ..plugin_utils._action import FleetAction

Record = dict[str, Any]

# The variable in which each job's role leaves a host's result.
_RESULTS = {
    "provision": "provision_result",
    "burnin": "burnin_result",
    "label": "_node_labels_decision",
    "agent": "node_agent_result",
    "hold": "idle_holder_result",
}
_WRITE_FILES = ("site", "fleet_report", "burnin", "node_agent", "capture")
_MOST_NAMES = 100


class ActionModule(FleetAction):
    _requires_connection = False

    def _result(self) -> Record:
        hosts = {host: self._variables["hostvars"][host] for host in self._variables["ansible_play_hosts_all"]}
        role, restored = self._variable("awx_run_role"), self._variable("_awx_run_restored")
        kept = f"{self._variable('awx_run_artifact_host')}:{restored['path']}" if "path" in restored else None
        if not kept and role in _WRITE_FILES and "awx_job_id" in self._variables:
            Display().warning("This job's files end with its container. Set awx_run_artifact_host to keep them.")
        outcomes = {host: "ok" if own.get("_awx_run_succeeded") else "failed" for host, own in hosts.items()}
        data = {f"accel_fleet_job_{role}": {**_tally(outcomes), "artifacts": kept}}
        for job, variable in _RESULTS.items():
            results = {host: own.get(variable) for host, own in hosts.items()}
            results = {host: each for host, each in results.items() if each and not each.get("skipped")}
            if results:
                data[f"accel_fleet_{job}"] = {
                    **_tally({host: _outcome(each) for host, each in results.items()}),
                    **self._more(job, results),
                }
        return {"changed": False, "data": data}

    def _more(self, job: str, results: Mapping[str, Record]) -> Record:
        if job == "provision":
            return {"reboot_due": [host for host, each in results.items() if each.get("reboot_due")][:_MOST_NAMES]}
        if job == "burnin":
            summary = self._variables.get("burnin_summary", {})
            return {name: summary.get(name) for name in ("verdict", "setup_suspected")}
        return {}


def _outcome(result: Record) -> str:
    if result.get("unreachable") or "refusal" in result or "run" in result:  # the last is a decision never applied
        return "failed"
    otherwise = "failed" if result.get("failed") else "changed" if result.get("changed") else "ok"
    return str(result.get("verdict") or result.get("status") or otherwise)


def _tally(outcomes: Mapping[str, str]) -> Record:
    hosts: dict[str, list[str]] = {}
    for host, outcome in outcomes.items():
        hosts.setdefault(outcome, []).append(host)
    return {
        "counts": {outcome: len(names) for outcome, names in hosts.items()},
        "hosts": {outcome: names[:_MOST_NAMES] for outcome, names in hosts.items()},
    }
