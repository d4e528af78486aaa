---
# meta/argument_specs.yml describes each variable. An empty one counts as not set.

burnin_tools_install: [dcgm, cublas, nccl, perftest, rvs]
burnin_tools_packages: {}
burnin_tools_files: []
burnin_tools_rocm_version: 7.1.1
