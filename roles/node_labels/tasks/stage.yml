---
# Stage files are the run's scratch space, like Ansible's own: they are written in check mode too, and are no change.

- name: Stage one group on its first worker that can take it
  check_mode: false
  ignore_unreachable: true
  diff: false
  vars:
    _node_labels_saved: "{{ _node_labels_attempts.results | last }}"
  block:
    - name: Write the group's stage file
      accel.fleet.label_node:
        step: save_label
        stage_dir: "{{ _node_labels_stage_dir }}-{{ _node_labels_group.folder }}"
        nodes_label: "{{ _node_labels_group.labels }}"
        nodes_annotations: "{{ _node_labels_group.annotations }}"
      delegate_to: "{{ item }}"
      loop: "{{ _node_labels_group.workers }}"
      loop_control:
        break_when: _node_labels_attempts.path is defined
      register: _node_labels_attempts
      changed_when: false
      failed_when: false

    - name: Collect the stage file
      ansible.builtin.fetch:
        src: "{{ _node_labels_saved.path }}"
        dest: "{{ _node_labels_controller_dir }}/groups/{{ _node_labels_group.folder }}/"
        flat: true
      delegate_to: "{{ _node_labels_saved.item }}"
      register: _node_labels_fetched
      changed_when: false
      failed_when: false
      when: _node_labels_saved.path is defined

    - name: Remove the stage file from the worker
      ansible.builtin.file:
        path: "{{ _node_labels_saved.path | dirname }}"
        state: absent
      delegate_to: "{{ _node_labels_saved.item }}"
      changed_when: false
      failed_when: false
      when: _node_labels_saved.path is defined and not _node_labels_run.keeps_files

    - name: Count the group if it arrived, or fail its hosts
      ansible.builtin.set_fact:
        _node_labels_staged: "{{ _node_labels_staged | int + (1 if _node_labels_arrived else 0) }}"
        _node_labels_results: >-
          {{ _node_labels_results | combine({} if _node_labels_arrived else dict(_node_labels_group.labels | product([_node_labels_failure]))) }}
      vars:
        _node_labels_arrived: "{{ _node_labels_fetched.checksum is defined and _node_labels_fetched.msg is not defined }}"
        _node_labels_failure:
          changed: false
          failed: true
          msg: >-
            Group {{ _node_labels_group.name }} could not be staged on {{ _node_labels_saved.item }}, so its Nodes are unchanged.
            {{ _node_labels_fetched.msg | default(_node_labels_saved.msg) }} The folder is node_labels_stage_root.
