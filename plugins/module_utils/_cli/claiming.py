"""`accel-fleet run`, and what Slurm's prolog and epilog call."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
from collections.abc import Sequence
from pathlib import Path

from .._errors import FleetError, explaining_os_errors
from .._node import claims, holds
from .._node.runtime import default_state_dir
from .output import complain

_REFUSED, _CANNOT_RUN, _NOT_FOUND = 125, 126, 127  # as env and timeout have them


def run(arguments: argparse.Namespace) -> int:
    """Claim the cards and execute the command, which inherits this process's signals, streams and claim."""
    command = arguments.words[arguments.words[:1] == ["--"] :]
    files, devices = holds.Files(Path(arguments.state_dir)), arguments.devices.lower().replace(",", " ").split()
    try:
        if not command:
            raise FleetError("No command is given. Write: accel-fleet run [--devices 0,1] -- COMMAND")
        _check_permission(files, devices)
        _claim(files, devices)
    except FleetError as error:
        complain(str(error))
        return _REFUSED
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, _environment())
    except (OSError, ValueError) as error:
        complain(f"Cannot run {command[0]!r}: {getattr(error, 'strerror', error)}.")
        return _NOT_FOUND if isinstance(error, (FileNotFoundError, ValueError)) else _CANNOT_RUN


def _environment() -> dict[bytes, bytes]:
    """Return the environment that this process started with. Python adds a locale to its own."""
    with contextlib.suppress(OSError):
        pairs = (each.partition(b"=") for each in Path("/proc/self/environ").read_bytes().split(b"\0"))
        return {name: value for name, _equals, value in pairs if name}
    return dict(os.environb)


def _check_permission(files: holds.Files, devices: Sequence[str]) -> None:
    now, hold = files.current(), None
    with contextlib.suppress(FleetError):
        hold = files.stored_hold()
    if not (now and hold) or claims.may_claim(os.geteuid(), hold["settings"]):
        return
    if any(now["cards"][where]["state"] not in (None, "expired") for where in claims.covered(devices, now["cards"])):
        raise FleetError(
            f"These cards are reserved {holds.described(holds.summary(hold))}, and you are not among the hold's users. "
            "Name other cards in --devices, or ask an administrator."
        )


def _claim(files: holds.Files, devices: Sequence[str]) -> None:
    try:
        os.set_inheritable(claims.for_process(files, devices), True)
    except OSError as error:
        now = files.current()
        if now and now["hold"]:
            raise FleetError(f"Cannot write in {files.claims}: {error.strerror}. Ask an administrator.") from error
        complain(f"Cannot write in {files.claims}: {error.strerror}. A later hold will not know of this job.")
    claims.wait_until_free(files, devices)


def slurm(arguments: argparse.Namespace) -> int:
    from .._holder import slurm_hooks  # pylint: disable=import-outside-toplevel

    with explaining_os_errors("Slurm must run it as root."):
        slurm_hooks.run(arguments.hook, holds.Files(default_state_dir()), os.environ)
    return 0
