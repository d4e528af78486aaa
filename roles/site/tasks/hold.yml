---
- name: End this play if no host takes part
  ansible.builtin.meta: end_play
  when: "'hold' not in lookup('accel.fleet._run', 'run.stages')"

- name: Hold idle cards
  ansible.builtin.import_tasks: stage.yml
  vars: {_site_stage: hold, _site_role: idle_holder}
