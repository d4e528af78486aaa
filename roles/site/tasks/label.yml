---
- name: End this play if no host takes part
  ansible.builtin.meta: end_play
  when: "'label' not in lookup('accel.fleet._run', 'run.stages')"

- name: Label the Nodes
  ansible.builtin.import_role: {name: accel.fleet.node_labels, tasks_from: all_hosts}
