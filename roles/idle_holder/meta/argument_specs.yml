---
# The types are raw because the module checks the values, and takes an empty one as not set.
argument_specs:
  main:
    short_description: Hold idle cards, and reserve their Nodes
    description: See C(docs/holder.md). C(ansible-doc accel.fleet.idle_holder) has the options that variables stand for.
    options:
      idle_holder_state:
        description: The option C(state) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_devices:
        description: The option C(devices) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_owner:
        description: The option C(owner) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_reason:
        description: The option C(reason) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_ttl:
        description: The option C(ttl) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_idle_threshold:
        description: The option C(idle_threshold) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_idle_duration:
        description: The option C(idle_duration) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_check_interval:
        description: The option C(check_interval) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_cooldown:
        description: The option C(cooldown) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_memory:
        description: The option C(memory) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_utilization:
        description: The option C(utilization) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_max_temperature:
        description: The option C(max_temperature) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_ignore_processes:
        description: The option C(ignore_processes) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_users:
        description: The option C(users) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_group:
        description: The option C(group) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_backend:
        description: The option C(backend) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_python:
        description: The option C(python) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_environment:
        description: The option C(environment) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_slurm_hooks:
        description: The option C(slurm_hooks) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_slurm_dir:
        description: The option C(slurm_dir) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_wait:
        description: The option C(wait) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_root:
        description: The option C(root) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_state_dir:
        description: The option C(state_dir) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_timeout:
        description: The option C(timeout) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_include_devices:
        description: The option C(include_devices) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_exclude_devices:
        description: The option C(exclude_devices) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_xid_classes:
        description: The option C(xid_classes) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_expected_nvlinks:
        description: The option C(expected_nvlinks) of M(accel.fleet.idle_holder).
        type: raw
      idle_holder_taint:
        description: Whether to reserve the Node with the taint C(accel.fleet/held=OWNER:NoSchedule) until the hold is stopped.
        type: raw
      idle_holder_node_name:
        description: The Node's name. By default C(node_labels_node_name), else it is found by hostname or address.
        type: raw
      idle_holder_cluster:
        description: Credentials, as in C(node_labels_cluster), which is its default.
        type: raw
        no_log: true
      idle_holder_apply_with:
        description: V(api), V(kubectl) or V(auto). By default C(node_labels_apply_with).
        type: raw
      idle_holder_apply_host:
        description: The host that reaches the cluster. By default the controller.
        type: raw
