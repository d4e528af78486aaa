"""Ansible loads itself and packs each module anew in every run, compiles it in every execution, and polls for results.

That is half of the integration tests' time, so they turn these on. The demo and the benchmarks do not.
"""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path

# Added to the controller's environment, to its ansible.cfg, and to the nodes' PYTHONPATH.
CONTROLLER, DEFAULTS, NODE_PATH = {}, [], []
# The folders of the processes in `forking`.
LOADED = []


@contextmanager
def turned_on(folder, loaded=()):
    """`folder` must not outlive a change to the modules."""
    here = Path(__file__).parent
    CONTROLLER.update(PYTHONPATH=str(here), ANSIBLE_VARS_PLUGINS=str(here / "vars"), LAB_PACKED_MODULES=str(folder))
    DEFAULTS.append("internal_poll_interval = 0.01")
    NODE_PATH.append(str(here))
    LOADED.extend(loaded)
    try:
        yield
    finally:
        for each in (CONTROLLER, DEFAULTS, NODE_PATH, LOADED):
            each.clear()
