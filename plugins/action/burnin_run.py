"""The controller half of burnin_run: it sends the node runtime where a job needs it and the node lacks it."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import FleetAction
from ..plugin_utils._runtime import with_runtime


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        return with_runtime(self, "burnin_run", self._task.args)
