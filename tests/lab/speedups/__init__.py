"""Ansible packs each module anew in every run, compiles it anew in every execution, and polls for results.

That is a third of the integration tests' time, so they turn these on. The demo and the benchmarks do not.
"""

from __future__ import annotations

from pathlib import Path

# Added to the controller's environment, to its ansible.cfg, and to the nodes' PYTHONPATH.
CONTROLLER, DEFAULTS, NODE_PATH = {}, [], []


def turn_on(folder):
    """`folder` must not outlive a change to the modules."""
    here = Path(__file__).parent
    CONTROLLER.update(PYTHONPATH=str(here), ANSIBLE_VARS_PLUGINS=str(here / "vars"), LAB_PACKED_MODULES=str(folder))
    DEFAULTS.append("internal_poll_interval = 0.01")
    NODE_PATH.append(str(here))
