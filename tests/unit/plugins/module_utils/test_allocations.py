"""Finding the kubelet, and the cards that it or Slurm has given out."""

from __future__ import annotations

import json
import os

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes import pods
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes.allocated import Allocated
from ansible_collections.accel.fleet.plugins.module_utils._node import allocations, kubelet, resources
from ansible_collections.accel.fleet.tests.lab.agent_records import card

UID = "0a1b2c3d-0000-1111-2222-333344445555"
CARDS = [card(uuid=f"GPU-{name}", pci={"address": f"0000:0{name}:00.0"}, place=name) for name in "ab"]
POD = f"the pod with uid {UID}"
MICROK8S = {
    "proc/9/comm": "kubelite\n",
    "proc/9/cmdline": "/snap/microk8s/7/kubelite\0--kubelet-args-file=/var/snap/microk8s/7/args/kubelet\0",
    "proc/9/environ": "SNAP_COMMON=/data\0",
    "var/snap/microk8s/7/args/kubelet": "--fail-swap-on=false\n--root-dir=${SNAP_COMMON}/k\n",
}


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def allocate(root, resource, ids, folder="var/lib/kubelet", group=f"kubepods/pod{UID}"):
    entry = {"PodUID": UID, "ContainerName": "main", "ResourceName": resource, "DeviceIDs": {"0": ids}}
    checkpoint = f"{folder}/device-plugins/kubelet_internal_checkpoint"
    make(root, {checkpoint: json.dumps({"Data": {"PodDeviceEntries": [entry]}}), f"sys/fs/cgroup/{group}/x": ""})
    return root / checkpoint


def holders(root):
    return [allocations.holder(root, each, CARDS) for each in CARDS]


@pytest.mark.parametrize(
    "signs",
    [
        {"proc/9/comm": "kubelet\n", "proc/9/cmdline": "/usr/bin/kubelet\0--root-dir=/old\0--root-dir=/data/k\0"},
        {"proc/9/comm": "kubelet\n", "proc/9/cmdline": "kubelet\0--root-dir\0/data/k/\0--v=2\0"},
        MICROK8S,
        {"proc/1/mounts": f"tmpfs /data/k/pods/{UID}/volumes/kubernetes.io~projected/kube-api-access-x tmpfs rw 0 0\n"},
    ],
    ids=["flag", "two words", "MicroK8s", "k3s, or stopped"],
)
def test_a_kubelet_with_another_root(tmp_path, signs):
    make(tmp_path, signs)
    assert not kubelet.is_present(tmp_path), "one that has not joined has no pods' folder"
    (tmp_path / "data/k/pods").mkdir(parents=True)
    assert kubelet.is_present(tmp_path)
    os.utime(allocate(tmp_path, "nvidia.com/gpu", ["GPU-a"]), (1, 1))
    assert holders(tmp_path) == [POD, None], "the checkpoint does not move with the root"
    allocate(tmp_path, "nvidia.com/gpu", ["GPU-b"], "data/k")
    assert holders(tmp_path) == [None, POD], "unless the kubelet is confined"


@pytest.mark.parametrize(
    "left",
    [
        "var/lib/kubelet/pods/x",
        "var/lib/kubelet/device-plugins/kubelet.sock",
        "etc/kubernetes/kubelet.conf",
        "var/lib/rancher/k3s/agent/kubelet.kubeconfig",
        "var/lib/k0s/kubelet/pods/x",
        "var/snap/microk8s/common/var/lib/kubelet/pods/x",
    ],
)
def test_a_kubelet_that_has_not_started_since_the_reboot(tmp_path, left):
    make(tmp_path, {"var/lib/kubelet/.kubelet-keep": "", "etc/kubernetes/manifests/.kubelet-keep": ""})
    assert not kubelet.is_present(tmp_path), "its package alone"
    make(tmp_path, {left: ""})
    assert kubelet.is_present(tmp_path)


@pytest.mark.parametrize(
    "group",
    [
        "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/"
        f"kubelet-kubepods-burstable-pod{UID.replace('-', '_')}.slice",
        f"memory/site/kubepods/burstable/pod{UID}",
    ],
)
def test_a_pod_under_another_cgroup_root_and_log_folder(tmp_path, group):
    allocate(tmp_path, "nvidia.com/gpu", ["GPU-a"], group=group)
    link = tmp_path / f"var/log/containers/train_team_main-{'c' * 64}.log"
    link.parent.mkdir(parents=True)
    link.symlink_to(f"/data/logs/team_train_{UID}/main/0.log")
    found = pods.from_node(tmp_path)
    assert found.pods == {UID: pods.Pod(UID, "team", "train", {"c" * 64: "main"})}
    assert [entry.ids for entry in found.plugin_entries] == [["GPU-a"]]


@pytest.mark.parametrize(
    ("resource", "device_id", "expected"),
    [
        ("nvidia.com/h100", "GPU-b::3", [None, POD]),
        ("example.com/card", "GPU-b", [None, POD]),
        ("volcano.sh/vgpu-number", "GPU-b-3", [POD, POD]),
        ("aliyun.com/gpu-mem", "GPU-b-_-7", [POD, POD]),
        ("nvidia.com/hostdev", "0000:5e:00.2", [None, None]),
        ("example.com/dongle", "0", [None, None]),
    ],
)
def test_renamed_and_shared_resources_keep_burns_and_holds_away(tmp_path, resource, device_id, expected):
    allocate(tmp_path, resource, [device_id])
    allocated = Allocated(tmp_path)
    allocated.update(CARDS, pods.Workloads())
    assert holders(tmp_path) == [allocated.by_place.get(place) for place in "ab"] == expected


def test_all_holds_yield_until_hamis_choice_is_known(tmp_path):
    allocate(tmp_path, "nvidia.com/gpu", ["GPU-b-3"])
    allocated = Allocated(tmp_path)
    allocated.update(CARDS, pods.Workloads())
    assert sorted(allocated.by_place) == ["a", "b"]


def test_names_of_resources():
    cards = (
        "nvidia.com/mig-1g.10gb nvidia.com/gpu.shared nvidia.com/GH100_H100_SXM5_80GB amd.com/cpx_nps4 huawei.com/npu "
        "huawei.com/Ascend910B4-1-memory hygon.com/dcunum tencent.com/vcuda-core aws.amazon.com/neuroncore "
        "deviceclass.resource.kubernetes.io/gpu.example.com"
    )
    others = (
        "cpu hugepages-2Mi rdma/hca nvidia.com/rdma_shared_a nvidia.com/mlnxnics nvidia.com/sriov_ib huawei.com/roce "
        "aws.amazon.com/efa aliyun.com/eni deviceclass.resource.kubernetes.io/dra.net"
    )
    assert [name for name in f"{cards} {others}".split() if resources.is_card(name)] == cards.split()
    assert resources.is_card("nvidia.com/ib-a100", ["NVIDIA.com/ib-*"])


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ("system.slice/slurmstepd.scope/job_7", "Slurm's job_7"),
        ("system.slice/slurmstepd.scope/s5K1KKYAYG5D00", "Slurm's job s5K1KKYAYG5D00"),
        ("slurm.slice/gpu01_slurmstepd.scope/job_7", "Slurm's job_7"),
        ("site.slice/site-jobs.slice/slurmstepd.scope/s5K1KKYAYG5D00", "Slurm's job s5K1KKYAYG5D00"),
        ("freezer/slurm_gpu01/uid_1000/job_7", "Slurm's job_7"),
        ("system.slice/slurmstepd.scope/system", None),
        ("system.slice/slurmstepd.scope/slurmd", None),
    ],
)
def test_slurms_cgroups(tmp_path, group, expected):
    make(tmp_path, {f"sys/fs/cgroup/{group}/cgroup.procs": ""})
    assert holders(tmp_path) == [expected] * 2
