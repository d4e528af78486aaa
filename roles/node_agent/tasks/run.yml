---
- name: Install, upgrade or remove the agent
  accel.fleet.node_agent:
    state: "{{ node_agent_state }}"
    interval: "{{ node_agent_interval }}"
    status_files: "{{ node_agent_status_files }}"
    status_dir: "{{ node_agent_status_dir }}"
    node_ip: "{{ node_agent_node_ip }}"
    devices: "{{ node_agent_devices }}"
    metrics: "{{ node_agent_metrics }}"
    listen: "{{ node_agent_listen }}"
    tls_cert: "{{ node_agent_tls_cert }}"
    tls_key: "{{ node_agent_tls_key }}"
    label_names: "{{ node_agent_label_names }}"
    average_window: "{{ node_agent_average_window }}"
    pool: "{{ node_agent_pool }}"
    node_name: "{{ node_agent_node_name }}"
    kubeconfig: "{{ node_agent_kubeconfig }}"
    kubeconfig_content: "{{ node_agent_kubeconfig_content }}"
    cluster_interval: "{{ node_agent_cluster_interval }}"
    environment: "{{ node_agent_environment }}"
    root: "{{ node_agent_root }}"
    state_dir: "{{ node_agent_state_dir }}"
    include_devices: "{{ node_agent_include_devices }}"
    exclude_devices: "{{ node_agent_exclude_devices }}"
    xid_classes: "{{ node_agent_xid_classes }}"
    expected_nvlinks: "{{ node_agent_expected_nvlinks }}"
  register: node_agent_result

- name: Write the files for Prometheus and Grafana
  accel.fleet._agent_monitoring:
    path: "{{ node_agent_monitoring_dir }}"
  run_once: true # noqa: run-once[task]
  when: node_agent_monitoring_dir is truthy
