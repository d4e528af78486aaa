---
- name: End this play if no host takes part
  ansible.builtin.meta: end_play
  when: "'provision' not in lookup('accel.fleet._run', 'run.stages')"

- name: Provision
  ansible.builtin.import_tasks: stage.yml
  vars: {_site_stage: provision, _site_role: provision}
