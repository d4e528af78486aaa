---
- name: Keep new pods off the Nodes
  accel.fleet._step:
    name: reserve
  run_once: true # noqa: run-once[task]

- name: Taint the Nodes
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Start the burn
  accel.fleet._step:
    name: start
  throttle: "{{ 1 if lookup('accel.fleet._run', 'host.stagger') | int > 0 else 0 }}"

- name: Give back the Nodes that did not start
  accel.fleet._step:
    name: give_back
  run_once: true # noqa: run-once[task]

- name: Lift their taints
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Follow the burn
  ansible.builtin.include_tasks: "{{ role_path }}/tasks/poll.yml"
  loop: "{{ lookup('accel.fleet._run', 'run.polls')[_common_batch - 1] }}"
  loop_control:
    loop_var: _burnin_poll
