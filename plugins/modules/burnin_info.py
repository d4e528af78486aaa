#!/usr/bin/python
# Copyright: The accel.fleet maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: burnin_info
short_description: Read a node's burn-in jobs
version_added: 0.1.0
author: The accel.fleet maintainers (@accel-fleet)
description: Returns the progress or result of a job of M(accel.fleet.burnin_run). A bad verdict does not fail it.
extends_documentation_fragment:
  - accel.fleet._state
attributes:
  check_mode:
    description: Changes nothing.
    support: full
  diff_mode:
    description: There is nothing to compare.
    support: N/A
    details: It changes nothing.
options:
  job_id:
    description: The job to read. Without it, only the list of jobs is returned.
    type: str
"""

EXAMPLES = r"""
- name: Read a burn
  accel.fleet.burnin_info:
    job_id: rack12-acceptance
  register: burn
"""

RETURN = r"""
job_ids:
  description: The node's jobs.
  returned: success
  type: list
  elements: str
job:
  description: The job, or null when the node has none of that name. C(docs/burnin.md) lists every key.
  returned: success
  type: dict
  contains:
    running:
      description: Whether it is still burning.
      type: bool
    verdict:
      description: V(pass), V(warn), V(fail) or V(error). Null while it runs.
      type: str
    cards:
      description: Each card's identity, verdict, reasons and next step, once the job has ended.
      type: list
      elements: dict
    unchecked:
      description: What this burn could not check, once it has ended.
      type: list
      elements: str
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import finish, state_options
from ..module_utils._burnin.run.jobs import Job


def read(state_dir: Path, job_id: str | None) -> dict[str, object]:
    job = None if job_id is None else Job.named(state_dir, job_id).report()
    return {"changed": False, "job": job, "job_ids": [each.folder.name for each in Job.all(state_dir)]}


def main() -> None:
    module = AnsibleModule({"job_id": {"type": "str"}, **state_options()}, supports_check_mode=True)
    finish(module, lambda: read(Path(module.params["state_dir"]).absolute(), module.params["job_id"]))


if __name__ == "__main__":
    main()
