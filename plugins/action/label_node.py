"""The controller half of label_node: get_label is computed here, and the other steps go to the module."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..plugin_utils._action import FleetAction
from ..plugin_utils._cluster import module_arguments
from ..plugin_utils._get_label import get_label


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        if self._task.args.get("step") == "get_label":
            return get_label(self._task.args, partial(self.call, "gpu_facts"))
        return self.call("label_node", module_arguments(self._task.args))
