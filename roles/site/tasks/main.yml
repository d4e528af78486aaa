---
- name: Read each host's switches
  accel.fleet._step:
    name: start

- name: Check the switches
  accel.fleet._step:
    name: check
  run_once: true # noqa: run-once[task]

- name: Fail for a bad switch
  accel.fleet._step:
    name: conclude
  when: lookup('accel.fleet._run', 'run.refusal') is truthy
