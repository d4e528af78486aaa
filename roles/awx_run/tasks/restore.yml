---
- name: Fetch earlier files from the artifact host
  accel.fleet._artifacts:
    step: restore
    path: "{{ awx_run_artifact_dir }}"
    folders: "{{ ['report', 'monitoring'] + ([_awx_run_burn] if awx_run_role in ['burnin', 'site'] else []) }}"
  delegate_to: "{{ awx_run_artifact_host or 'localhost' }}"
  run_once: true # noqa: run-once[task]
  vars:
    ansible_become: false
    _awx_run_burn: "{{ burnin_job_id | default('') | string or 'acceptance' }}"
  when: awx_run_artifact_host is truthy
  register: _awx_run_restored
  tags: [always]

- name: Have the roles write beside those files
  ansible.builtin.set_fact: # noqa: var-naming[no-role-prefix]
    burnin_artifacts: "{{ _awx_run_restored.local }}"
    capture_dir: "{{ _awx_run_restored.local }}/captures"
    fleet_report_dir: "{{ _awx_run_restored.local }}/report"
    node_agent_monitoring_dir: "{{ _awx_run_restored.local }}/monitoring"
  run_once: true # noqa: run-once[task]
  when: _awx_run_restored.local is defined
  tags: [always]
