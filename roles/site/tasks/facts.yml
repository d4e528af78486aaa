---
# Without provisioning, the first play has gathered the facts.
- name: End this play if no host takes part
  ansible.builtin.meta: end_play
  when: "'provision' not in lookup('accel.fleet._run', 'run.stages')"

- name: Discover each host's accelerators
  accel.fleet._step:
    name: discover

- name: Plan the other stages
  accel.fleet._step:
    name: plan
  run_once: true # noqa: run-once[task]
