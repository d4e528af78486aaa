"""Reading and updating this node in Slurm. availability.py decides what to write."""

from __future__ import annotations

import re
import shutil
import subprocess
from typing import NamedTuple

from .._errors import FleetError

_TIMEOUT_S = 60


def program() -> str | None:
    """Slurm is often built by hand, into a folder that sudo's PATH lacks."""
    return shutil.which("scontrol") or shutil.which("scontrol", path="/usr/local/bin:/opt/slurm/bin")


class State(NamedTuple):
    flags: frozenset[str]
    reason: str

    @property
    def has_jobs(self) -> bool:
        return bool(self.flags & {"ALLOCATED", "MIXED", "COMPLETING"})


class SlurmNode:
    def __init__(self, name: str) -> None:
        # scontrol would expand a range or a list, and takes ALL for every node.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name) or name.upper() == "ALL":
            raise FleetError(f"{name!r} is not the name of one Slurm node. Give its NodeName.")
        self._name = name

    def state(self) -> State | None:
        """Return None for a node that Slurm does not know, as before it has joined."""
        done = _scontrol("show", "node", self._name)
        if done.returncode and f"Node {self._name} not found" in done.stdout:
            return None
        flags = re.search(r"^\s*State=(\S+)", done.stdout, re.M)
        if done.returncode or not flags:
            raise _failure(done)
        reason = re.search(r"^\s*Reason=(.*?)(?: \[\S+@\S+\])?$", done.stdout, re.M)
        return State(frozenset(re.findall(r"[A-Z_]+", flags[1])), reason[1] if reason else "")

    def update(self, *settings: str) -> None:
        done = _scontrol("update", f"NodeName={self._name}", *settings)
        if done.returncode:
            raise _failure(done)


def this_node(mode: bool | str, name: str | None, hostname: str) -> SlurmNode | None:
    """Return the node, unless Slurm is not to be used. `mode` is a switch, or auto for wherever scontrol is."""
    is_wanted = program() if mode == "auto" else mode in (True, "true")
    return SlurmNode(name or hostname.partition(".")[0]) if is_wanted else None


def _scontrol(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [program() or "scontrol", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FleetError(f"scontrol did not answer ({error}). Check that it is on PATH and reaches Slurm.") from error


def _failure(done: subprocess.CompletedProcess[str]) -> FleetError:
    said = " ".join(done.stdout.split())[:300]
    return FleetError(f"scontrol {done.args[1]} failed: {said}. Check that it reaches Slurm, as root or an operator.")
