"""All that the command prints goes through here."""

from __future__ import annotations

import os
import sys

from .._wording import message, without_controls

_CLEAR = "\x1b[H\x1b[2J"


def say(*lines: str, clears_screen: bool = False) -> None:
    text = "".join(f"{without_controls(line)}\n" for each in lines for line in each.split("\n"))
    try:
        sys.stdout.buffer.write(((_CLEAR if clears_screen else "") + text).encode(sys.stdout.encoding, "replace"))
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again at exit, and fails
        raise


def complain(line: str) -> None:
    sys.stderr.write(f"accel-fleet: {message(line)}\n")
    sys.stderr.flush()
