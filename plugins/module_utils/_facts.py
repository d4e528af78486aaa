"""A node's facts: its hardware, and what it has stored about it. `options` are those of gpu_facts."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._hardware.discover import discover
from ._node import holds, verdicts


def without_verdicts(options: Mapping[str, Any]) -> dict[str, Any]:
    """A hold gives way, so its workers are not among the cards' processes."""
    state_dir = Path(options["state_dir"])
    _offer_binding(state_dir)
    facts = discover(
        Path(options["root"]),
        options["timeout"],
        options["include_devices"],
        options["exclude_devices"],
        options.get("xid_classes"),
        options.get("expected_nvlinks"),
    )
    holds.add_to(facts, state_dir)
    return facts


def gather(options: Mapping[str, Any]) -> dict[str, Any]:
    facts = without_verdicts(options)
    verdicts.add_to(facts, Path(options["root"]), Path(options["state_dir"]))
    return facts


def _offer_binding(state_dir: Path) -> None:
    """The runtime's copy of nvidia-ml-py, for nodes that have none of their own."""
    with contextlib.suppress(OSError, ValueError):
        newest = max(state_dir.glob("runtime/[0-9a-f]*/pynvml.py"), key=lambda path: path.stat().st_mtime)
        if str(newest.parent) not in sys.path:
            sys.path.append(str(newest.parent))
