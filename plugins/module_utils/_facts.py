"""A node's facts: its hardware, and what it has stored about it."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ._hardware import health
from ._hardware.discover import discover
from ._node import holds, slurm, status
from ._node.stored import NodeState

if TYPE_CHECKING:
    from ._option_types import NodeOptions
    from ._records import Facts


def without_verdicts(options: NodeOptions) -> Facts:
    """Read the hardware. A hold yields to any job, so its workers are not among the cards' processes."""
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


def node_state(options: NodeOptions, facts: Facts) -> NodeState:
    state_dir = Path(options["state_dir"]).absolute()
    return NodeState(Path(options["root"]), state_dir, facts["devices"], facts["nvswitches"] is not None)


def gather(options: NodeOptions, latches: bool = False) -> Facts:
    """Read the hardware and the node's status. With `latches`, store a failure that a reboot would hide."""
    facts = without_verdicts(options)
    node = node_state(options, facts)
    status.add_to(facts, node.latch() if latches else node.status())
    # Without a ledger, as after a reinstall, only Slurm knows whether we have drained the node.
    if not facts["service"]["_stamp"] and facts["devices"] and slurm.program():
        facts["service"]["_may_be_drained"] = True
    facts["health"] = health.of_node(facts)
    return facts


def _offer_binding(state_dir: Path) -> None:
    """Make the runtime's copy of nvidia-ml-py importable, for nodes that have none of their own."""
    with contextlib.suppress(OSError, ValueError):
        newest = max(state_dir.glob("runtime/[0-9a-f]*/pynvml.py"), key=lambda path: path.stat().st_mtime)
        if str(newest.parent) not in sys.path:
            sys.path.append(str(newest.parent))
