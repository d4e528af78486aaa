---
- name: Merge the groups and label the Nodes
  accel.fleet.label_node:
    step: label
    stage_dir: "{{ _node_labels_apply_dir }}"
    group_count: "{{ _node_labels_staged }}"
    state: "{{ _node_labels_run.state }}"
    force: "{{ _node_labels_run.force }}"
    apply_with: "{{ lookup('accel.fleet._run', 'setting.node_labels_apply_with') }}"
    cluster: "{{ lookup('accel.fleet._run', 'setting.node_labels_cluster') }}"
  delegate_to: "{{ _node_labels_apply_host }}"
  register: _node_labels_applied
  failed_when: false
