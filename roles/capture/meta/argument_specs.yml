---
# The types are raw because the role checks the values itself, as text too.
argument_specs:
  main:
    short_description: Collect what a node says about its cards, for an RMA or a bug report
    description: Writes one C(.tar.gz) for each host on the controller. See C(docs/capture.md).
    options:
      capture_dir:
        description: The folder for the captures, on the controller.
        type: raw
        default: artifacts/captures
      capture_anonymize:
        description: Replace serials, UUIDs, names and network addresses. Use it for a bug report, and not for an RMA.
        type: raw
        default: false
      capture_max_mib:
        description: The largest size of a capture when it is unpacked, from 1 to 100 MiB.
        type: raw
        default: 20
