---
- name: Start, change or stop the hold
  accel.fleet._step:
    name: hold

- name: Set or lift the taints
  accel.fleet._step:
    name: taint
  run_once: true # noqa: run-once[task]

- name: Tell the cluster
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: Show the cards
  accel.fleet._step:
    name: conclude
  register: idle_holder_result
