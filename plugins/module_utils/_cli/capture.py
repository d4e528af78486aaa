"""`accel-fleet capture`."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
from pathlib import Path

from .._agent.home import Home
from .._capture.archive import USUAL_MAX_MIB, dated_name, take
from .._errors import FleetError
from .._files import write_if_different
from .._node import state
from .._wording import printable
from .output import complain, say

_DISCOVERY = {"root": "/", "include_devices": (), "exclude_devices": (), "xid_classes": None, "expected_nvlinks": None}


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
    settings = {}
    with contextlib.suppress(FleetError):  # it sees the cards as the agent does, where there is one
        settings = state.load(Home(Path(arguments.state_dir)).settings) or {}
    options = {name: settings.get(name, usual) for name, usual in _DISCOVERY.items()}
    options.update(root=arguments.root or options["root"], timeout=arguments.timeout, state_dir=arguments.state_dir)
    packed = take(options, arguments.anonymize, arguments.max_mib)
    facts = packed.capture["facts"]
    if os.path.isdir(output) or arguments.output.endswith("/"):
        host = "anonymous" if arguments.anonymize else re.sub(r"[^\w.-]", "_", facts["host"]["hostname"])
        output /= dated_name(f"capture-{host}")
    _refuse_existing(output)
    write_if_different(output, packed.content, mode=0o600)
    say(f"Wrote {printable(str(output))}. {packed.description()}")
    return 0


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path) and not os.path.isdir(path):
        raise FleetError(f"{path} exists. Name a new file, or a folder, with --output.")
