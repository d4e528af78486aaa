"""Writes the files for Prometheus and Grafana, from the hosts' results of node_agent."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import FleetAction
from ..plugin_utils._monitoring import prometheus
from ..plugin_utils._values import local_path


class ActionModule(FleetAction):
    _requires_connection = False

    def _result(self) -> dict[str, Any]:
        hostvars, targets = self._variables["hostvars"], {}
        for host in self._variables["ansible_play_batch"]:
            result = hostvars[host].get("node_agent_result", {})
            if "metrics" in result:
                address = hostvars[host].get("node_agent_target_address") or result["_address"]
                targets[host] = result["metrics"] and prometheus.target(host, str(address), result["metrics"])
        folder = local_path(self._task.args["path"])
        return {"changed": prometheus.write(folder, targets, self._task.check_mode), "path": str(folder)}
