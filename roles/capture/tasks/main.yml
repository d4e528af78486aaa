---
- name: Take the node's capture
  accel.fleet._step:
    name: conclude
  register: capture_result

- name: Say where it is
  ansible.builtin.debug:
    msg: "{{ capture_result.msg }}"
