"""Stand-ins for the vendors' packages, under their real names. A module is a file with its version."""

from __future__ import annotations

from tests.lab.repositories import Package

from .ascend_installers import LOG

KERNEL = "6.8.0-52-generic"
MODULES = f"/usr/lib/modules/{KERNEL}/updates/dkms"
# As a power cut would, while dpkg is at work.
_CUT = """[ -e /run/cut ] || exit 0
rm /run/cut; apt=$(cut -d' ' -f4 /proc/$PPID/stat); kill -9 $(cut -d' ' -f4 /proc/$apt/stat) $apt $PPID"""


def _unit(name, command="true"):
    text = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/sh -c '{command}'\n"
    return {f"/usr/lib/systemd/system/{name}.service": f"{text}[Install]\nWantedBy=multi-user.target\n"}


def _module(name, version, script=""):
    files = {f"{MODULES}/nvidia.ko": f"{version.partition('-')[0]} open"}
    return Package(name, version, files, (("dkms", None),), "nvidia-module", script)


def _tools(name, version, *needs):
    files = {**_unit("nvidia-persistenced"), "/usr/bin/nvidia-persistenced": "#!/bin/sh\n"}
    return Package(name, version, files, tuple((each, version) for each in needs), "nvidia-tools")


def _fabric(names, version):
    """Like the real one, it starts only beside the driver of its own version."""
    unit = _unit(
        "nvidia-fabricmanager", f"grep -qx {version.partition('-')[0]} /run/simulated/sys/module/nvidia/version"
    )
    return [Package(names[0], version, unit, conflicts="fabric"), Package(names[1], version)]


def distribution():
    return [
        Package("dkms", "3.0-1", {"/usr/sbin/dkms": f'#!/bin/sh\necho dkms "$@" >> {LOG}\n'}),
        Package(f"linux-headers-{KERNEL}", "1.0-1", {f"/usr/lib/modules/{KERNEL}/build/Makefile": ""}),
        *(Package(name, "1.0-1") for name in (f"linux-modules-extra-{KERNEL}", "net-tools", "perftest", "python3-pip")),
    ]


def nvidia_for_ubuntu():
    """The newest 580 has no fabric manager yet, as happens for some days."""
    found = []
    for version in ("570.195.03", "580.95.05", "580.105.08", "580.126.09", "590.48.01"):
        branch, full = version[:3], f"{version}-0ubuntu1"
        suffix = f"-{branch}" * (branch < "590")
        module = _module(f"nvidia-dkms{suffix}-open", full, _CUT)
        found += [module, _tools(f"nvidia-open{suffix}", full, module.name)]
        old = f"-{branch}" * (branch < "580")
        if version != "580.126.09":
            found += _fabric((f"nvidia-fabricmanager{old}", f"libnvidia-nscq{old}"), f"{version}-1")
    return found


def nvidia_for_rhel():
    """By stream."""
    streams = {}
    for version in ("570.195.03-1", "580.95.05-1", "580.105.08-1"):
        fabric = (
            ("nvidia-fabric-manager", "libnvidia-nscq-570")
            if version < "580"
            else ("nvidia-fabricmanager", "libnvidia-nscq")
        )
        module = _module("kmod-nvidia-open-dkms", version)
        own = [module, _tools("nvidia-driver-cuda", version, module.name), *_fabric(fabric, version)]
        streams.setdefault(f"{version[:3]}-open", []).extend(own)
    return streams


def amd():
    return [Package("amdgpu-dkms", "6.16.6-1", {f"{MODULES}/amdgpu.ko": "6.16.6"}, (("dkms", None),))]


def toolkit():
    spec = "/var/run/cdi/nvidia.yaml"
    program = f"#!/bin/sh\n[ $2 = list ] && exec cat {spec}\nmkdir -p /var/run/cdi; echo nvidia.com/gpu=all > {spec}\n"
    files = {"/usr/bin/nvidia-ctk": program, "/usr/bin/nvidia-container-runtime": '#!/bin/sh\nexec runc "$@"\n'}
    others = ("nvidia-container-toolkit", "libnvidia-container-tools", "libnvidia-container1")
    return [
        Package("nvidia-container-toolkit-base", "1.17.8-1", files),
        *(Package(each, "1.17.8-1") for each in others),
    ]


def cuda_tools(nccl="libnccl2"):
    """NCCL's newest build is for CUDA 13, under the same name."""
    dcgm = "datacenter-gpu-manager-4"
    core = Package(f"{dcgm}-core", "4.4.1-1", _unit("nvidia-dcgm"))
    names = (f"{dcgm}-proprietary", f"{dcgm}-proprietary-cuda12", "libcublas-12-9", "cuda-cudart-12-9")
    return [
        core,
        Package(f"{dcgm}-cuda12", "4.4.1-1", needs=((core.name, None),)),
        *(Package(name, "1.0-1") for name in names),
        Package("libnccl-devel", "2.27.7-1+cuda12.9"),
        *(Package(nccl, each) for each in ("2.26.2-1+cuda12.8", "2.27.7-1+cuda12.9", "2.28.3-1+cuda13.0")),
    ]
