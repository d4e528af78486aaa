---
- name: Reach the cluster from the first host that answers # noqa: var-naming[no-role-prefix]
  accel.fleet._step:
    name: call_cluster
  delegate_to: "{{ _common_host }}"
  loop: "{{ lookup('accel.fleet._run', 'host.cluster').apply_hosts }}"
  loop_control:
    loop_var: _common_host
    break_when: _common_call.is_done | default(false)
  register: _common_call
