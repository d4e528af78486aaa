"""The controller half of idle_holder: it sends the runtime where the node lacks it."""

from __future__ import annotations

from typing import Any

from ..module_utils._ansible import discovery_options
from ..module_utils._holder.settings import hold_options
from ..plugin_utils._action import FleetAction
from ..plugin_utils._runtime import with_runtime
from ..plugin_utils._values import without_empty


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        arguments = without_empty(self._task.args, {**hold_options(), **discovery_options()})
        return with_runtime(self, "idle_holder", arguments)
