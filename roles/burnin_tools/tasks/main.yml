---
- name: Choose this part of provisioning
  accel.fleet._step:
    role: provision_part
    name: conclude

- name: Provision
  ansible.builtin.include_role:
    name: accel.fleet.provision
