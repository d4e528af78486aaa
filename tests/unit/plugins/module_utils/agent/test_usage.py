"""Which container has how much of a card."""

from __future__ import annotations

import json

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes import hami, pods
from ansible_collections.accel.fleet.plugins.module_utils._agent.outputs import usage
from ansible_collections.accel.fleet.plugins.module_utils._node.allocations import Entry
from ansible_collections.accel.fleet.tests.lab.agent_records import GPU, card, pod


def test_ids_are_compared_whole():
    chip = card(vendor="huawei", uuid=None, ascend={"physical_id": 1})
    assert usage.is_named(chip, "Ascend910B-1")
    assert not usage.is_named(chip, "Ascend910B-10")
    assert usage.is_named(chip, "Ascend910B4-1-1")
    assert not usage.is_named(card(), "GPU-a-3")


@pytest.mark.parametrize(
    ("owners", "expected"),
    [
        ([], (0, 0)),
        ([["u", "c1"]], (5, 70)),
        ([["u", "c1"], [None, None]], (5, None)),
        ([[None, None]], (0, 0)),
        ([None], (None, None)),
        ([["u", "a container that has just started"]], (None, None)),
    ],
)
def test_use_that_is_unknown_is_not_zero(owners, expected):
    workloads = pods.Workloads(
        {"u": pods.Pod("u", "n", "p", {"c1": "a"}, {"a": [hami.Grant("GPU-a", "NVIDIA", 10, 0)]})}
    )
    (share,) = usage.shares(card(processes=[{"owner": owner, "memory_mib": 5} for owner in owners]), workloads)
    assert (share.memory_used, share.cores_used) == expected


def test_device_plugin_ids():
    def granted_memory(own, resource, device_id):
        workloads = pods.Workloads({"u": pods.Pod("u", "n", "p", {})}, [Entry("u", "a", resource, [device_id])])
        return [share.memory_granted for share in usage.shares(own, workloads)]

    chip = card(vendor="huawei", ascend={"physical_id": 0})
    assert [
        granted_memory(chip, "huawei.com/Ascend910", each)
        for each in ("Ascend910-0", "Ascend910-2c-100-0", "Ascend910-2c-100-10")
    ] == [[100], [None], []]
    assert [granted_memory(card(), f"nvidia.com/{name}", "0") for name in ("gpu", "rdma_shared")] == [[100], []]
    assert [granted_memory(card(), "nvidia.com/gpu", each) for each in ("nvidia2/vgpu1", "nvidia0")] == [[100], []]


@pytest.mark.parametrize(("started", "holder"), [(["init"], "init"), (["init", "main"], "main")])
def test_a_card_that_an_init_container_hands_on_counts_once(tmp_path, started, holder):
    entries = [
        {"PodUID": "ab", "ContainerName": name, "ResourceName": "nvidia.com/gpu", "DeviceIDs": ["GPU-a"]}
        for name in ("main", "init")
    ]
    checkpoint = tmp_path / "var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_text(json.dumps({"Data": {"PodDeviceEntries": entries}}))
    states = [{"name": name, "containerID": f"c://{name}"} for name in started]
    item = pod(
        {}, {"init": GPU, "main": GPU}, ["init"], {"initContainerStatuses": states[:1], "containerStatuses": states[1:]}
    )
    item["metadata"]["uid"] = "ab"
    assert [share.container for share in usage.shares(card(), pods.from_api([item], tmp_path))] == [holder]
