---
- name: Discover accelerators
  hosts: "{{ accel_fleet_hosts | default('accelerators' if groups.accelerators | default([]) | length > 0 else 'all') }}"
  gather_facts: false
  tasks:
    - name: Discover accelerators
      accel.fleet.gpu_facts:
        root: "{{ accel_fleet_root | default('/') }}"
        state_dir: "{{ accel_fleet_state_dir | default(omit) }}"
        timeout: "{{ node_labels_timeout | default(omit) }}"
        include_devices: "{{ node_labels_include_devices | default(omit) }}"
        exclude_devices: "{{ node_labels_exclude_devices | default(omit) }}"
        xid_classes: "{{ (_classes | from_yaml if _classes is string else _classes) | default(omit, true) }}"
        expected_nvlinks: "{{ omit if _nvlinks == '' else _nvlinks }}"
      vars:
        _classes: "{{ node_labels_xid_classes | default({}) }}"
        _nvlinks: "{{ node_labels_expect | default({}) | accel.fleet._expected('nvlinks') }}"

    - name: Show each host's cards
      ansible.builtin.debug:
        msg: "{{ ansible_facts.accelerators | accel.fleet._card_lines }}"
