---
- name: Make each node's plan
  accel.fleet._step:
    name: plan

- name: Look for pods
  accel.fleet._step:
    name: preflight
  run_once: true # noqa: run-once[task]

- name: Ask the cluster
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Form the batches
  accel.fleet._step:
    name: schedule
  run_once: true # noqa: run-once[task]

- name: Update batch after batch
  ansible.builtin.import_tasks: ../../_common/tasks/batches.yml

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: End the run
  block:
    - name: Say where each node stands
      accel.fleet._step:
        name: conclude
      register: provision_result
  always:
    - name: Show the summary
      accel.fleet._step:
        name: show
      run_once: true # noqa: run-once[task]
