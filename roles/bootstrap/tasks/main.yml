---
# Included, so that a condition on the role leaves the run_once task to a host that takes part.
- name: Give the hosts a Python
  ansible.builtin.include_tasks: run.yml
