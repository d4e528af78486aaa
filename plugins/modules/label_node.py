#!/usr/bin/python
# Copyright: The accel.fleet maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: label_node
short_description: Label Kubernetes Nodes by their accelerators
version_added: 0.1.0
author: The accel.fleet maintainers (@accel-fleet)
description:
  - Works in three steps, which the role C(accel.fleet.node_labels) runs for you. The calls of ascend-deployer's
    module of the same name work unchanged.
  - It never creates a Node, and removes only labels that it wrote or adopted. C(docs/labels.md) lists the labels.
extends_documentation_fragment:
  - accel.fleet._discovery
  - accel.fleet._state
  - accel.fleet._cluster
attributes:
  action:
    description: O(step=get_label) is computed on the controller.
    support: full
  action_group:
    description: Set the cluster options once, with C(group/accel.fleet.k8s) in C(module_defaults).
    support: full
    membership: [accel.fleet.k8s]
  check_mode:
    description: Reports each Node's changes, and writes neither to the cluster nor to O(stage_dir).
    support: full
  diff_mode:
    description: Shows each Node's labels before and after.
    support: full
options:
  step:
    description: The step to run.
    type: str
    required: true
    choices:
      get_label: Decide one host's labels, and set the facts C(node_label) and C(node_label_annotations).
      save_label: Write O(nodes_label) to C(label_node.json) in O(stage_dir).
      label: Merge C(groups/*/label_node.json) of O(stage_dir) into C(label_nodes.yaml), and label the Nodes.
  stage_dir:
    description: The folder of the stage files, on the host that the task runs on.
    type: path
    default: ~/.ascend_deployer/dl_yaml/label
  node_name:
    description: The name to stage the host under. Required by O(step=get_label).
    type: str
  match:
    description:
      - Hints for finding the host's Node when O(node_name) may not be its name.
        They travel in C(node_label_annotations).
      - When this is given, the host's own hostname is tried before O(node_name).
    type: dict
    suboptions:
      name:
        description: The Node's name. Nothing else is then tried.
        type: str
      addresses:
        description: More names and IP addresses of the host, which are tried last.
        type: list
        elements: str
        default: []
  facts:
    description: The record C(ansible_facts.accelerators). Without it, the facts are gathered.
    type: dict
  profiles:
    description: Label sets to add.
    type: list
    elements: str
    default: []
    choices:
      fleet: The C(accel.fleet/) labels. Always on.
      ascend: MindCluster's labels. Also on with Ascend chips, and when O(master_node) or O(worker_node) is given.
      gfd: The labels of gpu-feature-discovery. Only for clusters that do not run it.
      hami: The labels that HAMi's device plugins select on.
  pool:
    description: The value of C(accel.fleet/pool).
    type: raw
  labels:
    description: Fixed labels. They win over profiles and rules. Quote values such as V(on), V(true) and V(1.10).
    type: dict
    default: {}
  rules:
    description: Labels that depend on the facts. For one key, the last rule that holds wins.
    type: list
    elements: dict
    default: []
    suboptions:
      label:
        description: The label's key.
        type: str
        required: true
      when:
        description: A JMESPath expression over the facts. The label is set only where it is true.
        type: str
      value:
        description: The label's value. It is V(true) when neither this nor O(rules[].value_from) is given.
        type: raw
      value_from:
        description: A JMESPath expression whose result, made into a valid value, is the label's. Null sets no label.
        type: str
  expect:
    description: What the host should have. One that falls short is not C(health=ok).
    type: dict
    suboptions:
      count:
        description: The least number of cards, of O(expect.product) if that is given.
        type: int
      product:
        description: Whole words of the product's name, such as V(H100). Without O(expect.count), all cards must fit.
        type: str
      driver:
        description: The driver's version or its first parts, such as V(580), or a least version, such as V(>=550.90).
        type: raw
      firmware:
        description: Each card's firmware version, written like O(expect.driver). Its parts are read as hexadecimal.
        type: raw
      nvlinks:
        description: How many NVLinks each card must have up. It replaces the number that the card's model has.
        type: int
      rdma_ports:
        description: The least number of active InfiniBand and RoCE ports.
        type: int
  gfd_mig_strategy:
    description: The MIG strategy of the V(gfd) profile. Set it as the device plugin has it.
    type: str
    choices: [none, single, mixed]
    default: none
  master_node:
    description: Whether the host is a MindCluster master.
    type: bool
  worker_node:
    description: Whether the host is a MindCluster worker. A host that is not a master is one in any case.
    type: bool
  noded_label:
    description: V(on) sets C(nodeDEnable=on) on a MindCluster worker.
    type: raw
  ansible_run_tags:
    description: The run's tags. V(noded) or V(dl) among them acts as O(noded_label=on).
    type: list
    elements: str
  ascend_names:
    description: Whose values the Ascend 950 gets for C(accelerator) and C(accelerator-type).
    type: str
    choices: [deployer, mindcluster26]
    default: deployer
  ascend_boards:
    description:
      - Rows to try before the built-in board table. The first row whose conditions all hold decides.
      - A condition is one value or a list. Write board ids as V(0x30), and PCI ids in quotes.
    type: list
    elements: dict
    default: []
    suboptions:
      board_id:
        description: The chip's Board ID, as C(npu-smi info -t board -i CARD -c CHIP) prints it.
        type: raw
      mainboard_id:
        description: The Main Board ID.
        type: raw
      device_id:
        description: The PCI device id.
        type: raw
      subsystem_device_id:
        description: The PCI subsystem device id.
        type: raw
      chips:
        description: The number of chips in the server.
        type: raw
      accelerator_type:
        description: The value of C(accelerator-type).
        type: str
        required: true
      server_usage:
        description: The value of C(server-usage).
        type: str
  nodes_label:
    description: The hosts' C(node_label) facts, merged. Required by O(step=save_label).
    type: dict
  nodes_annotations:
    description:
      - The hosts' C(node_label_annotations) facts, merged.
      - Without them, a host whose health is V(failed) or V(unknown) is taken to have a failed probe.
    type: dict
  group_count:
    description: The number of groups that O(step=label) needs. With fewer, it changes nothing and says so.
    type: int
    default: 1
  state:
    description: V(absent) makes O(step=label) remove our labels from the staged Nodes.
    type: str
    choices: [present, absent]
    default: present
  force:
    description: Take over keys that hold someone else's value, which are otherwise reported as conflicts and skipped.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Decide each host's labels
  accel.fleet.label_node:
    step: get_label
    node_name: "{{ inventory_hostname }}"
    expect: {count: 8, product: H100}
    rules:
      - label: example.com/infiniband
        when: rdma_ports[?type == 'infiniband']

- name: Stage them as one group
  accel.fleet.label_node:
    step: save_label
    stage_dir: ~/labels/groups/all
    nodes_label: "{{ all_facts | map(attribute='node_label') | combine }}"
    nodes_annotations: "{{ all_facts | map(attribute='node_label_annotations') | combine }}"
  vars:
    all_facts: "{{ ansible_play_hosts | map('extract', hostvars, 'ansible_facts') }}"
  run_once: true
  delegate_to: localhost

- name: Label the Nodes
  accel.fleet.label_node:
    step: label
    stage_dir: ~/labels
  run_once: true
  delegate_to: localhost
"""

RETURN = r"""
ansible_facts:
  description:
    - C(node_label) maps O(node_name) to its labels, and C(node_label_annotations) to its probe status and hints.
    - C(accelerators) is there too when the step gathered it.
  returned: by get_label
  type: dict
path:
  description: The stage file, or the merged manifest.
  returned: by save_label, and by label when it applied labels
  type: str
applied:
  description: False when too few groups were staged.
  returned: by label
  type: bool
applied_with:
  description: The route that was taken, V(api) or V(kubectl).
  returned: by label, when it reached the cluster
  type: str
nodes:
  description: Each host's result, under its staged name. The task fails when one did, after labelling the others.
  returned: by label, unless the stage files or the cluster could not be read
  type: dict
  sample:
    gpu1:
      node: gpu1.example.com
      changed: true
      failed: false
      msg: "Node gpu1.example.com: 1 updated, conflicts on gpu."
      added: {}
      updated: {accel.fleet/driver-version: 580.105.08}
      removed: []
      adopted: []
      conflicts: {gpu: {found: "off", wanted: "on"}}
"""

from ansible.module_utils.basic import AnsibleModule, env_fallback

from ..module_utils._ansible import discovery_options, finish, state_options
from ..module_utils._cluster.options import cluster_options
from ..module_utils._labels import steps
from ..module_utils._labels.options import REQUIRED_IF, label_options


def main() -> None:
    module = AnsibleModule(
        argument_spec={**label_options(), **discovery_options(), **state_options(), **cluster_options(env_fallback)},
        required_if=REQUIRED_IF,
        supports_check_mode=True,
    )
    if module.params["step"] == "save_label":
        finish(module, lambda: steps.save_label(module.params, module.check_mode))
    if module.params["step"] == "label":
        finish(module, lambda: steps.label(module.params, module.check_mode, module._diff))
    module.fail_json(msg="get_label is computed by this module's action plugin. Call it as accel.fleet.label_node.")


if __name__ == "__main__":
    main()
