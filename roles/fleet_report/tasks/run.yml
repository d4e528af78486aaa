---
- name: Read each host's cards
  accel.fleet._step:
    name: read

- name: Write the report
  ansible.builtin.import_tasks: write.yml

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: End the run
  block:
    - name: Fail the hosts that could not be read
      accel.fleet._step:
        name: conclude
  always:
    - name: Show the summary
      accel.fleet._step:
        name: show
      run_once: true # noqa: run-once[task]
