---
# meta/argument_specs.yml describes each variable. An empty one counts as not set.

provision_driver: true
provision_container_runtime: true
provision_burnin_tools: false
provision_system: ""
provision_accept_ascend_licence: false
provision_batch_size: 2
provision_max_failures: 0
provision_drain: none
provision_drain_timeout: 30m
provision_drain_arguments: []
provision_reboot: false
provision_reboot_timeout: 1800
provision_reboot_command: ""
provision_restart_engine: false
provision_repositories: {}
provision_slurm: "{{ accel_fleet_slurm | default('auto') }}"
provision_slurm_node: ""
provision_kubernetes: "{{ site_kubernetes | default(accel_fleet_kubernetes) | default('auto') }}"
provision_node_name: "{{ node_labels_node_name | default(accel_fleet_node_name) | default('') }}"
provision_cluster: "{{ node_labels_cluster | default(accel_fleet_cluster) | default({}) }}"
provision_apply_with: "{{ node_labels_apply_with | default('auto') }}"
provision_apply_host: ""
provision_root: "{{ accel_fleet_root | default('/') }}"
provision_state_dir: "{{ accel_fleet_state_dir | default('/var/lib/accel-fleet') }}"
provision_timeout: 60
provision_include_devices: "{{ node_labels_include_devices | default([]) }}"
provision_exclude_devices: "{{ node_labels_exclude_devices | default([]) }}"
