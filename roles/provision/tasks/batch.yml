---
- name: Check the failure limit
  accel.fleet._step:
    name: begin_batch
  run_once: true # noqa: run-once[task]

- name: Fetch the packages
  accel.fleet._step:
    name: fetch

- name: Cordon and drain the Nodes
  accel.fleet._step:
    name: cordon
  run_once: true # noqa: run-once[task]

- name: Tell the cluster
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Empty the node and install
  accel.fleet._step:
    name: change

- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ lookup('accel.fleet._run', 'setting.provision_reboot_timeout') }}"
    reboot_command: "{{ lookup('accel.fleet._run', 'setting.provision_reboot_command') or omit }}"
    boot_time_command: "cat {{ (lookup('accel.fleet._run', 'setting.provision_root') ~ '/proc/sys/kernel/random/boot_id') | quote }}"
  when: lookup('accel.fleet._run', 'host.reboots') | bool
  register: _provision_reboot
  ignore_errors: true
  ignore_unreachable: true

- name: Verify, and restart what was stopped
  accel.fleet._step:
    name: verify

- name: Uncordon the Nodes
  accel.fleet._step:
    name: uncordon
  run_once: true # noqa: run-once[task]

- name: Tell the cluster
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Put the node back in service
  accel.fleet._step:
    name: end

- name: Count the batch's failures
  accel.fleet._step:
    name: end_batch
  run_once: true # noqa: run-once[task]
