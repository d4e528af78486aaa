---
# meta/argument_specs.yml describes each variable. An empty one counts as not set.

bootstrap_pythons: []
bootstrap_use_packages: true
bootstrap_timeout: 5m
bootstrap_archive: ""
bootstrap_sha256: ""
bootstrap_dir: /opt/accel-fleet
bootstrap_link: true
