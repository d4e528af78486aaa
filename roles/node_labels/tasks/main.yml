---
- name: Discover each host's accelerators and decide its labels
  accel.fleet._step:
    name: decide

- name: Label the Nodes
  ansible.builtin.import_tasks: all_hosts.yml

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: Report each host's result
  accel.fleet._step:
    name: conclude
