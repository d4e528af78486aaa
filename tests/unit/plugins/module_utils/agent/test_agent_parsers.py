from __future__ import annotations

import json
import re

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._agent.install import settings
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes import cgroups, hami, pods
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes.kube import read_kubeconfig
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.tests.lab.agent_records import GPU, pod


@pytest.fixture
def annotations(capture):
    return lambda name: dict(line.split(": ", 1) for line in capture(f"telemetry/{name}.txt").splitlines())


def granted(tmp_path, item):
    workloads = pods.from_api([item], tmp_path)
    grants = workloads.pods["u"].grants or {}
    return {name: [each.memory_mib for each in own] for name, own in grants.items()}, len(workloads.malformed)


def test_node_captures(annotations):
    def read(name):
        return [
            card
            for key, text in annotations(name).items()
            if hami.REGISTRATION.fullmatch(key)
            for card in hami.registrations(text)
        ]

    assert [each[1:8] for each in read("node-7field-unhealthy")] == [
        (10, memory, 100, "NVIDIA-NVIDIA GeForce RTX 2080 Ti", False, None, "hami-core") for memory in (11264, 22528)
    ]
    assert [each[1:8] for each in read("node-9field-scaled-mig")] == [
        (10, 258787, 500, "NVIDIA-NVIDIA H20-3e", True, n % 8, "mig") for n in range(1, 9)
    ]
    assert [each[1:8] for each in read("node-json")] == [
        (10, 97887, 100, "NVIDIA RTX PRO 6000 Blackwell Server Edition", True, 0, "hami-core")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GPU-a,10,100,NVIDIA-T4,true:", (10, 100, 100, "NVIDIA-T4", True)),
        ("GPU-a,10,100,300,NVIDIA-T4,true:", (10, 100, 300, "NVIDIA-T4", True)),
        ('[{"id": "GPU-a", "count": 10, "devmem": 100}]', (10, 100, 0, "", False)),
    ],
)
def test_other_registrations(text, expected):
    assert [each[1:6] for each in hami.registrations(text)] == [expected]


def test_pod_captures(annotations, tmp_path):
    queue = annotations("pod-two-containers")
    assert granted(tmp_path, pod(queue, {"a": GPU, "b": GPU})) == ({}, 0), "the work queue is not counted"
    lasting = {key.replace("to-allocate", "allocated"): text for key, text in queue.items()}
    assert granted(tmp_path, pod(lasting, {"a": GPU, "b": GPU})) == ({"a": [3000], "b": [5000]}, 0)
    five = {name: GPU if name == "b" else {} for name in "abcde"}
    assert granted(tmp_path, pod(annotations("pod-placeholder-slots"), five)) == ({"b": [1000]}, 0)
    assert granted(tmp_path, pod(annotations("pod-short-record"), {"a": GPU})) == ({}, 1)
    npu = pod(annotations("pod-ascend310p"), {"a": {"huawei.com/Ascend310P": "1"}})
    assert granted(tmp_path, npu) == ({"a": [8192]}, 0)
    ((mig,),) = hami.slots(annotations("pod-mig-suffix")["hami.io/vgpu-devices-allocated"])
    assert mig == ("GPU-9192ed3d-b840-cb99-dfe0-2212e49ee1ed", "NVIDIA", 10240, 0)


@pytest.mark.parametrize(
    ("text", "limits", "init_exit", "expected"),
    [
        (";g,N,1,0:;;", {"init": {}, "a": GPU, "b": {}}, None, {"a": [1]}),
        ("g,N,1,0:;;", {"init": {}, "a": GPU, "b": {}}, None, {"a": [1]}),
        ("g,N,1,0:;g,N,2,0:;", {"init": GPU, "a": GPU}, None, {"init": [1], "a": [2]}),
        ("g,N,1,0:;g,N,2,0:;", {"init": GPU, "a": GPU}, 0, {"a": [2]}),
        (
            "g,N,1,0:g,N,2,0:g,N,3,0:;",
            {"init": {}, "a": {"nvidia.com/gpu": "2"}, "b": GPU},
            None,
            {"a": [1, 2], "b": [3]},
        ),
        (";g,N,1,0:;", {"init": {}, "a": {}, "b": {"example.com/card": "1"}}, None, {"b": [1]}),
    ],
)
def test_slots_find_their_containers(tmp_path, text, limits, init_exit, expected):
    state = {"initContainerStatuses": [{"name": "init", "state": {"terminated": {"exitCode": init_exit}}}]}
    assert granted(tmp_path, pod({"4pd.io/vgpu-devices-allocated": text}, limits, ["init"], state)) == (expected, 0)


def test_cgroup_captures(capture):
    rows = [line.split("\t") for line in capture("telemetry/SOURCES.tsv").splitlines() if line.startswith("cgroup")]
    for name, *_rest, reading in rows:
        text, expected = capture(f"telemetry/{name}"), re.findall(r"[Pp]od (\S+), container (\w+)", reading)
        assert [cgroups.owner(each) for each in (text.splitlines() if len(expected) > 1 else [text])] == expected
    assert len(rows) == 6


def test_other_cgroups():
    uid, outer, inner = "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "a" * 64, "b" * 64
    assert cgroups.owner(f"0::/docker/{outer}/kubepods/pod{uid}/crio-{inner}.scope/container") == (uid, inner)
    assert cgroups.owner(f"0::/docker/{outer}/kubepods/pod{uid}/crio-conmon-{inner}.scope") == (uid, None)
    assert cgroups.owner("0::/system.slice/slurmstepd.scope/job_7/step_0") == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        "clusters:\r\n- cluster:\r\n    server: https://[::1]:6443/k8s # ours\r\n"
        "# token: old\r\nusers:\r\n- user:\r\n    token: 'a.b-c='\r\n",
        "clusters: [{cluster: {server: https://[::1]:6443/k8s}}]\nusers: [{user: {token: a.b-c=}}]",
        json.dumps(
            {"clusters": [{"cluster": {"server": "https://[::1]:6443/k8s"}}], "users": [{"user": {"token": "a.b-c="}}]},
            separators=(",", ":"),
        ),
    ],
)
def test_kubeconfigs(text):
    assert read_kubeconfig(text) == {"server": "https://[::1]:6443/k8s", "token": "a.b-c="}


def test_listen_addresses():
    assert [settings.listen_address(text) for text in ("9000", ":9000", "[::1]:9000", "127.0.0.1")] == [
        ("", 9000),
        ("", 9000),
        ("::1", 9000),
        ("127.0.0.1", 9435),
    ]
    with pytest.raises(FleetError, match="Give a port"):
        settings.listen_address("70000")
