"""Provisioning's plan for a node that is described in a few words."""

from __future__ import annotations

from ansible_collections.accel.fleet.plugins.module_utils._provision import planning, settings
from ansible_collections.accel.fleet.plugins.module_utils._provision.vendors import nvidia

KERNEL = "6.8.0-52-generic"
K80, V100, T4, A100, H100, GH200, B200, B300 = "102d 1db5 1eb8 20b2 2330 2342 2901 3182".split()
CUDA = "https://developer.download.nvidia.com/compute/cuda/repos"
DEFAULTS = {
    **{name: [] if option.get("type") == "list" else None for name, option in settings.SPEC.items()},
    "roles": ["driver"],
    "driver_nvidia_imex": "auto",
    "burnin_tools_install": ["dcgm", "cublas", "nccl", "perftest", "rvs"],
    "burnin_tools_packages": {},
    "burnin_tools_rocm_version": "7.1.1",
    "driver_state": "present",
    "driver_nvidia_source": "auto",
    "driver_nvidia_modules": "auto",
    "container_runtime_default": "auto",
    "provision_repositories": {},
    "provision_drain_timeout": "30m",
}
NO_UNIT = {"exists": False, "active": False, "enabled": True}
BARE = {
    "os": "ubuntu2404",
    "release": "24.04",
    "manager": None,
    "chip_ports": None,
    "arch": "x86_64",
    "kernel": KERNEL,
    "running_kernel": KERNEL,
    "boot_id": "now",
    "nvswitches": 0,
    **dict.fromkeys(("drivers", "packages", "record"), {}),  # noqa: RUF024
    **dict.fromkeys(("repositories", "held", "unfinished", "runtime_services", "tool_files"), ()),
    **dict.fromkeys("has_headers lacks_headers secure_boot has_enrolled_key has_run_file is_dgx".split(), False),
    **dict.fromkeys("operator_has_driver operator_has_toolkit has_nvlink5".split(), False),
    "built": {"nvidia": False, "amdgpu": False},
    "loaded": {"nvidia": None, "nouveau": False, "amdgpu": None},
    "initramfs": [["update-initramfs", "-u"]],
    "files": dict.fromkeys(nvidia.FILES),
    "units": dict.fromkeys(nvidia.UNITS, NO_UNIT),
    "ascend": dict.fromkeys(("driver", "firmware", "cann", "kernels", "toolbox", "runtime")),
}


def card(device_id, vendor="nvidia", state="no_driver", family=None):
    pci = {"device_id": device_id, "driver": "some" if state == "ready" else None, "address": "0000:19:00.0"}
    return {"vendor": vendor, "state": state, "family": family, "firmware": None, "pci": pci, "findings": []}


def parts(cards=(H100,), **overrides):
    facts = {"nvswitches": 0, "devices": [card(each) if isinstance(each, str) else each for each in cards]}
    system = {**BARE, **{name: value for name, value in overrides.items() if name in BARE}}
    system["manager"] = overrides.get("manager", "apt" if system["os"].startswith(("ubuntu", "debian")) else "dnf")
    chosen = {**DEFAULTS, **{name: value for name, value in overrides.items() if name not in BARE}}
    return planning.plan(facts, system, settings.checked(chosen))


def plan(cards=(H100,), **overrides):
    (part,) = parts(cards, **overrides)
    return part


def having(version="580.105.08", loaded=None, package="nvidia-dkms-580-open", revision="0ubuntu1", maker="NVIDIA"):
    return {
        "packages": {package: {"version": f"{version}-{revision}", "maker": maker, "is_whole": True}},
        "built": {"nvidia": True},
        "loaded": {"nvidia": (loaded or version, "open" if "open" in package else "proprietary"), "nouveau": False},
    }


def packages(*names):
    return [{"path": f"files/{name}", "sha256": "A" * 64} for name in names]


ASCEND = packages(
    "Ascend-hdk-910b-npu-firmware_7.7.0.6.236.run",
    "Ascend-hdk-910b-npu-driver_25.2.0_linux-x86-64.run",
    "Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run",
    "Atlas-A3-hdk-npu-driver_25.2.1_linux-aarch64.run",
)
DOCKER = {
    "name": "docker",
    "unit": "docker",
    "active": False,
    "is_used": True,
    "problem": None,
    "config": "f",
    "text": "",
}
