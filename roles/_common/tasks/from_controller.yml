---
- name: Reach the cluster from the controller
  accel.fleet._step:
    name: call_cluster
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
