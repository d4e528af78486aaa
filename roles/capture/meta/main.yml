---
galaxy_info:
  author: The accel.fleet maintainers
  description: Collect what a node says about its cards, for an RMA or a bug report
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
