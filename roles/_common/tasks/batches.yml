---
# Runs the calling role's batch.yml for each batch. The first host must be heard first; _run/batches.py says why.
- name: Put the batches in order
  throttle: 1
  block:
    - name: Join a batch
      ansible.builtin.include_tasks: "{{ role_path }}/../_common/tasks/batch.yml"
      loop: "{{ lookup('accel.fleet._run', 'host.batches') }}"
      loop_control:
        loop_var: _common_batch
