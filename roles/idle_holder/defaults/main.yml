---
# meta/argument_specs.yml describes each variable. An empty one takes the default of the module idle_holder.

idle_holder_state: started
idle_holder_devices: [all]
idle_holder_owner: ""
idle_holder_reason: ""
idle_holder_ttl: 24h
idle_holder_idle_threshold: 20
idle_holder_idle_duration: 10s
idle_holder_check_interval: 5s
idle_holder_cooldown: 60s
idle_holder_memory: 256
idle_holder_utilization: 10
idle_holder_max_temperature: 80
idle_holder_ignore_processes: []
idle_holder_users: []
idle_holder_group: ""
idle_holder_backend: auto
idle_holder_python: ""
idle_holder_environment: "{{ node_agent_environment | default({}) }}"
idle_holder_slurm_hooks: ""
idle_holder_slurm_dir: /etc/slurm
idle_holder_wait: true
idle_holder_root: "{{ accel_fleet_root | default('/') }}"
idle_holder_state_dir: "{{ accel_fleet_state_dir | default('/var/lib/accel-fleet') }}"
idle_holder_timeout: 60
idle_holder_include_devices: "{{ node_labels_include_devices | default([]) }}"
idle_holder_exclude_devices: "{{ node_labels_exclude_devices | default([]) }}"
idle_holder_xid_classes: "{{ node_labels_xid_classes | default({}) }}"
idle_holder_expected_nvlinks: ""

# Kubernetes
idle_holder_taint: false
idle_holder_node_name: "{{ node_labels_node_name | default(accel_fleet_node_name) | default('') }}"
idle_holder_cluster: "{{ node_labels_cluster | default(accel_fleet_cluster) | default({}) }}"
idle_holder_apply_with: "{{ node_labels_apply_with | default('auto') }}"
idle_holder_apply_host: ""
