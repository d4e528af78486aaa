from __future__ import annotations

import errno

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._hardware import amd
from ansible_collections.accel.fleet.plugins.module_utils._hardware.discover import discover as discover_here
from ansible_collections.accel.fleet.tests.lab.probe import column, facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines


@pytest.mark.parametrize(
    ("build", "count", "product", "family", "board", "soc"),
    [
        (machines.ascend_duo, 4, "Ascend 310P3", "ascend-310p", "0xb1", "Ascend310P3"),
        (machines.ascend_910b, 8, "Ascend 910B3", "ascend-910b", "0x30", "Ascend910B3"),
        (machines.ascend_a3, 16, "Ascend 910", "ascend-910c", "0xb1", "Ascend910_9392"),
        (machines.ascend_950, 8, "Ascend 950PR", "ascend-950", "0x1a", "Ascend950PR_9579"),
    ],
)
def test_each_ascend_generation(discover, build, count, product, family, board, soc):
    facts = discover(build())
    assert facts["problems"] == []
    assert facts["drivers"] == {"huawei": {"version": "25.2.0", "firmware": "7.7.0.6.236"}}
    assert sorted(column(facts, "index")) == list(range(count))
    seen = {
        (d["product"], d["family"], d["ascend"]["board_id"], d["ascend"]["soc_name"], d["health"])
        for d in facts["devices"]
    }
    assert seen == {(product, family, board, soc, "ok")}


def test_a_duo_has_two_chips_with_or_without_its_driver(discover):
    for machine in (machines.ascend_duo(), machines.without_driver(machines.ascend_duo())):
        addresses = [device["pci"]["address"] for device in discover(machine)["devices"]]
        assert addresses == ["0000:02:00.0"] * 2 + ["0000:05:00.0"] * 2


@pytest.mark.parametrize(("build", "position"), [(machines.ascend_910b, 0), (machines.ascend_duo, 1)])
def test_a_lost_chip(discover, build, position):
    machine = build()
    machine.cards[position].fault = "lost"
    facts = discover(machine)
    assert [n for n, state in enumerate(column(facts, "state")) if state != "ready"] == [position]
    assert (facts["devices"][position]["health"], len(facts["devices"])) == ("failed", len(machine.cards))
    (problem,) = facts["problems"]
    assert machine.cards[position].address in problem["message"]


@pytest.mark.parametrize("lost", [0, 1])
def test_chips_without_addresses_are_counted_against_the_bus(discover, lost):
    machine = machines.ascend_950(4)
    for n, chip in enumerate(machine.cards):
        chip.shows_address, chip.fault = False, "lost" if n < lost else None
    facts = discover(machine)
    assert (column(facts, "state"), facts["complete"]) == (["ready"] * (4 - lost) + ["lost"] * lost, not lost)
    assert {device["pci"]["address"] for device in facts["devices"]} == {None}


@pytest.mark.parametrize("fault", ["hang", "error"])
def test_one_bad_ascend_card_costs_only_its_own_values(discover, fault):
    machine = machines.ascend_910b()
    machine.cards[3].fault = fault
    facts = discover(machine, timeout=8)
    assert column(facts, "health") == ["ok"] * 3 + ["unknown"] + ["ok"] * 4
    others = facts["devices"][:3] + facts["devices"][4:]
    assert {(d["memory_total_mib"], d["temperature_c"], d["ascend"]["board_id"]) for d in others} == {
        (65536, 41, "0x30")
    }
    assert any(problem["message"].startswith("0000:5d:00.0: ") for problem in facts["problems"])


def test_a_failing_npu_smi_is_not_zero_chips(discover):
    machine = machines.ascend_910b()
    machine.driver_fault = "not_loaded"
    facts = discover(machine)
    assert column(facts, "health") == ["unknown"] * 8
    assert "-8005" in facts["problems"][0]["message"]


def test_ascend_health(discover):
    machine = machines.ascend_910b()
    for chip, health in zip(machine.cards, ("Warning", "Alarm", "Critical", "UNKNOWN")):
        chip.health = health
    machine.cards[4].ecc_uncorrected = 1
    machine.cards[5].processes = ((42, "a|b", 900),)
    facts = discover(machine)
    assert column(facts, "health") == ["warning", "failed", "failed", "unknown", "failed", "ok", "ok", "ok"]
    assert "80E01801" in facts["devices"][1]["findings"][0]["message"]
    assert column(facts, "processes")[4:6] == [[], [{"pid": 42, "name": "a|b", "memory_mib": 900}]]


def test_npu_smi_outside_path(simulate):
    node = simulate(machines.ascend_duo())
    (node.root / "usr/local/sbin").mkdir(parents=True)
    (node.bin / "npu-smi").rename(node.root / "usr/local/sbin/npu-smi")
    assert column(facts_of(node), "health") == ["ok"] * 4


def test_amd(discover):
    facts = discover(machines.mi300x())
    assert facts["drivers"] == {"amd": {"version": "6.10.5"}}
    assert facts["complete"] is True
    expected = {
        "product": "AMD Instinct MI300X OAM",
        "family": "cdna3",
        "memory_total_mib": 196592,
        "memory_used_mib": 283,
        "temperature_c": 41,
        "power_w": 132.5,
        "partition": {"compute": "SPX", "memory": "NPS1"},
        "processes": [],
        "kfd_id": 40025,
    }
    assert {name: facts["devices"][0][name] for name in expected} == expected
    assert facts["devices"][0]["ecc"]["corrected_volatile"] == 3


def test_bad_amd_cards(discover):
    machine = machines.mi300x()
    machine.cards[0].fault, machine.cards[1].fault = "hang", "error"
    machine.cards[2].driver, machine.cards[3].ecc_uncorrected = None, 1
    facts = discover(machine, timeout=4)
    assert column(facts, "health") == ["unknown", "unknown", "failed", "failed"] + ["ok"] * 4
    assert (facts["devices"][2]["state"], len(facts["problems"])) == ("lost", 3)


@pytest.mark.parametrize(
    ("said", "health"), [("dcmi module initialize failed. ret is -8005", "unknown"), ("Error parameter of -t", "ok")]
)
def test_an_ecc_query_that_fails_is_not_one_that_is_refused(simulate, said, health):
    node = simulate(machines.ascend_duo())
    tool = node.bin / "npu-smi"
    tool.write_text(tool.read_text().replace("in\n", f"in\n*ecc*) echo '{said}'; exit 215;;\n", 1))
    assert column(facts_of(node), "health") == [health] * 4


@pytest.mark.parametrize(("power", "health"), [("active", "unknown"), ("suspended", "ok")])
def test_an_amd_card_in_reset_is_not_one_that_sleeps(simulate, monkeypatch, power, health):
    node = simulate(machines.mi300x())
    folder = node.root / "sys/bus/pci/devices/0000:19:00.0"
    (folder / "power").mkdir()
    (folder / "power/runtime_status").write_text(power)

    def refuse(path):
        if path == folder / "gpu_busy_percent":
            raise OSError(errno.EPERM, "Operation not permitted")
        return path.read_bytes()

    monkeypatch.setattr(amd, "read_bytes", refuse)
    assert column(discover_here(node.root, 30), "health") == [health] + ["ok"] * 7
