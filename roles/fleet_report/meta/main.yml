---
galaxy_info:
  author: The accel.fleet maintainers
  description: Report every accelerator of a fleet, and the outliers
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
