---
- name: Make the run's folder on the first reachable host that may apply
  ansible.builtin.file:
    path: "{{ _node_labels_stage_dir }}"
    state: directory
    mode: "0750"
  delegate_to: "{{ item }}"
  loop: "{{ _node_labels_run.apply_hosts }}"
  loop_control:
    break_when: _node_labels_attempts.state | default('') == 'directory'
  register: _node_labels_attempts
  ignore_unreachable: true
  check_mode: false
  changed_when: false
  failed_when: false
  diff: false

- name: Apply from that host
  ignore_unreachable: true
  vars:
    _node_labels_folder: "{{ _node_labels_attempts.results | last }}"
    _node_labels_apply_host: "{{ _node_labels_folder.item }}"
    _node_labels_apply_dir: "{{ _node_labels_folder.path }}"
    _node_labels_ready: "{{ _node_labels_folder.state | default('') == 'directory' }}"
  block:
    - name: Send the stage files
      ansible.builtin.copy:
        src: "{{ _node_labels_controller_dir }}/groups"
        dest: "{{ _node_labels_folder.path }}/"
        mode: "0640"
        directory_mode: "0750"
      delegate_to: "{{ _node_labels_apply_host }}"
      register: _node_labels_sent
      check_mode: false
      changed_when: false
      failed_when: false
      diff: false
      when: _node_labels_ready

    - name: Apply the stage files
      ansible.builtin.import_tasks: apply.yml
      when: _node_labels_ready and _node_labels_sent.msg is not defined

    - name: Note that no host could apply
      ansible.builtin.set_fact:
        _node_labels_applied:
          msg: >-
            No Node was changed: the stage files reached none of {{ _node_labels_run.apply_hosts | join(', ') }}
            ({{ _node_labels_sent.msg | default(_node_labels_folder.msg) | trim }}).
            Name a reachable host in accel_fleet_apply_hosts, or leave it empty to apply from the controller.
      when: _node_labels_applied is skipped

    - name: Remove the run's folder from that host
      ansible.builtin.file:
        path: "{{ _node_labels_folder.path }}"
        state: absent
      delegate_to: "{{ _node_labels_apply_host }}"
      check_mode: false
      changed_when: false
      failed_when: false
      diff: false
      when: _node_labels_ready and not _node_labels_run.keeps_files
