---
- name: Read each host's switches, and discover its accelerators
  accel.fleet._step:
    name: start
    in_playbook: true

- name: Check the switches
  accel.fleet._step:
    name: check
  run_once: true # noqa: run-once[task]

- name: Go on to the stages
  ansible.builtin.meta: end_play
  when: lookup('accel.fleet._run', 'run.refusal') is falsy

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: End the run
  block:
    - name: Fail for a bad switch
      accel.fleet._step:
        name: conclude
  always:
    - name: Show the summary
      accel.fleet._step:
        name: show
      run_once: true # noqa: run-once[task]
