"""The controller half of node_runtime: it sends the runtime where the node lacks it."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import FleetAction
from ..plugin_utils._runtime import with_runtime


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        return with_runtime(self, "node_runtime", self._task.args)
