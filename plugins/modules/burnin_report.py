#!/usr/bin/python
# Copyright: The accel.fleet maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: burnin_report
short_description: Judge a fleet's collected burn-in, and write its reports
version_added: 0.1.0
author: The accel.fleet maintainers (@accel-fleet)
description:
  - Reads what the role C(accel.fleet.burnin) collected, compares each card with its peers in the fleet, and writes
    C(summary.json), C(cards.csv), C(junit.xml), C(report.html) and a support bundle for each failed card.
  - It runs on the controller and reaches no node, so it can judge a stored run again by other thresholds. The nodes'
    own verdicts change only when the role runs. A bad verdict does not fail it.
attributes:
  action:
    description: It runs wholly on the controller.
    support: full
  check_mode:
    description: Judges, and writes nothing.
    support: full
  diff_mode:
    description: There is nothing to compare.
    support: none
options:
  path:
    description: The job's folder, such as C(artifacts/acceptance).
    type: path
    required: true
  thresholds:
    description: Some of the C(thresholds) of M(accel.fleet.burnin_run), to replace each node's own.
    type: dict
    default: {}
  setup_percent:
    description: When more than this share of the nodes fail, the setup is suspected, and they are left unjudged.
    type: float
    default: 50
  setup_min_nodes:
    description: The fewest nodes for O(setup_percent) to apply.
    type: int
    default: 8
"""

EXAMPLES = r"""
- name: See which cards a stricter limit would fail
  accel.fleet.burnin_report:
    path: artifacts/acceptance
    thresholds:
      slow_percent: 5
  run_once: true
"""

RETURN = r"""
verdict:
  description: The worst of the nodes' verdicts.
  returned: success
  type: str
counts:
  description: How many nodes have each verdict.
  returned: success
  type: dict
  sample: {"pass": 126, "warn": 0, "error": 1, "fail": 1}
verdicts:
  description: Each host's verdict.
  returned: success
  type: dict
setup_suspected:
  description: Whether so many nodes failed that they were left unjudged.
  returned: success
  type: bool
report:
  description: The HTML page.
  returned: success
  type: str
"""
