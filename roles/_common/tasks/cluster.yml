---
# One host makes each cluster's call, so that the credentials come from its own variables. That is usually the first.
- name: Reach the cluster
  ansible.builtin.include_tasks: >-
    {{ role_path }}/../_common/tasks/from_{{ 'host' if lookup('accel.fleet._run', 'host.cluster').apply_hosts else 'controller' }}.yml
  run_once: "{{ lookup('accel.fleet._run', 'run.first_host_calls') }}" # noqa: run-once[task]
  when: inventory_hostname in lookup('accel.fleet._run', 'run.callers')
