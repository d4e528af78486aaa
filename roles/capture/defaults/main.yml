---
# meta/argument_specs.yml describes each variable. An empty one counts as not set.

capture_dir: artifacts/captures
capture_anonymize: false
capture_max_mib: 20
