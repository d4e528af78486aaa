---
- name: Work on the batch's hosts in parallel
  throttle: 0
  block:
    - name: Work on the batch
      ansible.builtin.include_tasks: "{{ role_path }}/tasks/batch.yml"
      when: inventory_hostname in lookup('accel.fleet._run', 'run.batches')[_common_batch - 1]
