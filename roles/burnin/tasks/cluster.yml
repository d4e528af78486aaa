---
- name: Mark the Nodes from the controller
  accel.fleet._burnin_cluster:
    step: "{{ _burnin_cluster_step }}"
  delegate_to: localhost
  run_once: true # noqa: run-once[task]
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: not burnin_apply_host

- name: Mark the Nodes from a host
  accel.fleet._burnin_cluster:
    step: "{{ _burnin_cluster_step }}"
  delegate_to: "{{ burnin_apply_host or 'localhost' }}"
  run_once: true # noqa: run-once[task]
  when: burnin_apply_host is truthy
