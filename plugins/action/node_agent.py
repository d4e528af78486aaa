"""The controller half of node_agent: it sends the runtime, and knows the address by which the node is reached."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import FleetAction
from ..plugin_utils._roles.node_agent import run_module


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        return run_module(self, self._task.args, self._address())
