---
# These tasks run on one host, for all. Those that delegate must not be run_once: an unreachable delegate would then
# end the play for every host, and report success, whatever ignore_unreachable says.

- name: Read the plan
  ansible.builtin.set_fact:
    _node_labels_run: "{{ lookup('accel.fleet._run', 'run.staging') }}"
    _node_labels_staged: 0
    _node_labels_results: {}
    _node_labels_applied: {nodes: {}, applied: true}

- name: Stage each group
  ansible.builtin.include_tasks: stage.yml
  loop: "{{ _node_labels_run.groups }}"
  loop_control:
    loop_var: _node_labels_group
    label: "{{ _node_labels_group.name }}"

- name: Apply the staged groups from the controller
  ansible.builtin.include_tasks: from_controller.yml
  when: _node_labels_staged | int > 0 and _node_labels_run.apply_hosts | length == 0

- name: Apply the staged groups from a host
  ansible.builtin.include_tasks: from_host.yml
  when: _node_labels_staged | int > 0 and _node_labels_run.apply_hosts | length > 0

- name: Remove the run's folder on the controller
  ansible.builtin.file:
    path: "{{ _node_labels_controller_dir }}"
    state: absent
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  check_mode: false
  changed_when: false
  diff: false
  when: not _node_labels_run.keeps_files

- name: Give every host its result
  accel.fleet._step:
    name: record
