"""One host's part in the node_labels role: get_label with the role's variables.

The variables are read here because Ansible compiles each templated task argument anew for every host. For this many,
that costs a quarter of a remote execution.
"""

from __future__ import annotations

import hashlib
import json
from functools import partial
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._errors import FleetError
from ..plugin_utils._action import FleetAction
from ..plugin_utils._get_label import get_label
from ..plugin_utils._values import names, structured

# These variables feed the options of the same name.
_SAME_NAME = (
    "root state_dir timeout include_devices exclude_devices xid_classes profiles pool labels rules expect "
    "gfd_mig_strategy ascend_names ascend_boards"
).split()


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        host = self._variables["inventory_hostname"]
        if self._task.args.get("step") == "report":
            return {**self._outcome(host), "_ansible_verbose_always": True}
        try:
            result = get_label(self._arguments(), partial(self._on_host, "gpu_facts"), worker_if_ascend=True)
            return {**result, "host": host, "group": str(self._setting("group")), "run": self._run_settings()}
        except FleetError as error:  # the role reports it once, for all hosts
            return {"changed": False, "host": host, "refusal": str(error)}

    def _outcome(self, host: str) -> dict[str, Any]:
        """Not by a template, which would go through all hosts' results for every host."""
        if "skipped" in self._variables["_node_labels_included"]:
            return {"changed": False, "failed": True, "msg": self._variable("_node_labels_skipped")}
        return {name: self._variables["_node_labels_results"][host][name] for name in ("changed", "failed", "msg")}

    def _setting(self, name: str) -> Any:
        return self._variable(f"node_labels_{name}")

    def _run_settings(self) -> dict[str, Any]:
        """What must be the same for all hosts. The cluster's settings hold secrets, so only their hash is kept."""
        cluster = json.dumps(structured(self._setting("cluster")) or {}, sort_keys=True, default=str)
        return {
            "state": self._setting("state"),
            "force": boolean(self._setting("force")),
            "cluster": hashlib.sha256(cluster.encode()).hexdigest(),
            "apply_with": self._setting("apply_with"),
            "apply_hosts": list(names(self._setting("apply_hosts")) or ()),
        }

    def _arguments(self) -> dict[str, Any]:
        host = self._variables["inventory_hostname"]
        return {
            "step": "get_label",
            "node_name": host,
            "match": {"name": self._setting("node_name") or None, "addresses": [self._address()]},
            "facts": None if boolean(self._setting("gather")) else self._variables["ansible_facts"].get("accelerators"),
            "master_node": boolean(self._setting("mindcluster_master")) or None,
            "noded_label": boolean(self._setting("noded")),
            **{name: self._setting(name) for name in _SAME_NAME},
        }
