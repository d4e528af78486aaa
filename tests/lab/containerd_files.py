"""containerd's file in the form that each installer leaves it. The texts are ours."""

from __future__ import annotations

CRI_2, CRI_3 = 'plugins."io.containerd.grpc.v1.cri"', "plugins.'io.containerd.cri.v1.runtime'"
SPEC = "/etc/containerd/cri-base.json"
BASE = '{{ template "base" . }}'

# Releases 2.22 to 2.27 start the options' names with a small letter.
KUBESPRAY = f"""version = 2
oom_score = 0

[plugins]
  [{CRI_2}]
    max_container_log_line_size = -1
    [{CRI_2}.containerd]
      default_runtime_name = "runc"
      [{CRI_2}.containerd.runtimes]
        [{CRI_2}.containerd.runtimes.runc]
          runtime_type = "io.containerd.runc.v2"
          runtime_engine = ""
          base_runtime_spec = "{SPEC}"

          [{CRI_2}.containerd.runtimes.runc.options]
            systemdCgroup = true
            binaryName = "/usr/local/bin/runc"
    [{CRI_2}.registry]
      config_path = "/etc/containerd/certs.d"
"""
# The same after an earlier release of ours, which wrote both spellings.
KUBESPRAY_SPOILED = f"""{KUBESPRAY}
[{CRI_2}.containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"
[{CRI_2}.containerd.runtimes.nvidia.options]
  SystemdCgroup = false
  BinaryName = "/usr/bin/nvidia-container-runtime"
  binaryName = "/usr/local/bin/runc"
  systemdCgroup = true
"""
# Docker's package, once its user has turned Kubernetes' interface on.
DOCKER = '# A licence.\n\ndisabled_plugins = []\n\n#root = "/var/lib/containerd"\n\n#[grpc]\n#  uid = 0\n'
COMPACT = f"""version = 2
[{CRI_2}]
containerd.default_runtime_name = "runc"  # dotted
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options = {{ SystemdCgroup = true }}  # inline
"""
VERSION_1 = """[plugins.cri.containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins.cri.containerd.runtimes.runc.options]
  SystemdCgroup = true
"""


def kubeadm(default):
    """What `containerd config default` prints, with the cgroup driver that kubeadm's manual asks for."""
    lines = [line for line in default.splitlines(keepends=True) if "SystemdCgroup" not in line]
    return "".join(line + ("SystemdCgroup = true\n" if "runc.options]" in line else "") for line in lines)


def rancher(version, has_systemd):
    """What k3s and RKE2 generate when they have found NVIDIA's runtime."""
    cri, text = CRI_2 if version == 2 else CRI_3, f"# Generated.\nversion = {version}\n"
    for name, program in (("runc", ""), ('"nvidia"', 'BinaryName = "/usr/bin/nvidia-container-runtime"')):
        text += f'\n[{cri}.containerd.runtimes.{name}]\n  runtime_type = "io.containerd.runc.v2"\n'
        text += f"[{cri}.containerd.runtimes.{name}.options]\n  {program}\n"
        text += f"  SystemdCgroup = {str(has_systemd).lower()}\n"
    return text
