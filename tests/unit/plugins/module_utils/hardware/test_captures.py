from __future__ import annotations

import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._hardware import pci
from ansible_collections.accel.fleet.plugins.module_utils._hardware.ascend import smi_output as npu
from ansible_collections.accel.fleet.plugins.module_utils._hardware.nvidia import common
from ansible_collections.accel.fleet.plugins.module_utils._hardware.nvidia import smi_output as nvidia
from ansible_collections.accel.fleet.plugins.module_utils._hardware.records import ProbeError
from ansible_collections.accel.fleet.plugins.module_utils._hardware.text import pci_address
from ansible_collections.accel.fleet.plugins.module_utils._labels import ascend, gfd
from ansible_collections.accel.fleet.tests.lab.damage import damaged, refusals
from ansible_collections.accel.fleet.tests.lab.paths import SAMPLES
from ansible_collections.accel.fleet.tests.lab.probe import facts_of
from ansible_collections.accel.fleet.tests.lab.sim.machines import Function, Machine
from ansible_collections.accel.fleet.tests.lab.sim.program import Answer, write_program


@pytest.fixture
def replay(simulate):
    """The facts of a node whose tool answers with captures, and refuses everything else."""

    def run(tool, answers, cards, refusal):
        node = simulate(Machine(cards))
        write_program(node.bin / tool, {query: Answer(text) for query, text in answers.items()}, refusal)
        return facts_of(node)

    return run


@pytest.fixture
def nvidia_facts(capture, replay):
    def run(name):
        text = capture(f"discovery/nvidia-smi-qx-{name}.xml")
        addresses = [pci_address(line.split('"')[1]) for line in text.splitlines() if "<gpu id=" in line]
        cards = [Function("10de:0000", "0302", address, driver="nvidia") for address in addresses]
        facts = replay("nvidia-smi", {"-q -x": text}, cards, Answer(code=2))
        assert facts["problems"] == []
        assert {device["health"] for device in facts["devices"]} == {"ok"}
        return facts

    return run


def models(facts):
    return [(device["product"], device["memory_total_mib"]) for device in facts["devices"]]


def test_h100(nvidia_facts):
    facts = nvidia_facts("h100x8-580")
    assert models(facts) == [("NVIDIA H100 80GB HBM3", 81559)] * 8
    assert facts["drivers"]["nvidia"] == {"version": "580.105.08", "cuda_version": "13.0"}
    labels = gfd.labels(facts, "none", [])
    assert labels["nvidia.com/gpu.product"] == "NVIDIA-H100-80GB-HBM3"
    assert "nvidia.com/gpu.clique" not in labels


def test_gb300(nvidia_facts):
    facts = nvidia_facts("gb300x4-580")
    assert models(facts) == [("NVIDIA GB300", 284208)] * 4
    assert facts["devices"][0]["pci"]["address"] == "0008:06:00.0"
    assert gfd.labels(facts, "none", [])["nvidia.com/gpu.clique"] == "00000001-0000-0000-0000-000000000001.32766"


def test_t4_on_595(nvidia_facts):
    facts = nvidia_facts("t4-595")
    (card,) = facts["devices"]
    assert (models(facts), facts["drivers"]["nvidia"]["version"]) == ([("Tesla T4", 15360)], "595.91.07")
    assert (card["pci"]["address"], card["pci"]["link_width"], card["pci"]["link_width_max"]) == (
        "0000:00:1e.0",
        8,
        None,
    )
    assert (card["mig"], card["fabric"], card["power_w"]) == (None, None, 33.51)


def test_t4_on_515(nvidia_facts):
    (card,) = nvidia_facts("t4-515")["devices"]
    assert (card["memory_total_mib"], card["memory_used_mib"], card["utilization_percent"]) == (15360, 1032, 0)
    assert [process["name"] for process in card["processes"]] == ["/usr/lib/xorg/Xorg", "python"]
    assert (card["throttle_reasons"], card["power_w"], card["power_limit_w"]) == ([], 26.78, 70)


def test_a100_with_mig(nvidia_facts):
    facts = nvidia_facts("a100-mig-535")
    (card,) = facts["devices"]
    assert models(facts) == [("NVIDIA A100-SXM4-80GB", 81920)]
    assert (card["minor"], len(card["mig"]["instances"]), card["utilization_percent"]) == (1, 4, None)


def test_mig_profiles(capture):
    ((index, instances),) = nvidia.parse_list(capture("discovery/nvidia-smi-L-h100-mig-590.txt")).values()
    assert (index, [each["profile"] for each in instances]) == (0, ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"])


@pytest.mark.parametrize(
    ("name", "capability", "family"),
    [
        ("h200-load-590", "9.0", "hopper"),
        ("h100-mig-load-590", "9.0", "hopper"),
        ("l40s-noprocess-595", "8.9", "ada-lovelace"),
        ("rtx2080s-idle-610", "7.5", "turing"),
    ],
)
def test_compute_capability(capture, name, capability, family):
    ((address, found),) = nvidia.parse_capabilities(capture(f"discovery/nvidia-smi-query-gpu-{name}.csv")).items()
    assert address
    assert (found, common.family(found)) == (capability, family)


def test_lspci(capture):
    azure = pci.parse_lspci(capture("discovery/lspci-nn-a100x8-azure.txt"), pci.Selection())
    assert ([card.device_id for card in azure.cards], azure.nvswitches) == (["20b2"] * 8, 6)
    vm = pci.parse_lspci(capture("discovery/lspci-nn-a10-vm.txt"), pci.Selection())
    assert ([(card.address, card.device_id) for card in vm.cards], vm.nvswitches) == ([("0000:06:00.0", "2236")], 0)


@pytest.mark.parametrize("name", ["discovery/lspci-h100x8-baremetal.txt", "ascend/lspci_910A.txt"])
def test_lspci_without_ids_is_refused_and_not_read_as_empty(capture, name):
    with pytest.raises(ProbeError, match="without ids"):
        pci.parse_lspci(capture(name), pci.Selection())


@pytest.mark.parametrize(
    ("name", "keys", "chip", "sizes"),
    [
        ("310_v20.2.0", [(215, n) for n in range(4)], "310", [8192] * 4),
        ("310B4_v23.0.0_alarm", [(0, 0)], "310B4", [15609]),
        ("310P3_duo_v25.2.0", [(2, 0), (2, 1)], "310P3", [44280, 43693]),
        ("910A_v22.0.3.1", [(n, 0) for n in range(8)], "910A", [32768] * 8),
        ("910B3_v25.5.1_busy", [(n, 0) for n in range(8)], "910B3", [65536] * 8),
        ("A3_v25.2.0", [(0, 0), (0, 1), (1, 0), (1, 1)], "Ascend910", [65536] * 4),
        ("950DT_v25.6.rc1", [(0, 0), (1, 0)], "Ascend950DT", [98304] * 2),
        ("950PR_v25.7.rc1.6", [(0, 0)], "Ascend950PR", [131072]),
    ],
)
def test_npu_smi_info(capture, name, keys, chip, sizes):
    version, chips = npu.parse_info(capture(f"ascend/info_{name}.txt"))
    assert version.startswith(name.split("_v")[1].split("_")[0])
    assert list(chips) == keys
    assert [(each.name, each.memory_total_mib) for each in chips.values()] == [(chip, size) for size in sizes]


def test_npu_smi_info_details(capture):
    def chips(name):
        return npu.parse_info(capture(f"ascend/info_{name}.txt"))[1]

    def running(chip):
        return [(process["pid"], process["memory_mib"]) for process in chip.processes]

    assert {(c.memory_used_mib, c.power_w, c.health, c.processes) for c in chips("310_v20.2.0").values()} == {
        (2703, 12.8, "OK", None)
    }
    alarm = chips("310B4_v23.0.0_alarm")[0, 0]
    assert (alarm.memory_used_mib, alarm.temperature_c, alarm.health, alarm.address) == (3628, 65, "Alarm", None)
    assert {(c.address, c.power_w) for c in chips("310P3_duo_v25.2.0").values()} == {("0000:01:00.0", None)}
    assert chips("910A_v22.0.3.1")[3, 0].power_w == 191.7
    busy = chips("910B3_v25.5.1_busy")
    assert all(chip.processes and chip.utilization_percent == 0 for chip in busy.values())
    assert (busy[7, 0].memory_used_mib, busy[0, 0].memory_used_mib) == (19319, 59189)
    a3 = chips("A3_v25.2.0")
    assert [(chip.physical_id, running(chip)) for chip in a3.values()] == [
        (0, []),
        (1, []),
        (2, []),
        (3, [(990711, 7746)]),
    ]
    assert (a3[1, 1].memory_used_mib, a3[0, 1].power_w) == (10568, None)
    assert [(c.memory_used_mib, running(c)) for c in chips("950DT_v25.6.rc1").values()] == [
        (90129, [(305192, 84315)]),
        (90129, [(305190, 84295)]),
    ]
    only = chips("950PR_v25.7.rc1.6")[0, 0]
    assert (only.memory_used_mib, running(only)) == (121576, [(210284, 115929), (209907, 284)])


def test_npu_smi_maps(capture):
    def logic_ids(name):
        return {key: row.logic_id for key, row in npu.parse_map(capture(f"ascend/map_{name}.txt")).items()}

    assert logic_ids("310P_duo") == {
        (card, chip): 2 * n + chip for n, card in enumerate((1, 2, 4, 5)) for chip in (0, 1)
    }
    assert logic_ids("310_minid") == {(6, n): n for n in range(4)}
    assert logic_ids("910A") == logic_ids("910B3") == {(n, 0): n for n in range(8)}


def test_an_atlas_800_end_to_end(capture, replay):
    answers = {"info": capture("ascend/info_910A_v22.0.3.1.txt"), "info -m": capture("ascend/map_910A.txt")}
    for card in range(8):
        answers[f"info -t board -i {card} -c 0"] = capture("ascend/board_chip_910A.txt")
    answers["info -t ecc -i 1"] = capture("ascend/ecc_910A.txt")
    cards = [
        Function("19e5:d801", "1200", pci_address(line.split()[0]), driver="devdrv")
        for line in capture("ascend/lspci_910A.txt").splitlines()
    ]
    facts = replay("npu-smi", answers, cards, Answer("This device does not support querying it.", 1))
    assert facts["problems"] == []
    labels = ascend.labels(facts, ascend.Settings(), [])
    assert (labels["accelerator"], labels["accelerator-type"]) == ("huawei-Ascend910", "module")
    (ecc,) = [device["ecc"] for device in facts["devices"] if device["ecc"]]
    assert [value for name, value in ecc.items() if name != "enabled"] == [0] * 4


def test_the_queries_about_one_card(capture, replay):
    """They also stand in for a table that fails. Card 1 has dropped off the bus."""
    answers = {
        "info": capture("ascend/error_dcmi_8005.txt"),
        "info -m": "".join(capture("ascend/map_910B3.txt").splitlines(keepends=True)[:4]),
        "info -t board -i 0": capture("ascend/board_card_910B3.txt"),
        "info -t board -i 0 -c 0": capture("ascend/board_chip_910A.txt"),
        "info -t usages -i 0": capture("ascend/usages_910B1_v23.0.rc2.txt"),
        "info -t temp -i 0": capture("ascend/temp_910B3.txt"),
        "info -t proc-mem -i 0": capture("ascend/procmem_910B3.txt"),
        "info -t health -i 0 -c 0": capture("ascend/health_910A_alarm.txt"),
    }
    cards = [Function("19e5:d802", "1200", f"0000:{bus}:00.0", driver="devdrv") for bus in ("61", "62")]
    facts = replay("npu-smi", answers, cards, Answer(capture("ascend/error_invalid_card.txt")))
    good, gone = facts["devices"]
    assert facts["drivers"]["huawei"]["version"] == "25.5.1"
    assert (good["pci"]["device_id"], good["pci"]["subsystem_device_id"], good["ascend"]["board_id"]) == (
        "d802",
        "3000",
        "0x02",
    )
    assert (good["memory_total_mib"], good["utilization_percent"], good["temperature_c"]) == (65536, 0, 33)
    assert good["processes"] == [{"pid": 3233241, "name": "VLLMWorker_TP", "memory_mib": 55844}]
    assert (good["health"], good["ascend"]["error_codes"], len(good["ascend"]["error_messages"])) == (
        "failed",
        ["A4025021", "8C03A000", "8C084E00"],
        3,
    )
    assert (gone["health"], gone["ascend"]["board_id"]) == ("unknown", None)
    assert "-8005" in facts["problems"][0]["message"]
    assert "Invalid card id" in facts["problems"][1]["message"]


def test_the_remaining_ascend_captures(capture):
    assert npu.parse_fields(capture("ascend/board_card_910B3.txt"))["Firmware Version"] == "7.7.0.6.236"
    assert npu.parse_version_file(capture("ascend/driver_version.info.txt")) == "23.0.7"
    duo = npu.parse_blocks(capture("ascend/usages_310P_duo.txt"))
    assert [dict(block)["DDR Capacity(MB)"] for block in duo.values()] == ["44280", "43693"]
    assert dict(npu.parse_blocks(capture("ascend/memory_910B3.txt"))[0])["HBM Capacity(MB)"] == "65536"


def test_output_that_is_cut_short_is_never_read_with_wrong_values(capture):
    rng = random.Random(1)
    text = capture("discovery/nvidia-smi-qx-t4-595.xml").rstrip()
    for end in rng.sample(range(len(text)), 100):
        with pytest.raises(ProbeError):
            nvidia.parse_query(text[:end])
    for path in sorted(SAMPLES.glob("ascend/info_*")):
        text = path.read_text()
        whole = npu.parse_info(text)[1]
        for end in rng.sample(range(len(text)), 300):
            try:
                chips = npu.parse_info(text[:end])[1]
            except ProbeError:
                continue
            for key, chip in chips.items():
                assert chip in (whole[key], whole[key]._replace(processes=None))


def test_damaged_output_raises_nothing_but_probe_errors(capture):
    rng = random.Random(2)
    parsers = {
        "ascend/info_*": npu.parse_info,
        "ascend/map_*": npu.parse_map,
        "ascend/procmem_*": npu.parse_process_memory,
        "discovery/*t4*.xml": nvidia.parse_query,
        "discovery/*-L-*": nvidia.parse_list,
        "discovery/*query-gpu*": nvidia.parse_capabilities,
        "discovery/lspci-nn*": lambda text: pci.parse_lspci(text, pci.Selection()),
    }
    for pattern, parse in parsers.items():
        texts = [damaged(path.read_text(), rng) for path in sorted(SAMPLES.glob(pattern)) for _trial in range(60)]
        assert refusals(parse, texts, ProbeError) < len(texts), pattern
