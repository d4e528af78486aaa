"""`accel-fleet capture`."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from .._agent.home import Home
from .._capture.archive import USUAL_MAX_MIB, dated_name, take
from .._errors import FleetError
from .._files import write_if_different
from .._wording import printable
from .output import complain, say

if TYPE_CHECKING:
    from .._option_types import NodeOptions


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", default=".", metavar="PATH", help="a new file, or a folder; by default this one")
    parser.add_argument("--anonymize", action="store_true", help="replace serials, UUIDs, names and network addresses")
    parser.add_argument("--max-mib", type=int, default=USUAL_MAX_MIB, help="its largest size, when unpacked")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="how long to wait for a driver")
    parser.add_argument("--root", help="where the host's /sys, /proc and /dev are read")
    parser.set_defaults(command=run)


def run(arguments: argparse.Namespace) -> int:
    output = Path(arguments.output)
    if arguments.output == "-":
        raise FleetError("A capture cannot go to the standard output. Name a new file, or a folder, with --output.")
    _refuse_existing(output)
    if os.geteuid():
        complain("Without root, serials, the kernel log and stored state may be missing from the capture.")
    packed = take(_node_options(arguments), arguments.anonymize, arguments.max_mib)
    facts = packed.capture["facts"]
    if os.path.isdir(output) or arguments.output.endswith("/"):
        host = "anonymous" if arguments.anonymize else re.sub(r"[^\w.-]", "_", facts["host"]["hostname"])
        output /= dated_name(f"capture-{host}")
    _refuse_existing(output)
    write_if_different(output, packed.content, mode=0o600)
    say(f"Wrote {printable(str(output))}. {packed.description()}")
    return 0


def _node_options(arguments: argparse.Namespace) -> NodeOptions:
    """Return the options with which the agent reads the cards, or the defaults where there is no agent."""
    settings = None
    with contextlib.suppress(FleetError):
        settings = Home(Path(arguments.state_dir)).stored_settings()
    return {
        "root": arguments.root or (settings.get("root", "/") if settings else "/"),
        "include_devices": settings.get("include_devices", []) if settings else [],
        "exclude_devices": settings.get("exclude_devices", []) if settings else [],
        "xid_classes": settings.get("xid_classes") if settings else None,
        "expected_nvlinks": settings.get("expected_nvlinks") if settings else None,
        "timeout": arguments.timeout,
        "state_dir": arguments.state_dir,
    }


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path) and not os.path.isdir(path):
        raise FleetError(f"{path} exists. Name a new file, or a folder, with --output.")
