"""Documentation of `_ansible.discovery_options`."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  root:
    description: Where the host's C(/sys), C(/proc), C(/dev) and driver folders are read. Change it inside a container.
    type: path
    default: /
  timeout:
    description: Seconds for all probes together. What has not answered by then is reported as a problem.
    type: float
    default: 60
  include_devices:
    description: PCI functions to count as accelerators, by address (V(0000:c1:00.0)) or ids (V(1002:1586)).
    type: list
    elements: str
    default: []
  exclude_devices:
    description: PCI functions to ignore, such as a display card, by address or ids.
    type: list
    elements: str
    default: []
  xid_classes:
    description:
      - "Classes of your own for NVIDIA's Xids, such as C({119: note, 163: ignore})."
      - The classes are V(ignore), V(note), V(reset_when_idle), V(quarantine), V(reset), V(reboot) and V(person).
    type: dict
    default: {}
  expected_nvlinks:
    description: How many NVLinks each card must have up. By default the number that its model has on such a board.
    type: int
"""
