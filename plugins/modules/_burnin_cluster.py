#!/usr/bin/python
# Copyright: The accel.fleet maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _burnin_cluster
short_description: The burnin role's labels and taints (private)
version_added: 0.1.0
author: The accel.fleet maintainers (@accel-fleet)
description: Private to the role C(accel.fleet.burnin). It may change in any release.
extends_documentation_fragment:
  - accel.fleet._cluster
options:
  step:
    description: What to do. The action plugin turns it into the other options.
    type: str
    choices: [look, hold, give_back, release]
  hosts:
    description: Each host's names, and what its Node is to show.
    type: dict
    default: {}
  optional:
    description: Do nothing when no credentials are found.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Find the Nodes
  accel.fleet._burnin_cluster:
    step: look
"""

from ansible.module_utils.basic import AnsibleModule, env_fallback

from ..module_utils._ansible import finish
from ..module_utils._burnin.cluster import mark
from ..module_utils._cluster.options import cluster_options


def main() -> None:
    options = {
        "step": {"type": "str", "choices": ["look", "hold", "give_back", "release"]},
        "hosts": {"type": "dict", "default": {}},
        "optional": {"type": "bool", "default": False},
    }
    module = AnsibleModule({**options, **cluster_options(env_fallback)}, supports_check_mode=True)
    finish(module, lambda: mark(module.params, module.check_mode))


if __name__ == "__main__":
    main()
