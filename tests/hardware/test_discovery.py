"""Discovery on this machine's real accelerators. It only reads, and needs only pytest and nvidia-ml-py."""

from __future__ import annotations

import shutil
import subprocess
import sys

import pytest

from plugins.module_utils._hardware.discover import BACKENDS, discover
from plugins.module_utils._hardware.health import Overrides
from plugins.module_utils._hardware.isolation import Deadline, in_processes
from plugins.module_utils._hardware.pci import Selection
from plugins.module_utils._hardware.watch import Watch
from plugins.module_utils._labels import fleet, gfd, syntax

# What does not move between two readings of an idle or a busy card.
STEADY = (
    "index uuid serial product family firmware minor compute_capability memory_total_mib mig nvlink "
    "fabric remapped_rows repair retired_pages virtualization power_limit_w "
    "part_number module_id persistence inforom_valid"
).split()


@pytest.fixture(scope="module")
def facts(root):
    found = discover(root, 120)
    if not found["devices"]:
        pytest.skip("this machine has no accelerator")
    return found


def ready(facts, vendor):
    cards = [card for card in facts["devices"] if card["vendor"] == vendor and card["state"] == "ready"]
    if not cards:
        pytest.skip(f"this machine has no working {vendor} card")
    return cards


def test_every_probe_answers(facts):
    assert facts["problems"] == []


def test_the_labels_are_valid(facts):
    labels = {**fleet.labels(facts), **gfd.labels(facts, "mixed", [])}
    assert syntax.checked(labels, "labels")["accel.fleet/count"] == str(len(facts["devices"]))


def test_nvidia_cards_are_as_nvidia_smi_lists_them(facts):
    cards = ready(facts, "nvidia")
    query = ["nvidia-smi", "--query-gpu=uuid,name,memory.total,driver_version", "--format=csv,noheader,nounits"]
    rows = [
        line.split(", ")
        for line in subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    ]
    version = facts["drivers"]["nvidia"]["version"]
    assert sorted(
        [card["uuid"], card["product"], str(card["memory_total_mib"] or "[N/A]"), version] for card in cards
    ) == sorted(rows)


def test_nvml_and_nvidia_smi_give_the_same_records(facts, root, monkeypatch):
    pytest.importorskip("pynvml")
    by_nvml = ready(facts, "nvidia")
    monkeypatch.setitem(sys.modules, "pynvml", None)
    by_tool = ready(discover(root, 120), "nvidia")
    assert [{key: card[key] for key in STEADY} for card in by_nvml] == [
        {key: card[key] for key in STEADY} for card in by_tool
    ]


def test_ascend_chips_are_as_npu_smi_maps_them(facts):
    chips = ready(facts, "huawei")
    program = shutil.which("npu-smi") or shutil.which("npu-smi", path="/usr/local/bin:/usr/local/sbin")
    mapping = subprocess.run([program, "info", "-m"], capture_output=True, text=True, check=True).stdout
    assert len(chips) == sum("Ascend" in line or "MiniD" in line for line in mapping.splitlines())
    assert all(chip["memory_total_mib"] and chip["family"] for chip in chips)


def test_amd_cards_have_their_sizes(facts):
    assert all(card["memory_total_mib"] for card in ready(facts, "amd"))


def test_the_agents_samples_agree_with_the_facts(facts, root):
    for vendor in {card["vendor"] for card in facts["devices"] if card["state"] == "ready"} & set(BACKENDS):
        # In a process of its own, since it keeps the driver open.
        def sample_twice(vendor=vendor):
            watch = Watch(root, vendor, Selection(), Overrides())
            return watch.sample(), watch.sample()

        first, second = in_processes({"": sample_twice}, Deadline(180))[""]
        assert [card["uuid"] for card in first["devices"]] == [
            card["uuid"] for card in facts["devices"] if card["vendor"] == vendor
        ]
        assert "devices" not in second
        assert first["problems"] == []
        assert all(0 < readings["temperature_c"] < 120 for readings in second["readings"])
