---
- name: End this play if no host takes part
  ansible.builtin.meta: end_play
  when: "'burnin' not in lookup('accel.fleet._run', 'run.stages')"

- name: Name the burn
  accel.fleet._step:
    name: name_burn
  run_once: true # noqa: run-once[task]

- name: Burn in the untested cards
  ansible.builtin.import_tasks: stage.yml
  vars: {_site_stage: burnin, _site_role: burnin}

- name: Discover again after the burn
  accel.fleet._step:
    name: discover_again
