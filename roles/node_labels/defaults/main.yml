---
# meta/argument_specs.yml describes each variable.

# For each host
node_labels_gather: true
node_labels_root: "{{ accel_fleet_root | default('/') }}"
node_labels_state_dir: "{{ accel_fleet_state_dir | default('/var/lib/accel-fleet') }}"
node_labels_timeout: 60
node_labels_include_devices: []
node_labels_exclude_devices: []
node_labels_xid_classes: {}
node_labels_node_name: "{{ accel_fleet_node_name | default('') }}"
node_labels_group: default
node_labels_profiles: []
node_labels_pool: "{{ accel_fleet_pool | default('') }}"
node_labels_labels: {}
node_labels_rules: []
node_labels_expect: "{{ accel_fleet_expect | default({}) }}"
node_labels_gfd_mig_strategy: none
node_labels_mindcluster_master: false
node_labels_noded: false
node_labels_ascend_names: deployer
node_labels_ascend_boards: []

# For the whole run
node_labels_state: present
node_labels_force: false
node_labels_cluster: "{{ accel_fleet_cluster | default({}) }}"
node_labels_apply_with: auto
node_labels_apply_hosts: "{{ accel_fleet_apply_hosts | default([]) }}"
node_labels_stage_root: ~/.ansible/tmp
node_labels_keep_stage: false
