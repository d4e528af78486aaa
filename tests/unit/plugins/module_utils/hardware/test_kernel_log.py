"""The kernel's lines about cards, and what they mean for a burn-in."""

from __future__ import annotations

import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.events import judge_event
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.verdict import judge
from ansible_collections.accel.fleet.plugins.module_utils._hardware.kernel_events import Events
from ansible_collections.accel.fleet.plugins.module_utils._hardware.kernel_log import KernelLog
from ansible_collections.accel.fleet.tests.lab import collected
from ansible_collections.accel.fleet.tests.lab.chunks import chunks


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("xid119_gsp", [("0000:9b:00", 5, "xid")]),
        ("xid79_aer", [("0000:00:02", 1, "fabric_fault"), ("0000:02:00", 1, "lost")]),
        ("off_bus_without_xid", [("0000:b3:00", 1, "lost")]),
        (
            "xid64_94_sxid_pcie_lines",
            [
                ("0000:0f:00", 1, "xid"),
                ("0000:0f:00", 1, "xid_remap_failed"),
                ("0000:9c:00", 1, "adapter_link_narrow"),
                ("0000:85:00", 1, "fabric_event"),
            ],
        ),
    ],
)
def test_kernel_lines(raw, name, expected):
    events = Events()
    for chunk in chunks(raw(f"kernel_{name}.log") + b"\n", random.Random(1)):
        events.feed(chunk)
    assert [(event["slot"], event["count"], judge_event(event)["code"]) for event in events.all()] == expected


def test_the_details_of_a_nonfatal_sxid_are_not_fatal():
    events = Events()
    for text in ("Non-fatal, Link 46 MC TS crumbstore MCTO", "Severity 0 Engine instance 46", "Data {0x0, 0x1}"):
        events.feed(f"nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 28006, {text}\n".encode())
    assert [judge_event(event)["verdict"] for event in events.all()] == ["warn"]


def test_the_two_lines_of_a_lost_card_are_one_event():
    events = Events()
    events.feed(
        b"NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"
        b"NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.\n"
    )
    assert [event["count"] for event in events.all()] == [1]


def test_amd_faults_in_the_kernel_log():
    events = Events()
    events.feed(b"amdgpu 0000:10:00.0: amdgpu: 0 uncorrectable hardware errors detected in total in umc block\n")
    events.feed(b"amdgpu 0000:20:00.0: amdgpu: GPU reset begin!\n")
    job, evidence = collected.node(2)
    evidence["kernel"]["events"] = events.all()
    assert [[reason["code"] for reason in card["reasons"]] for card in judge(job, evidence)["cards"]] == [
        [],
        ["driver_reset"],
    ]


def test_a_rotated_kernel_log_is_followed_and_not_called_whole(tmp_path):
    path = tmp_path / "var/log/kern.log"
    path.parent.mkdir(parents=True)
    path.touch()
    log = KernelLog(tmp_path)
    path.rename(path.with_suffix(".1"))
    path.write_text("NVRM: Xid (PCI:0000:10:00): 48, a double-bit error\n")
    assert log.catch_up() is False
    assert log.catch_up() is True
    assert log.record()["whole"] is False
    assert [event["code"] for event in log.record()["events"]] == [48]
