"""Plans one run of the node_labels role from what each host decided."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _label_run
short_description: Group the hosts of a labelling run (private)
version_added: 0.1.0
author: The accel.fleet maintainers (@accel-fleet)
description: Private to the role C(accel.fleet.node_labels). It may change in any release.
options:
  _input:
    description: Each host's registered result of C(_node_labels_host), in inventory order.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Plan the run
  ansible.builtin.set_fact:
    run: "{{ decisions | accel.fleet._label_run }}"
"""

RETURN = r"""
_value:
  description: The run's C(folder), an C(error) that forbids any write, the C(groups) and the C(apply_hosts).
  type: dict
"""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..module_utils._labels.syntax import sanitise
from ..module_utils._wording import by_cause

_WORKERS_TRIED = 3


def label_run(registered: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    hosts = [host for host in registered if "host" in host]  # the others were skipped
    error = by_cause({host["host"]: host["refusal"] for host in hosts if "refusal" in host}) or _disagreement(hosts)
    return {
        "folder": f"accel-fleet-labels-{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(4)}",
        "error": error,
        "groups": [] if error else _groups(hosts),
        "apply_hosts": [] if error or not hosts else hosts[0]["run"]["apply_hosts"],
    }


def _disagreement(hosts: Sequence[Mapping[str, Any]]) -> str:
    for host in hosts[1:]:
        for name, value in hosts[0]["run"].items():
            if host["run"][name] != value:
                return (
                    f"{hosts[0]['host']} and {host['host']} differ in node_labels_{name}, which holds for a whole run. "
                    "Label such hosts in separate runs, with --limit."
                )
    return ""


def _groups(hosts: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {}
    for host in hosts:
        name = host["group"]
        if name not in groups:
            # The number keeps apart groups whose names differ only in what a folder name cannot hold.
            folder = f"{len(groups) + 1}-{sanitise(name)}"
            groups[name] = {"name": name, "folder": folder, "workers": [], "labels": {}, "annotations": {}}
        if len(groups[name]["workers"]) < _WORKERS_TRIED:
            groups[name]["workers"].append(host["host"])
        groups[name]["labels"].update(host["ansible_facts"]["node_label"])
        groups[name]["annotations"].update(host["ansible_facts"]["node_label_annotations"])
    return list(groups.values())


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_label_run": label_run}
