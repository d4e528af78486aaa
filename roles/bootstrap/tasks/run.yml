---
- name: Find or install a Python
  accel.fleet._step:
    name: ensure

- name: Use it for the rest of this run
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    ansible_python_interpreter: "{{ lookup('accel.fleet._run', 'host.python') }}"
  when: lookup('accel.fleet._run', 'host.is_usable') is truthy

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: Give each host its result
  accel.fleet._step:
    name: conclude
  register: bootstrap_result
