"""Starts the processes that have Ansible and the modules' Pythons loaded, and hands Ansible's commands to them."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ansible

from .. import tools
from ..servers import Server, wait_until
from . import LOADED, handover

_HERE = Path(__file__).parent
_READ_AT_IMPORT = ("ANSIBLE_", "HOME", "LAB_", "LANG", "LC_", "LD_", "PYTHON", "TMPDIR", "TZ")


@contextmanager
def running(folder, environment):
    """For fleets like the one in `folder`. It yields the folder too, which has their sockets and logs."""
    modules = (_HERE / "loaded_python.py", *ansible.__path__)
    commands = {
        "ansible": [sys.executable, _HERE / "loaded_ansible.py"],
        "controller": [sys.executable, *modules, "kubernetes.client", "kubernetes.config"],
        "node": [tools.node_python(), "-s", *modules],
    }
    with ExitStack() as stack:
        for name, command in commands.items():
            server = stack.enter_context(Server(command, folder / f"{name}.log", cwd=folder, env=environment))
            stack.callback(os.killpg, server.pid, signal.SIGKILL)  # what an interrupted test has left running
        yield folder


def can_run(program, changed_variables):
    is_usual = not any(name.startswith(_READ_AT_IMPORT) for name in changed_variables)
    return bool(LOADED) and program in ("ansible", "ansible-playbook") and is_usual


def run(command, folder, environment):
    """As `subprocess.run` with no input, and with both outputs in one text."""
    LOADED.reverse()  # they take turns, so that sets still change their order from one run to the next
    loaded = LOADED[0]
    wait_until((loaded / "ansible").exists, "Ansible's process")
    with open(os.devnull, "rb") as nothing, tempfile.TemporaryFile("a+", encoding="utf-8") as output:
        streams = (nothing.fileno(), output.fileno(), output.fileno())
        environment = {**environment, "LAB_LOADED": str(loaded)}
        try:
            status = handover.give(str(loaded / "ansible"), streams, str(folder), environment, command)
        except (ConnectionError, ValueError) as error:
            raise RuntimeError(f"Ansible could not be loaded:\n{(loaded / 'ansible.log').read_text()}") from error
        output.seek(0)
        return subprocess.CompletedProcess(command, status, output.read())
