---
# The types are raw because the role checks the values itself, and takes an empty one as not set.
argument_specs:
  main:
    short_description: Roll drivers and container runtimes through a fleet
    description: See C(docs/provisioning.md).
    options:
      provision_driver:
        description: Whether to do what the role C(driver) does.
        type: raw
      provision_container_runtime:
        description: Whether to do what the role C(container_runtime) does.
        type: raw
      provision_burnin_tools:
        description: Whether to do what the role C(burnin_tools) does.
        type: raw
      provision_system:
        description: Treat the node as this system, such as V(rhel9) or V(ubuntu2204). By default C(/etc/os-release) decides.
        type: raw
      provision_accept_ascend_licence:
        description: Whether you accept Huawei's licence for CANN and for Ascend Docker Runtime.
        type: raw
      provision_batch_size:
        description: How many nodes are changed at a time, or a share such as V(10%).
        type: raw
      provision_max_failures:
        description: The rolling update stops when more nodes than this have failed, or are out of service until a reboot.
        type: raw
      provision_drain:
        description: How a node in use is emptied, by V(wait), V(kubectl) or V(slurm). With V(none) it is left unchanged.
        type: raw
      provision_drain_timeout:
        description: For the cluster's pods, and again for the node's own jobs.
        type: raw
      provision_drain_arguments:
        description: More arguments for C(kubectl drain), such as V(--delete-emptydir-data).
        type: raw
      provision_reboot:
        description: Whether a node may be rebooted.
        type: raw
      provision_reboot_timeout:
        description: Seconds for it to come back.
        type: raw
      provision_reboot_command:
        description: The command that reboots it. By default C(shutdown -r).
        type: raw
      provision_restart_engine:
        description: Whether a container runtime may be restarted.
        type: raw
      provision_repositories:
        description: A C(url), or a C(folder) on the controller, and a C(key) for V(nvidia), V(toolkit), V(amd), V(rocm), V(epel) or V(distribution).
        type: raw
      provision_slurm:
        description: Whether to drain and resume the node in Slurm. V(auto) does where it has C(scontrol).
        type: raw
      provision_slurm_node:
        description: Its NodeName. By default its short hostname.
        type: raw
      provision_kubernetes:
        description: Whether to cordon its Node. V(auto) does where credentials are found.
        type: raw
      provision_node_name:
        description: The Node's name. By default C(node_labels_node_name), else it is found by hostname or address.
        type: raw
      provision_cluster:
        description: Credentials, as in C(node_labels_cluster), which is its default.
        type: raw
        no_log: true
      provision_apply_with:
        description: V(api), V(kubectl) or V(auto). By default C(node_labels_apply_with).
        type: raw
      provision_apply_host:
        description: The host that reaches the cluster. By default the controller.
        type: raw
      provision_root:
        description: Where C(/sys), C(/proc) and C(/run) are read. By default C(accel_fleet_root). Changes always go to C(/).
        type: raw
      provision_state_dir:
        description: By default C(accel_fleet_state_dir).
        type: raw
      provision_timeout:
        description: Seconds for reading the cards. They get twice that, and at most 120, to become ready.
        type: raw
      provision_include_devices:
        description: PCI functions to count as accelerators. By default those of C(node_labels).
        type: raw
      provision_exclude_devices:
        description: PCI functions to ignore. By default those of C(node_labels).
        type: raw
