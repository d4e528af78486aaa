---
- name: Say what was left out
  accel.fleet._step:
    name: account
  run_once: true # noqa: run-once[task]
  register: site_result
  tags: [always]

- name: Report the fleet
  ansible.builtin.import_role: {name: accel.fleet.fleet_report, tasks_from: write}
  tags: [report]

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]
  tags: [always]

- name: End the run
  tags: [always]
  block:
    - name: Give each host its result
      accel.fleet._step:
        name: conclude
  always:
    - name: Show the summary
      accel.fleet._step:
        name: finish
      run_once: true # noqa: run-once[task]
