---
# The types are raw because the role checks the values itself, as text too.
argument_specs:
  main:
    short_description: Label Kubernetes Nodes by their accelerators
    description:
      - Gathers on every host, stages each group on one of its hosts, then merges and applies once.
      - M(accel.fleet.label_node) describes the options that these variables feed.
    options:
      node_labels_gather:
        description: Gather facts. Turn it off when C(ansible_facts.accelerators) was gathered earlier in the run.
        type: raw
      node_labels_root:
        description: Where the host's C(/sys) and C(/proc) are read. Defaults to C(accel_fleet_root), else C(/).
        type: raw
      node_labels_state_dir:
        description: Where the host keeps its burn-in verdicts. By default C(accel_fleet_state_dir).
        type: raw
      node_labels_timeout:
        description: Seconds for a host's probes.
        type: raw
      node_labels_include_devices:
        description: PCI addresses or ids to count as accelerators.
        type: raw
      node_labels_exclude_devices:
        description: PCI addresses or ids to ignore.
        type: raw
      node_labels_xid_classes:
        description: The option C(xid_classes) of M(accel.fleet.gpu_facts). The other roles take it from here.
        type: raw
      node_labels_node_name:
        description: The host's Node. When empty, it is found by hostname, then by address.
        type: raw
      node_labels_group:
        description: The group that the host is staged with, such as its rack.
        type: raw
      node_labels_profiles:
        description: Label sets to add to V(fleet), from V(ascend), V(gfd) and V(hami).
        type: raw
      node_labels_pool:
        description: The value of C(accel.fleet/pool). Defaults to C(accel_fleet_pool).
        type: raw
      node_labels_labels:
        description: Fixed labels.
        type: raw
      node_labels_rules:
        description: Labels that depend on the facts, each with C(label) and any of C(when), C(value) and C(value_from).
        type: raw
      node_labels_expect:
        description: >-
          The C(count), C(product), C(driver), C(firmware), C(nvlinks) and active C(rdma_ports) that the host must have
          to be C(health=ok).
        type: raw
      node_labels_gfd_mig_strategy:
        description: The MIG strategy of the V(gfd) profile. The choices are V(none), V(single), V(mixed).
        type: raw
      node_labels_mindcluster_master:
        description: The host is a MindCluster master.
        type: raw
      node_labels_noded:
        description: NodeD runs in the cluster, so MindCluster workers get C(nodeDEnable=on).
        type: raw
      node_labels_ascend_names:
        description: Whose label values the Ascend 950 gets. The choices are V(deployer), V(mindcluster26).
        type: raw
      node_labels_ascend_boards:
        description: Rows to try before the built-in Ascend board table.
        type: raw
      node_labels_state:
        description: V(absent) removes our labels. One value for the run. The choices are V(present), V(absent).
        type: raw
      node_labels_force:
        description: Take over keys that hold someone else's value. One value for the run.
        type: raw
      node_labels_cluster:
        description:
          - The cluster options of M(accel.fleet.label_node), such as C(kubeconfig), C(context), C(host), C(api_key),
            C(request_timeout) and C(max_retries). One value for the run.
        type: raw
        no_log: true
      node_labels_apply_with:
        description: The route to the cluster. One value for the run. The choices are V(auto), V(api), V(kubectl).
        type: raw
      node_labels_apply_hosts:
        description: Hosts to apply from, of which the first reachable one is used. When empty, the controller applies.
        type: raw
      node_labels_stage_root:
        description: The folder under which each run makes its own, on the controller and on the hosts that stage and apply.
        type: raw
      node_labels_keep_stage:
        description: Keep the stage files and the merged manifest after the run.
        type: raw
