"""Gathering facts for the site and the report, which keep a host's failure as data."""

from __future__ import annotations

import contextlib
from typing import Any

from ..module_utils._ansible import discovery_options, state_options
from ..module_utils._errors import FleetError
from ._action import FleetAction
from ._expect import expectations
from ._values import given


class GatherAction(FleetAction):  # pylint: disable=abstract-method
    def _node_options(self) -> dict[str, Any]:
        """Those of node_labels, so that every part sees the same cards."""
        values = {
            name: self._optional(f"node_labels_{name}", f"accel_fleet_{name}")
            for name in (*discovery_options(), *state_options())
        }
        with contextlib.suppress(FleetError):  # the stages that use it refuse it, and the others still run
            values["expected_nvlinks"] = expectations(self._optional("node_labels_expect")).get("nvlinks")
        return given(values, ("include_devices", "exclude_devices"), ["xid_classes"])

    def _gather(self) -> dict[str, Any]:
        """The result of gpu_facts, with `lost` when the host could not be reached."""
        return self._attempt(lambda: self._on_host("gpu_facts", self._node_options()))
