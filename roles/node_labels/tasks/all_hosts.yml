---
- name: Plan the groups
  accel.fleet._step:
    name: plan
  run_once: true # noqa: run-once[task]

- name: Stage and apply the labels of all hosts
  ansible.builtin.include_tasks: run.yml
  run_once: "{{ lookup('accel.fleet._run', 'run.first_host_calls') }}" # noqa: run-once[task]
  when: inventory_hostname in lookup('accel.fleet._run', 'run.callers')
