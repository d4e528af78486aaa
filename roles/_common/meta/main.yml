---
galaxy_info:
  author: The accel.fleet maintainers
  description: Task files that the collection's other roles share (private)
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
