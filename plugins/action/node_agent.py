"""The controller half of node_agent: it sends the runtime, and knows the address by which the node is reached."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..plugin_utils._runtime import RuntimeAction
from ..plugin_utils._values import given


class ActionModule(RuntimeAction):
    def _result(self) -> dict[str, Any]:
        lists = ("devices", "include_devices", "exclude_devices")
        arguments = given(self._task.args, lists, ["environment", "xid_classes"])
        if isinstance(arguments.get("kubeconfig_content"), Mapping):
            arguments["kubeconfig_content"] = json.dumps(arguments["kubeconfig_content"], default=str)
        address = self._address()
        arguments["_reached_at"] = str(address)
        return {**self._with_runtime("node_agent", arguments), "_address": address}
