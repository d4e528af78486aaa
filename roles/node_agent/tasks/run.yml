---
- name: Install, upgrade or remove the agent
  accel.fleet._step:
    name: deploy

- name: Write the files for Prometheus and Grafana
  accel.fleet._step:
    name: publish
  run_once: true # noqa: run-once[task]

- name: Lift the taints of holds that have ended
  ansible.builtin.import_tasks: ../../_common/tasks/cluster.yml

- name: Sum up the run
  accel.fleet._step:
    name: summarize
  run_once: true # noqa: run-once[task]

- name: Give each host its result
  accel.fleet._step:
    name: conclude
  register: node_agent_result
