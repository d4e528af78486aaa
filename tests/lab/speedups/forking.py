"""Starts the processes that have Ansible loaded, and hands commands to them."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from ..servers import Server, wait_until
from . import LOADED, loaded_ansible

_READ_AT_IMPORT = ("ANSIBLE_", "HOME", "LAB_", "LANG", "LC_", "LD_", "PYTHON", "TMPDIR", "TZ")


@contextmanager
def running(folder, environment):
    """Yields their sockets. Two take turns, so that sets still change their order from one run to the next."""
    sockets = [folder / name for name in "ab"]
    with ExitStack() as stack:
        for path in sockets:
            command = [sys.executable, loaded_ansible.__file__, path.name]
            stack.enter_context(Server(command, path.with_suffix(".log"), cwd=folder, env=environment))
        yield sockets


def can_run(program, changed_variables):
    is_usual = not any(name.startswith(_READ_AT_IMPORT) for name in changed_variables)
    return bool(LOADED) and program in loaded_ansible.PROGRAMS and is_usual


def run(command, folder, environment):
    """As `subprocess.run` with no input, and with both outputs in one text."""
    path = LOADED[0]
    LOADED.reverse()
    with socket.socket(socket.AF_UNIX) as connection:
        wait_until(lambda: connection.connect_ex(str(path)) == 0, f"Ansible to load, see {path}.log")
        reading, writing = os.pipe()
        with open(reading, encoding="utf-8") as pipe:
            socket.send_fds(connection, [b"."], [writing])
            os.close(writing)
            connection.sendall(json.dumps([command, str(folder), environment]).encode())
            connection.shutdown(socket.SHUT_WR)
            output = pipe.read()
        status = connection.recv(8)
    if not status:
        raise RuntimeError(f"{command[0]} ended without a status:\n{output}")
    return subprocess.CompletedProcess(command, int(status), output)
