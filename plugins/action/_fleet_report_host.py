"""One host's part in the fleet_report role."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils._errors import FleetError
from ..plugin_utils._expect import expectations
from ..plugin_utils._fleet_report import records
from ..plugin_utils._gather import GatherAction
from ..plugin_utils._values import structured, switch, texts


class ActionModule(GatherAction):
    def _result(self) -> dict[str, Any]:
        if self._task.args["step"] == "conclude":
            node = json.loads(self._variables["_fleet_report_seen"]["node"])
            return {"unreachable" if node["status"] == "unreachable" else "failed": True, "msg": node["problem"]}
        host = str(self._variables["inventory_hostname"])
        try:
            node = self._read(host)
        except FleetError as error:
            node = records.unread(host, "unreadable", str(error))
        node["notes"] = texts(structured(self._optional("fleet_report_notes")) or [])
        of_site = self._optional("_fleet_report_site_notes", otherwise=[])
        node["notes"] += [note for note in of_site if not (node["problem"] and node["problem"] in note)]
        # As one text, since Ansible would walk through every value for every host.
        return {"changed": False, "is_read": node["status"] == "read", "node": json.dumps(node)}

    def _read(self, host: str) -> records.Record:
        gathers = switch(self._optional("fleet_report_gather", otherwise=True), "fleet_report_gather")
        facts = None if gathers else self._variables["ansible_facts"].get("accelerators")
        if facts is None:
            result = self._gather()
            if result.get("failed"):
                return records.unread(host, "unreachable" if result.get("lost") else "unreadable", result["msg"])
            facts = result["ansible_facts"]["accelerators"]
        pool = self._optional("node_labels_pool", "accel_fleet_pool")
        expect = expectations(self._optional("node_labels_expect"))
        try:
            return records.of_facts(host, facts, None if pool is None else str(pool), expect)
        except (AttributeError, KeyError, TypeError) as error:
            raise FleetError(
                f"ansible_facts.accelerators is not as gpu_facts gives it ({error!r}). Set fleet_report_gather."
            ) from error
