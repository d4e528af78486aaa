"""`accel-fleet status`."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Final, cast

from .._agent.home import Home
from .._errors import FleetError
from .._node import holds
from .._wording import aligned, printable
from .output import say

if TYPE_CHECKING:
    from .._agent.agent_types import AgentStatus, ShownStatus, StatusRecord

_HEADINGS = ("CARD", "TYPE", "USED MIB", "FREE MIB", "TOTAL MIB", "UTIL %", "HEALTH", "UUID", "")
_COLUMNS: Final = ("server_id", "type", "used_mem", "free_mem", "total_mem", "utilization", "health", "UUID")
_SHOWN: Final = ("node", "paused", "cards", "problems", "service")


def _remark(card: StatusRecord) -> str:
    hold = card.get("hold")
    if card["error"] or not hold:
        return card["error"] or ""
    if hold["state"] == "held" and None not in (hold["memory_mib"], hold["utilization_percent"]):
        return f"held: {hold['memory_mib']} MiB at {hold['utilization_percent']}%"
    return f"hold {hold['state']}: {hold['why']}"


def table(status: ShownStatus) -> str:
    rows = [[*(card[key] for key in _COLUMNS), _remark(card)] for card in status["cards"]]
    lines = [f"Hold {holds.described(hold)}" for card in status["cards"] if (hold := card.get("hold"))][:1]
    lines += [f"Out of service: {reason['text']}" for reason in status.get("service", {}).get("reasons", ())]
    lines += [f"Problem with {name}: {problem}" for name, problem in status["problems"].items()]
    return "\n".join([*aligned([_HEADINGS, *rows]), *map(printable, lines)])


def _shown(answer: AgentStatus) -> ShownStatus:
    """Return the part of the agent's JSON that is for users."""
    return cast("ShownStatus", {name: answer[name] for name in _SHOWN if name in answer})


def show(arguments: argparse.Namespace) -> int:
    home, absent = (
        Home(Path(arguments.state_dir)),
        "The agent does not answer. See `systemctl status accel-fleet-agent`.",
    )
    if arguments.watch is not None and not 0.1 <= arguments.watch <= 3600:
        raise FleetError(f"--watch is {arguments.watch:g}. Give seconds from 0.1 to 3600.")
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        while True:
            found = home.status()
            if found is None and arguments.watch is None:
                raise FleetError(absent)
            shown: ShownStatus = _shown(found) if found else {"cards": [], "problems": {"agent": absent}}
            clears_screen = bool(arguments.watch and sys.stdout.isatty() and not arguments.json)
            say(json.dumps(shown) if arguments.json else table(shown), clears_screen=clears_screen)
            if arguments.watch is None:
                break
            time.sleep(arguments.watch)
    return 0
