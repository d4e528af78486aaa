"""Hosts that only answer. Provisioning must not run on this machine, and its controller's side needs no real node."""

from __future__ import annotations

import json

_LISTS = ("files", "reboot", "pending", "workloads", "faults", "left", "reasons")
_FLAGS = ("was_out", "restarts_runtime", "has_kubelet", "is_unfinished", "is_drained")
NEEDS_A_DRIVER = {
    **{name: [] for name in _LISTS},
    **dict.fromkeys(_FLAGS, False),
    **dict.fromkeys(("changed", "has_work", "disrupts"), True),
    "plan": {"nvidia": {"summary": "install"}},
    "hostname": "node",
    "foreign_drain": None,
}


def add_answering_host(fleet, name, first=""):
    """In place of its Python, the host has a script that runs `first` and gives that answer to every module."""
    python = fleet.folder / f"python-{name}"
    python.write_text(f"#!/bin/sh\ncat > /dev/null\n{first}\necho '{json.dumps(NEEDS_A_DRIVER)}'\n")
    python.chmod(0o755)
    fleet.hosts[name] = {"ansible_connection": "local", "ansible_python_interpreter": str(python)}
