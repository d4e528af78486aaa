"""The fleet_report role's step for all hosts at once, which runs wholly on the controller."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import FleetError
from ..plugin_utils._action import FleetAction
from ..plugin_utils._fleet_report import brief, files, records
from ..plugin_utils._values import local_path, names, texts

_LEFT_THE_PLAY = "It failed or became unreachable earlier in the play. See the output there."


class ActionModule(FleetAction):
    _requires_connection = False

    def _result(self) -> dict[str, Any]:
        folder = self._path("fleet_report_dir") or Path.cwd() / "artifacts/report"
        forget = texts(names(self._variable("fleet_report_forget")) or [])
        report = files.updated(folder, self._path("fleet_report_previous"), list(self._seen()), forget)
        changed = files.write(folder, report, self._task.check_mode)
        message = f"{brief.headline(report)} The report {'would be' if self._task.check_mode else 'is'} "
        message += str(folder / files.PAGE)
        Display().display(f"{brief.terminal(report)}\n\n{message}")
        return {"changed": changed, "msg": message, "path": str(folder), "summary": brief.stats(report)}

    def _path(self, variable: str) -> Path | None:
        value = self._variable(variable)
        if value in (None, ""):
            return None
        if isinstance(value, (bool, list, dict)):
            raise FleetError(f"{variable} is {value!r}. Give one path on the controller.")
        return local_path(value)

    def _seen(self) -> Iterator[records.Record]:
        remaining = set(self._variables["ansible_play_hosts"])
        for host in self._variables["ansible_play_hosts_all"]:
            text = self._variables["hostvars"][host].get("_fleet_report_seen", {}).get("node")
            node = text and json.loads(text)
            if node and (host in remaining or node["status"] != "read"):
                yield node
            elif host not in remaining:
                yield records.unread(str(host), "unreadable", _LEFT_THE_PLAY)
