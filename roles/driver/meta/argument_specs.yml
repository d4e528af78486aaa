---
# The types are raw because the role checks the values itself, and takes an empty one as not set.
argument_specs:
  main:
    short_description: Install, upgrade or remove the accelerators' drivers
    description: See C(docs/provisioning.md).
    options:
      driver_state:
        description: V(absent) removes the drivers of the node's cards.
        type: raw
      driver_kernel:
        description: The kernel to build for, as in an image build. By default the one that runs.
        type: raw
      driver_headers:
        description: The packages with that kernel's headers, where they have other names than usual.
        type: raw
      driver_assume_cards:
        description: PCI ids such as V(10de:2330) to plan for, on a machine that lacks the cards.
        type: raw
      driver_nvidia_version:
        description: A branch or a whole version, which is then held. Without it a driver is kept, and a bare node gets 580, or 595 on the newest systems.
        type: raw
      driver_nvidia_source:
        description: V(nvidia) or V(distribution). V(auto) stays with the installed driver's, else takes V(nvidia).
        type: raw
      driver_nvidia_modules:
        description: V(open) or V(proprietary). V(auto) chooses by the cards.
        type: raw
      driver_nvidia_signed:
        description: Ubuntu's prebuilt, signed modules in place of DKMS, for Secure Boot.
        type: raw
      driver_nvidia_imex:
        description: Whether to install IMEX. V(auto) does on GB200 and GB300.
        type: raw
      driver_nvidia_packages:
        description: Other names for the driver's packages, all of one version. They may contain C({branch}).
        type: raw
      driver_nvidia_fabric_packages:
        description: The same for the fabric manager.
        type: raw
      driver_ascend_files:
        description: The C(path) on the controller and the C(sha256) of each driver, firmware, CANN and toolbox C(.run) file.
        type: raw
      driver_ascend_ports:
        description: For each Ascend chip, its RoCE C(address) with the prefix's length, and its C(gateway) and C(detect) address.
        type: raw
      driver_amd_version:
        description: The version of AMD's repository. Without it a driver that works is kept, and a bare node gets 30.20.1, or 31.30 on Ubuntu 26.04.
        type: raw
      driver_amd_packages:
        description: Other names for C(amdgpu-dkms).
        type: raw
