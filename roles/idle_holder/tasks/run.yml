---
- name: Start, change or stop the hold
  accel.fleet.idle_holder:
    state: "{{ idle_holder_state }}"
    devices: "{{ idle_holder_devices }}"
    owner: "{{ idle_holder_owner }}"
    reason: "{{ idle_holder_reason }}"
    ttl: "{{ idle_holder_ttl }}"
    idle_threshold: "{{ idle_holder_idle_threshold }}"
    idle_duration: "{{ idle_holder_idle_duration }}"
    check_interval: "{{ idle_holder_check_interval }}"
    cooldown: "{{ idle_holder_cooldown }}"
    memory: "{{ idle_holder_memory }}"
    utilization: "{{ idle_holder_utilization }}"
    max_temperature: "{{ idle_holder_max_temperature }}"
    ignore_processes: "{{ idle_holder_ignore_processes }}"
    users: "{{ idle_holder_users }}"
    group: "{{ idle_holder_group }}"
    backend: "{{ idle_holder_backend }}"
    python: "{{ idle_holder_python }}"
    environment: "{{ idle_holder_environment }}"
    slurm_hooks: "{{ idle_holder_slurm_hooks }}"
    slurm_dir: "{{ idle_holder_slurm_dir }}"
    wait: "{{ idle_holder_wait }}"
    root: "{{ idle_holder_root }}"
    state_dir: "{{ idle_holder_state_dir }}"
    timeout: "{{ idle_holder_timeout }}"
    include_devices: "{{ idle_holder_include_devices }}"
    exclude_devices: "{{ idle_holder_exclude_devices }}"
    xid_classes: "{{ idle_holder_xid_classes }}"
    expected_nvlinks: "{{ idle_holder_expected_nvlinks }}"
    _taint: "{{ idle_holder_taint }}"
    _node_name: "{{ idle_holder_node_name }}"
  register: idle_holder_result

- name: Taint the Nodes from the controller
  accel.fleet._holder_cluster:
  delegate_to: localhost
  run_once: true # noqa: run-once[task]
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: not idle_holder_apply_host
  register: _idle_holder_here

- name: Taint the Nodes from a host
  accel.fleet._holder_cluster:
  delegate_to: "{{ idle_holder_apply_host or 'localhost' }}"
  run_once: true # noqa: run-once[task]
  when: idle_holder_apply_host is truthy
  register: _idle_holder_there

- name: Fail where the Node does not follow the hold
  ansible.builtin.fail:
    msg: "The taint accel.fleet/held could not be set or lifted. {{ _idle_holder_problems[inventory_hostname] }}"
  vars:
    _idle_holder_problems: "{{ _idle_holder_here.problems | default(_idle_holder_there.problems) }}"
  when: inventory_hostname in _idle_holder_problems

- name: Forget a taint that was lifted
  ansible.builtin.file:
    path: "{{ idle_holder_state_dir or '/var/lib/accel-fleet' }}/holder/tainted"
    state: absent
  when: idle_holder_result._node is mapping and not idle_holder_result._node.owner

- name: Show the cards
  ansible.builtin.debug:
    msg: "{{ [idle_holder_result.msg] + _idle_holder_lines }}"
  vars:
    _idle_holder_lines: >-
      {{ idle_holder_result.cards | map(attribute='pci_address')
         | zip(idle_holder_result.cards | map(attribute='state'), idle_holder_result.cards | map(attribute='reason'))
         | map('join', ': ') | list }}
