"""Health as the vendors judge it, and the facts that a technician needs."""

from __future__ import annotations

import shutil

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._hardware.occupancy import hidden_workload
from ansible_collections.accel.fleet.plugins.module_utils._labels.expect import shortfalls
from ansible_collections.accel.fleet.tests.lab.probe import column, facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines
from ansible_collections.accel.fleet.tests.lab.sim.machines import Bridge

both_readers = pytest.mark.parametrize("has_binding", [False, True], ids=["nvidia-smi", "nvml"])


def codes(part):
    return [finding["code"] for finding in part["findings"]]


def changed(machine, count=None, **changes):
    machine.cards = machine.cards[:count]
    for card in machine.cards:
        vars(card).update(changes)
    return machine


def put(node, files, card=None):
    folder = node.root if card is None else node.root / "sys/bus/pci/devices" / node.machine.cards[card].address
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")


@both_readers
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"nvlinks_down": 5}, ["nvlink_down"]),  # on every card, as when a switch is lost
        ({"fabric_mask": 0x1AA}, []),
        ({"fabric_mask": 0x1A9}, ["fabric_degraded"]),
        ({"fabric_mask": 0x19A}, ["fabric_not_ready"]),
        ({"fabric_mask": 0x2AA}, ["fabric_not_ready"]),
        ({"remapped_rows": 511}, []),
        ({"remapped_rows": 512}, ["remap_failed"]),
        ({"inforom_corrupt": True}, ["inforom_corrupt"]),
        ({"virtualization": "VGPU"}, []),
        ({"virtualization": "VGPU", "licensed": False}, ["unlicensed"]),
        ({"throttle": 0x8}, ["hardware_slowdown"]),  # it is there at the second reading too
    ],
)
def test_nvidia_findings(discover, has_binding, changes, expected):
    facts = discover(changed(machines.h100(2, has_binding=has_binding), **changes))
    assert list(map(codes, facts["devices"])) == [expected] * 2


def test_a_slowdown_without_a_cause_must_be_seen_twice(simulate):
    node = simulate(changed(machines.h100(1), throttle=0x8))
    tool, first = node.bin / "nvidia-smi", node.bin / "first"
    shutil.copy(tool, first)
    node.machine.cards[0].throttle = 0x1
    node.refresh()
    tool.rename(node.bin / "later")
    tool.write_text(
        f'#!/bin/sh\n[ -e {tool}.seen ] && exec {node.bin}/later "$@"\n: > {tool}.seen; exec {first} "$@"\n'
    )
    tool.chmod(0o755)
    assert column(facts_of(node), "health") == ["ok"]


@pytest.mark.parametrize(
    ("changes", "count", "option", "expected", "health"),
    [
        ({"nvlinks_down": 12}, 2, None, 12, "failed"),
        ({"nvlinks_down": 12}, 2, 0, 0, "ok"),
        ({"nvlinks_down": 4}, 2, 8, 8, "ok"),
        ({"nvlinks_down": 12}, 1, None, None, "ok"),
        ({"nvlinks_down": 12, "virtualization": "Pass-Through"}, 2, None, None, "ok"),
        ({"nvlinks_down": 12, "ids": "10de:20b5"}, 2, None, None, "ok"),
    ],
)
def test_the_nvlinks_of_a100s_without_a_switch(discover, changes, count, option, expected, health):
    facts = discover(changed(machines.a100_mig(()), count, nvlinks=12, **changes), expected_nvlinks=option)
    assert (facts["devices"][0]["nvlinks_expected"], facts["health"]) == (expected, health)


@both_readers
@pytest.mark.parametrize("has_margins", [False, True])
def test_what_a_technician_needs_of_an_nvidia_card(discover, has_binding, has_margins):
    machine = changed(machines.h100(1, has_binding=has_binding), slot="12", memory_temperature=41)
    facts = discover(changed(machine, has_margins=has_margins))
    (card,) = facts["devices"]
    assert (facts["count"], facts["health"], card["pci"]["local_cpus"]) == (1, "ok", "0-47")
    assert (card["slot"], card["module_id"], card["part_number"]) == ("12", 2, "692-2G520-0200-000")
    limits = {"core": 87, "memory": None if has_margins else 95, "hotspot": None, "slowdown": 89, "shutdown": 95}
    assert (card["memory_temperature_c"], card["temperature_limits"]) == (41, limits)


def test_limits_are_not_worked_out_from_a_margin_under_load(discover):
    (card,) = discover(changed(machines.h100(1, has_binding=True), has_margins=True, milliwatts=650_000))["devices"]
    assert (card["temperature_margin_c"], card["temperature_limits"]) == (53, None)


@both_readers
@pytest.mark.parametrize("version", ["575.57.08", "580.105.08"])
def test_the_time_spent_throttled(discover, has_binding, version):
    machine = changed(machines.h100(1, has_binding=has_binding, driver_version=version), slowdown_us=(1, 2, 3))
    assert column(discover(machine), "slowdown_us") == [{"sw_thermal": 1, "hw_thermal": 2, "hw_power_brake": 3}]


@pytest.mark.parametrize(
    ("count", "down", "health"), [(8, 0, "ok"), (8, 5, "failed"), (8, 18, "failed"), (2, 5, "failed"), (1, 18, "ok")]
)
def test_the_nvlinks_of_a_guest_that_sees_no_switch(discover, count, down, health):
    machine = changed(machines.h100(count), virtualization="Pass-Through", nvlinks_down=down)
    machine.others = []
    assert discover(machine)["health"] == health


def test_what_a_technician_needs_of_other_vendors(discover):
    (amd,), (ascend,) = (discover(changed(each(), 1))["devices"] for each in (machines.mi300x, machines.ascend_910b))
    assert (amd["part_number"], amd["memory_temperature_c"]) == ("102-G30211-00", 38)
    assert amd["temperature_limits"] == {"core": 100, "memory": 105, "hotspot": 100, "slowdown": None, "shutdown": 110}
    assert (ascend["part_number"], ascend["slot"], ascend["memory_temperature_c"]) == ("IT21HMDC_Bin6", "0", 39)


SWITCH = (Bridge("0000:10:01.0"), Bridge("0000:11:00.0"), Bridge("0000:12:00.0"))


@pytest.mark.parametrize(
    ("changes", "iommu", "expected"),
    [
        ({}, "identity", []),
        ({}, "DMA-FQ", ["iommu_translated"]),
        ({"persistence": False}, None, ["persistence_off"]),
        ({"bridges": (*SWITCH[:2], Bridge("0000:12:00.0", has_acs=True))}, None, ["acs_enabled"]),
        ({"bridges": (Bridge("0000:10:01.0", has_acs=True),)}, None, []),
        ({"bridges": (Bridge("0000:10:01.0", width=4), *SWITCH[1:])}, None, ["upstream_link_narrow"]),
        ({"bridges": (*SWITCH[:2], Bridge("0000:12:00.0", has_acs=True)), "virtualization": "Pass-Through"}, "DMA", []),
    ],
)
def test_host_findings_are_warnings_with_a_remedy(discover, changes, iommu, expected):
    machine = machines.h100(2, iommu=iommu)
    vars(machine.cards[0]).update({"bridges": SWITCH, **changes})
    facts = discover(machine)
    assert (codes(facts), facts["health"]) == (expected, "ok")
    assert all(each["remedy"] for each in facts["findings"])


def test_a_guests_link_is_judged_only_against_its_peers(discover):
    machine = changed(machines.h100(2), virtualization="Pass-Through", link_width=8)
    facts = discover(machine)
    assert codes(facts) == []
    assert facts["host"]["guest"] is True
    assert facts["devices"][0]["pci"]["link_width_max"] is None
    machine.cards[0].link_width = 16
    assert codes(discover(machine)) == ["upstream_link_narrow"]


@both_readers
def test_a_gb10_has_the_hosts_memory_and_no_link(simulate, has_binding):
    machine = machines.h100(1, has_binding=has_binding)
    machine.others = []
    node = simulate(changed(machine, ids="10de:2e12", memory=None, link_width=1, nvlinks=0, fabric_state=0))
    put(node, {"proc/meminfo": "MemTotal:  125829120 kB\nMemAvailable:  104857600 kB"})
    (card,) = facts_of(node)["devices"]
    assert card["memory_total_mib"] == 122880
    assert card["memory_used_mib"] == 20480
    assert card["unified_memory"] is True
    assert (card["pci"]["link_width"], card["health"], hidden_workload(card)) == (None, "ok", None)


def test_impossible_readings_are_null(discover):
    machine = changed(machines.h100(1, has_binding=True), temperature=0, milliwatts=2**32 - 1, replays=2**32 - 1)
    (card,) = discover(machine)["devices"]
    assert (card["temperature_c"], card["power_w"], card["pci"]["replay_count"]) == (None, None, None)


def test_a_board_without_pci_or_tools_is_never_taken_for_a_host_without_cards(simulate):
    jetson, wsl = simulate(machines.Machine()), simulate(machines.Machine())
    put(jetson, {"etc/nv_tegra_release": "# R35", "sys/firmware/devicetree/base/model": "Jetson AGX Orin"})
    put(wsl, {"dev/nvidia0": ""})
    assert column(facts_of(jetson), "product") == ["Jetson AGX Orin"]
    assert {key: facts_of(wsl)[key] for key in ("count", "health")} == {"count": None, "health": "unknown"}


@pytest.mark.parametrize(
    ("files", "counts", "expected"),
    [
        ({"ras/aca_umc": "ue: 2\nce: 7\nde: 0", "ras/aca_gfx": "ue: 1\nce: 0\nde: 0"}, (3, 7, 0), ["ecc_uncorrected"]),
        ({"ras/umc_err_count": "ue: 0\nce: 7\nde: 4"}, (0, 7, 4), ["ecc_deferred"]),
        ({"ras/umc_err_count": "ue: 0\nce: 7", "ras/aca_umc": "ue: 0\nce: 7\nde: 0"}, (0, 7, 0), []),
        ({}, (None, None, None), ["ecc_not_counted"]),
    ],
)
def test_amds_ecc_counters(simulate, files, counts, expected):
    node = simulate(changed(machines.mi300x(), 1))
    shutil.rmtree(node.root / "sys/bus/pci/devices/0000:19:00.0/ras")
    put(node, files, card=0)
    (card,) = facts_of(node)["devices"]
    found = tuple((card["ecc"] or {}).get(f"{kind}_volatile") for kind in ("uncorrected", "corrected", "deferred"))
    assert (found, codes(card)) == (counts, expected)


def test_a_process_on_any_partition_of_an_amd_card_is_seen(simulate):
    node, kfd = simulate(changed(machines.mi300x(), 2)), "sys/class/kfd/kfd"
    partition = {"gpu_id": 777, "properties": f"location_id {0x19 << 8 | 3}\ndomain 0"}
    put(node, {f"{kfd}/topology/nodes/200/{name}": value for name, value in partition.items()})
    put(node, {f"{kfd}/proc/9/vram_777": 2 << 30, "proc/9/comm": "train"})
    assert column(facts_of(node), "processes") == [[{"pid": 9, "name": "train", "memory_mib": 2048}], []]


def test_an_mi300a_without_vram_files(simulate):
    node = simulate(changed(machines.mi300x(), 1, ids="1002:74a0"))
    for path in node.root.glob("sys/bus/pci/devices/*/mem_info_vram_*"):
        path.unlink()
    put(node, {"mem_info_gtt_total": 96 << 30, "mem_info_gtt_used": 1 << 30}, card=0)
    put(node, {"sys/class/kfd/kfd/topology/nodes/25/mem_banks/0/properties": f"size_in_bytes {125 << 30}"})
    (card,) = facts_of(node)["devices"]
    assert (card["health"], card["memory_total_mib"], card["memory_used_mib"]) == ("ok", 128000, 1024)


def test_an_amd_cards_link_is_the_narrowest_up_to_its_slot(discover):
    own_switch = (Bridge("0000:17:00.0", "1022", width=4), Bridge("0000:18:00.0", "1022"))
    (card,) = discover(changed(machines.mi300x(), 1, bridges=(Bridge("0000:10:01.0", width=4), *own_switch)))["devices"]
    assert (card["pci"]["link_width"], card["pci"]["link_width_max"]) == (4, 16)


@pytest.mark.parametrize(
    ("status", "code", "health", "said"),
    [
        ("Warning", "80E01805", "warning", "NotHandleFault"),
        ("Alarm", "80E01805", "warning", "NotHandleFault"),
        ("Warning", "80E3A201", "failed", "technician"),
        ("Alarm", "12345678", "failed", "12345678 (unknown)"),
    ],
)
def test_ascends_fault_codes(simulate, status, code, health, said):
    node = simulate(changed(machines.ascend_910b(), 1, health=status))
    tool = node.bin / "npu-smi"
    tool.write_text(tool.read_text().replace("80E01801", code))
    (card,) = facts_of(node)["devices"]
    assert card["health"] == health
    assert said in card["findings"][0]["message"]


@pytest.mark.parametrize(
    ("vendor", "used", "listed", "busy", "is_in_use"),
    [
        ("nvidia", 40960, [], 0, True),
        ("nvidia", 40960, [2000], 0, True),
        ("nvidia", 40960, [40500], 100, False),
        ("nvidia", 600, [], 100, True),
        ("nvidia", 0, [], 100, False),  # an idle L40S was captured so
        ("nvidia GB200", 40960, [], 0, False),
        ("nvidia GB200", 40960, [], 100, True),
        ("amd", 283, [], 60, False),
        ("huawei", 3400, [], 60, False),
        ("huawei", 19319, [], 0, True),
    ],
)
def test_a_workload_that_the_driver_does_not_list(vendor, used, listed, busy, is_in_use):
    card = {"vendor": vendor.split()[0], "product": vendor, "memory_total_mib": 65536}
    card.update(memory_used_mib=used, utilization_percent=busy)
    assert bool(hidden_workload({**card, "processes": [{"memory_mib": each} for each in listed]})) == is_in_use


def test_expecting_firmware_nvlinks_and_rdma_ports(discover):
    facts = discover(changed(machines.h100(2), nvlinks_down=2))
    assert shortfalls(facts, {"firmware": ">=96.00.74.00.0D", "nvlinks": 16, "rdma_ports": 1}) == []
    assert shortfalls(facts, {"firmware": ">=96.00.BC", "nvlinks": 18, "rdma_ports": 2}) == [
        "expected firmware >=96.00.BC, found 96.00.99.00.01",
        "expected 18 NVLinks on each card, found 16",
        "expected 2 active RDMA ports, found 1; not active: mlx5_1/1 (down)",
    ]
