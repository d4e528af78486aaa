---
# meta/argument_specs.yml describes each variable. An empty one counts as not set.

driver_state: present
driver_kernel: ""
driver_headers: []
driver_assume_cards: []
driver_nvidia_version: ""
driver_nvidia_source: auto
driver_nvidia_modules: auto
driver_nvidia_signed: false
driver_nvidia_imex: auto
driver_nvidia_packages: []
driver_nvidia_fabric_packages: []
driver_ascend_files: []
driver_ascend_ports: []
driver_amd_version: ""
driver_amd_packages: []
