---
- name: Wait for the burn
  accel.fleet._step:
    name: wait

- name: Show the progress
  accel.fleet._step:
    name: progress
  run_once: true # noqa: run-once[task]
