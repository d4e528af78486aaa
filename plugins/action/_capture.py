"""The controller half of _capture: it stores a node's capture under artifacts."""

from __future__ import annotations

import base64
import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

from ..module_utils._capture.archive import USUAL_MAX_MIB, dated_name
from ..module_utils._capture.records import KnownCard
from ..module_utils._errors import FleetError
from ..module_utils._files import write_if_different
from ..plugin_utils._burnin.artifacts import file_name
from ..plugin_utils._fleet_report import stored
from ..plugin_utils._gather import GatherAction
from ..plugin_utils._values import local_path, switch, validated


class ActionModule(GatherAction):
    def _result(self) -> dict[str, Any]:
        host = str(self._variables["inventory_hostname"])
        anonymize = switch(self._optional("capture_anonymize", otherwise=False), "capture_anonymize")
        folder = local_path(self._optional("capture_dir", otherwise="artifacts/captures"))
        if folder.is_file():
            raise FleetError(f"capture_dir is {folder}, which is a file. Name a folder.")
        limit = {"capture_max_mib": self._optional("capture_max_mib", otherwise=USUAL_MAX_MIB)}
        max_mib = validated({"capture_max_mib": {"type": "int"}}, limit, "settings")["capture_max_mib"]
        options = {"anonymize": anonymize, "max_mib": max_mib, "known_cards": list(self._reported_cards(host))}
        result = self._on_host("_capture", {**self._node_options(), **options})
        if "content" not in result:
            return result
        content = base64.b64decode(result.pop("content"))
        # A bug report shows the file's name too.
        stem = f"anonymous-{hashlib.sha256(content).hexdigest()[:8]}" if anonymize else file_name(host)
        path = folder / dated_name(stem)
        write_if_different(path, content, self._task.check_mode, mode=0o600)
        message = f"{'Would write' if self._task.check_mode else 'Wrote'} {path}. {result['msg']}"
        return {**result, "changed": True, "path": str(path), "msg": message}

    def _reported_cards(self, host: str) -> Iterator[KnownCard]:
        """Yield the host's cards from the last fleet report, which knows a lost card that was never burned in."""
        path = local_path(self._optional("fleet_report_dir", otherwise="artifacts/report")) / "fleet.json"
        with contextlib.suppress(FleetError):  # the report itself says when its file is damaged
            for node in (stored.load(path) or {"nodes": []})["nodes"]:
                for card in (*node["cards"], *node["gone"]) if node["name"] == host else ():
                    yield KnownCard(
                        place=card["place"], serial=card["serial"], uuid=card["uuid"], source="the fleet report"
                    )
