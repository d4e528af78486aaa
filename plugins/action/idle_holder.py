"""The controller half of idle_holder: it sends the runtime, and prepares the role's taint."""

from __future__ import annotations

from typing import Any

from ..module_utils._errors import FleetError
from ..module_utils._labels.syntax import is_value
from ..plugin_utils._runtime import RuntimeAction
from ..plugin_utils._values import given, switch

_LISTS = ("devices", "include_devices", "exclude_devices", "ignore_processes", "users")


class ActionModule(RuntimeAction):
    def _result(self) -> dict[str, Any]:
        arguments = given(self._task.args, _LISTS, ["environment", "xid_classes"])
        taint = arguments["_taint"] = switch(arguments.get("_taint", False), "idle_holder_taint")
        node_name, owner = arguments.get("_node_name"), str(arguments.get("owner", "")).strip()
        if taint and arguments.get("state") != "stopped" and not is_value(owner):
            raise FleetError(
                f"owner is {owner!r}, which cannot be a taint's value. Use letters, digits, '-', '_' and '.'."
            )
        result = self._with_runtime("idle_holder", arguments)
        if result.get("_node"):
            result["_node"] = {
                "node_name": node_name,
                "names": self._node_names(result["_node"]["hostname"]),
                "owner": result["hold"]["owner"] if taint and result["hold"] else None,
            }
        return result
