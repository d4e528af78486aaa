"""Running the node's own programs."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from typing import NamedTuple

from .._errors import FleetError
from .records import Unit

_LONGEST_S = 2 * 3600


class Done(NamedTuple):
    code: int
    output: str
    errors: str

    def last_words(self) -> str:
        return " ".join(f"{self.output[-500:]} {self.errors[-700:]}".split())


def _path() -> str:
    """Return PATH with the folders that sudo's often lacks."""
    return os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/sbin"])


def find(name: str) -> str | None:
    return shutil.which(name, path=_path())


def attempt(*command: str, seconds: float = _LONGEST_S) -> Done:
    """Run a command in its own session and with its own files, so that a lost connection does not interrupt it."""
    # needrestart would restart whatever uses a library that was upgraded, container runtimes and jobs included.
    quiet = {"LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "PATH": _path()}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        try:
            code = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                cwd="/",
                env={**os.environ, **quiet},
                timeout=seconds,
                start_new_session=True,
                check=False,
            ).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            return Done(127, "", str(error))
        output.seek(0)
        errors.seek(0)
        return Done(code, output.read(), errors.read())


def run(*command: str, codes: Collection[int] = (0,), seconds: float = _LONGEST_S) -> str:
    done = attempt(*command, seconds=seconds)
    if done.code not in codes:
        name = " ".join([os.path.basename(command[0]), *command[1:2]])
        raise FleetError(f"`{name}` failed with {done.code}: {done.last_words()} Mend that, and run again.")
    return done.output


def unit(name: str) -> Unit:
    shown = attempt("systemctl", "show", "--property=LoadState,ActiveState", f"{name}.service", seconds=60)
    states = dict(line.partition("=")[::2] for line in shown.output.splitlines())
    exists = states.get("LoadState") == "loaded"
    return {
        "exists": exists,
        "active": states.get("ActiveState") == "active",
        # `show` would tell how it was at the last reload.
        "enabled": not exists or attempt("systemctl", "is-enabled", name, seconds=60).output.strip() != "disabled",
    }
