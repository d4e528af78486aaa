"""`accel-fleet agent` and `_close-status`, which the unit runs."""

from __future__ import annotations

import argparse
import contextlib
import os
from pathlib import Path

from .._agent.home import Home
from .._errors import FleetError
from .._node import state
from .output import complain


def run(arguments: argparse.Namespace) -> int:
    from .._agent.agent import Agent, load_settings  # pylint: disable=import-outside-toplevel  # the others start faster

    home = Home(Path(arguments.state_dir))
    settings = load_settings(home)
    if state.take_lock(home.lock, patience_s=2) is None:
        raise FleetError(f"An agent is running from {home.folder} already.")
    home.pid.write_text(f"{os.getpid()}\n")
    Agent(home, settings, _log).run()
    return 0


def _log(line: str) -> None:
    with contextlib.suppress(OSError):  # a full disk must not end the agent
        complain(line)


def close_status(arguments: argparse.Namespace) -> int:
    from .._agent.outputs.publisher import close_after_agent  # pylint: disable=import-outside-toplevel

    close_after_agent(Home(Path(arguments.state_dir)))
    return 0
