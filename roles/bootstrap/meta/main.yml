---
galaxy_info:
  author: The accel.fleet maintainers
  description: Find or install a Python 3.9 or later, with only SSH and a shell
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
