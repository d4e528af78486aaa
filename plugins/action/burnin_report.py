"""burnin_report, which runs wholly on the controller."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypedDict, cast

from ..module_utils._burnin import settings
from ..module_utils._burnin.job_types import ThresholdOptions
from ..module_utils._burnin.options import THRESHOLDS
from ..module_utils._options import within
from ..plugin_utils._action import FleetAction
from ..plugin_utils._burnin import fleet, reports
from ..plugin_utils._values import structured, validated

_OPTIONS: dict[str, dict[str, Any]] = {
    "path": {"type": "path", "required": True},
    "thresholds": {"type": "dict", "default": {}, "options": THRESHOLDS},
    "setup_percent": {"type": "float", "default": 50},
    "setup_min_nodes": {"type": "int", "default": 8},
}


class _Options(TypedDict):
    path: str
    thresholds: ThresholdOptions
    setup_percent: float
    setup_min_nodes: int


class ActionModule(FleetAction):
    _requires_connection = False

    def _result(self) -> dict[str, Any]:
        arguments = {name: structured(each) for name, each in self._task.args.items()}
        options = cast("_Options", validated(_OPTIONS, arguments, "options"))
        folder = Path(options["path"]).absolute()
        judged = fleet.judge_folder(
            folder,
            settings.thresholds(options["thresholds"]),
            within("setup_percent", options["setup_percent"], 0, 100),
            within("setup_min_nodes", options["setup_min_nodes"], 1, 10**6),
        )
        return dict(reports.publish(folder, judged, self._task.check_mode))
