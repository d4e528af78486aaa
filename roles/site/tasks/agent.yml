---
- name: End this play if no host takes part
  ansible.builtin.meta: end_play
  when: "'agent' not in lookup('accel.fleet._run', 'run.stages')"

- name: Deploy the agent
  ansible.builtin.import_tasks: stage.yml
  vars: {_site_stage: agent, _site_role: node_agent}
