from __future__ import annotations

import os
import shutil

import pytest
from ansible_collections.accel.fleet.tests.lab.probe import column, facts_of
from ansible_collections.accel.fleet.tests.lab.servers import wait_until
from ansible_collections.accel.fleet.tests.lab.sim import machines

both_readers = pytest.mark.parametrize("has_binding", [False, True], ids=["nvidia-smi", "nvml"])


def busy_h100(**settings):
    machine = machines.h100(**settings)
    card = machine.cards[1]
    card.used, card.utilization, card.throttle, card.ecc_uncorrected = 30000, 97, 0x24, 2
    card.processes = ((900, "python", 29000), (77, "trainer", 1000))
    card.nvlinks_down, card.remap_pending = 2, True
    card.cluster_uuid, card.clique = "00ab0001-0000-0000-0000-000000000001", 32766
    return machine


@pytest.mark.parametrize("build", [busy_h100, machines.a100_mig, machines.two_models])
def test_both_readers_give_the_same_record(simulate, build):
    with_binding = simulate(build(has_binding=True))
    (with_binding.bin / "nvidia-smi").unlink()
    facts = facts_of(with_binding)
    for device in facts["devices"]:
        assert device["nvlink_errors"] == (device["nvlink"] and {"crc": 0, "replay": 0, "recovery": 0})
        device["nvlink_errors"] = None  # only NVML gives these
    assert facts == facts_of(simulate(build()))
    assert facts["complete"]


def test_the_record(discover):
    facts = discover(busy_h100(has_binding=True))
    assert facts["drivers"] == {"nvidia": {"version": "580.105.08", "cuda_version": "13.0"}}
    card = facts["devices"][1]
    expected = {
        "index": 1,
        "state": "ready",
        "health": "failed",
        "product": "NVIDIA H100 80GB HBM3",
        "family": "hopper",
        "memory_total_mib": 81559,
        "memory_used_mib": 30000,  # without the driver's reservation
        "utilization_percent": 97,
        "power_w": 68.57,
        "throttle_reasons": ["sw_power_cap", "sw_thermal_slowdown"],
        "nvlink": {"active_links": 16},
        "processes": [
            {"pid": 77, "name": "trainer", "memory_mib": 1000},
            {"pid": 900, "name": "python", "memory_mib": 29000},
        ],
    }
    assert {name: card[name] for name in expected} == expected
    assert (card["pci"]["address"], card["pci"]["numa_node"]) == ("0000:3b:00.0", 0)
    assert card["fabric"]["cluster_uuid"] == "00ab0001-0000-0000-0000-000000000001"
    assert [finding["code"] for finding in card["findings"]] == [
        "ecc_uncorrected",
        "remap_pending",
        "thermal_slowdown",
        "nvlink_down",
    ]


@both_readers
def test_mig(discover, has_binding):
    card = discover(machines.a100_mig(has_binding=has_binding))["devices"][0]
    assert [each["profile"] for each in card["mig"]["instances"]] == ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
    assert (card["utilization_percent"], card["remapped_rows"], card["health"]) == (None, None, "ok")


@both_readers
@pytest.mark.parametrize(
    ("change", "health"),
    [
        ({"remap_failure": True}, "failed"),
        ({"unrepairable": True}, "failed"),
        ({"nvlinks_down": 18, "mig": ("7g.80gb",)}, "ok"),
        ({"throttle": 0x80}, "failed"),
        ({"throttle": 0x5}, "ok"),
        ({"fabric_state": 2}, "failed"),
        ({"nvlinks_down": 18}, "failed"),
        ({"memory": None}, "ok"),  # the GB10 has no memory of its own
    ],
)
def test_health(discover, has_binding, change, health):
    machine = machines.h100(2, has_binding=has_binding)
    vars(machine.cards[0]).update(change)
    facts = discover(machine)
    assert column(facts, "health") == [health, "ok"]
    assert facts["complete"] is True


@both_readers
def test_a_pcie_card_without_a_bridge_is_healthy(discover, has_binding):
    machine = machines.two_models(has_binding=has_binding)
    for card in machine.cards[1:]:
        card.ids = "10de:20b5"
    machine.cards[1].nvlinks_down = 12
    assert column(discover(machine), "health") == ["ok"] * 3


@both_readers
@pytest.mark.parametrize(
    ("fault", "state", "health"), [("lost", "lost", "failed"), ("hang", None, "unknown"), ("error", "ready", "unknown")]
)
def test_one_bad_card_costs_only_its_own_values(discover, has_binding, fault, state, health):
    machine = machines.h100(4, has_binding=has_binding)
    machine.cards[2].fault = fault
    facts = discover(machine, timeout=8 if fault == "hang" else 30)
    assert column(facts, "state") == ["ready", "ready", state, "ready"]
    assert column(facts, "health") == ["ok", "ok", health, "ok"]
    assert column(facts, "temperature_c") == [34, 34, None, 34]
    assert (facts["devices"][3]["index"], facts["devices"][3]["nvlink"]) == (3, {"active_links": 18})
    assert facts["devices"][2]["pci"]["address"] == "0000:4c:00.0"
    (problem,) = facts["problems"]
    assert problem["message"].startswith("0000:4c:00.0: ")
    assert not facts["complete"]


@both_readers
@pytest.mark.parametrize(
    ("driver", "state", "complete"),
    [(None, "lost", False), ("vfio-pci", "passthrough", True), ("nouveau", "no_driver", True)],
)
def test_a_card_that_the_driver_does_not_list(discover, has_binding, driver, state, complete):
    machine = machines.h100(2, has_binding=has_binding)
    machine.cards[0].driver = driver
    facts = discover(machine)
    assert (column(facts, "state"), facts["complete"]) == ([state, "ready"], complete)


@both_readers
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("mismatch", "differ in version"), ("hang", "did not answer"), ("crash", "crashed|139"), ("not_loaded", "driver")],
)
def test_a_broken_driver_leaves_the_cards_unknown_and_other_vendors_whole(discover, has_binding, fault, cause):
    machine = machines.h100(2, has_binding=has_binding, driver_fault=fault)
    machine.cards += machines.mi300x().cards[-1:]
    facts = discover(machine, timeout=4 if fault == "hang" else 30)
    assert list(zip(column(facts, "state"), column(facts, "health"))) == [
        ("ready", "ok"),
        (None, "unknown"),
        (None, "unknown"),
    ]
    (problem,) = facts["problems"]
    assert problem["source"] == "nvidia"
    assert any(words in problem["message"] for words in cause.split("|"))


@both_readers
def test_tools_without_a_loaded_driver_are_no_driver(discover, has_binding):
    machine = machines.without_driver(machines.h100(2, has_binding=has_binding, driver_fault="not_loaded"))
    machine.has_tools = True
    facts = discover(machine)
    assert column(facts, "state") == ["no_driver"] * 2
    assert facts["complete"] is True


def test_a_hung_tool_that_ignores_sigterm_is_not_left_running(simulate):
    node = simulate(machines.h100(1, driver_fault="hang"))
    facts_of(node, timeout=2)
    (pid,) = (node.bin / "nvidia-smi.hung").read_text().split()
    assert wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"), "the tool to end", 20)


@both_readers
@pytest.mark.parametrize("name", ["caf\udcc3", "a&b <gpu> \x01", "Unknown Error"])
def test_a_process_name_cannot_spoil_the_report(discover, has_binding, name):
    machine = machines.h100(1, has_binding=has_binding)
    machine.cards[0].processes = ((5, name, 100),)
    facts = discover(machine)
    (process,) = facts["devices"][0]["processes"]
    assert process["pid"] == 5
    assert process["memory_mib"] == 100
    assert facts["complete"] is True


@both_readers
def test_a_driver_under_the_gpu_operators_folder(simulate, has_binding):
    node = simulate(machines.h100(2, has_binding=has_binding))
    home = node.root / "run/nvidia/driver/usr"
    moved = [node.lib / "nvml.state", node.lib / "libnvidia-ml.so.1"] if has_binding else [node.bin / "nvidia-smi"]
    folder = home / ("lib/x86_64-linux-gnu" if has_binding else "bin")
    folder.mkdir(parents=True)
    for path in moved:
        shutil.move(path, folder)
    (node.bin / "nvidia-smi").unlink(missing_ok=True)
    assert column(facts_of(node), "health") == ["ok", "ok"]


def test_a_binding_without_its_library_falls_back_to_the_tool(simulate):
    node = simulate(machines.h100(1, has_binding=True))
    (node.lib / "libnvidia-ml.so.1").write_text("not a library")
    assert column(facts_of(node), "health") == ["ok"]


@both_readers
def test_all_links_to_the_switches_down(discover, has_binding):
    machine = machines.h100(2, has_binding=has_binding)
    for card in machine.cards:
        card.nvlinks_down, card.fabric_state = 18, 0
    assert column(discover(machine), "health") == ["failed"] * 2


@both_readers
def test_a_refused_value_is_not_an_unsupported_one(discover, has_binding):
    machine = machines.a100_mig(has_binding=has_binding)
    machine.cards[0].denies_memory = True
    (problem,) = discover(machine)["problems"]
    assert "run as root" in problem["message"]


@both_readers
def test_a_lost_card_can_be_excluded(discover, has_binding):
    facts = discover(machines.lost_gpu(has_binding=has_binding), exclude=["0000:bb:00.0"])
    assert (column(facts, "health"), facts["problems"]) == (["ok"] * 7, [])


@pytest.mark.parametrize(
    ("has_binding", "before", "after"),
    [(False, "34 C", "GPU requires reset"), (True, "Temperature.0 34", "Temperature.0 !16")],
)
def test_a_card_that_requires_a_reset_has_failed(simulate, has_binding, before, after):
    node = simulate(machines.h100(1, has_binding=has_binding))
    answers = node.lib / "nvml.state" if has_binding else node.bin / "nvidia-smi"
    answers.write_text(answers.read_text().replace(before, after))
    assert column(facts_of(node), "health") == ["failed"]
