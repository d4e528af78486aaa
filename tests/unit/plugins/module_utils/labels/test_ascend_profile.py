from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.tests.lab.sim import machines

WORKER = {"node-role.kubernetes.io/worker": "worker", "workerselector": "dls-worker-node"}
MASTER = {"masterselector": "dls-master-node"}
FAMILIES = {"d100": "310", "d500": "310p", "d801": "910", "d802": "910b", "d803": "910c", "d806": "950"}


def server(device="d802", board="0x30", chips=8, mainboard=None, arch="aarch64"):
    chip = {
        "vendor": "huawei",
        "state": "ready",
        "health": "ok",
        "family": f"ascend-{FAMILIES[device]}",
        "pci": {
            "vendor_id": "19e5",
            "device_id": device,
            "subsystem_vendor_id": "19e5",
            "subsystem_device_id": "ffff",
        },
        "ascend": {"board_id": board, "mainboard_id": mainboard},
    }
    return {"schema": 1, "complete": True, "host": {"arch": arch}, "devices": [chip] * chips}


@pytest.fixture
def mindcluster(decision):
    def run(facts, **options):
        return {key: value for key, value in decision(facts, **options).labels.items() if not key.startswith("accel.")}

    return run


@pytest.mark.parametrize(
    ("device", "boards", "chips", "expected"),
    [
        ("d801", "02 27 21 24 28", 8, "module"),
        ("d801", "02 27 21 24 28", 4, "half"),
        ("d801", "02", 6, None),
        ("d802", "30 31 32 33 34 38 3c", 8, "module-910b-8"),
        ("d802", "50 51 52 53", 16, "module-910b-16"),
        ("d801", "01 03 06", 2, "card"),
        ("d802", "10 11 12 13", 2, "card-910b-2"),
        ("d802", "28 29", 8, "card-910b-infer"),
        ("d802", "28 29", 4, "card-910b-infer"),
        ("d803", "b1 b3 b4 d3", 16, "module-a3-16"),
        ("d803", "b0 b2 d1", 16, "module-a3-16-super-pod"),
        ("d806", "18 19 1a 1b 1c", 8, "300I-A5-8"),
        ("d500", "b1 02", 8, None),
    ],
)
def test_every_board(decision, device, boards, chips, expected):
    for board in boards.split():
        decided = decision(server(device, f"0x{board}", chips))
        assert (decided.labels.get("accelerator-type"), decided.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("machine", "kind", "usage"),
    [
        (machines.ascend_a3(mainboard="0x18"), "module-a3-16-super-pod", None),
        (machines.ascend_a3(mainboard="0x1C"), "module-a3-8-super-pod", None),
        (machines.ascend_a3("0xb3", mainboard="0x14"), "module-a3-16", "infer"),
        (machines.ascend_a3(mainboard="0x15"), "module-a3-16", None),
        (machines.ascend_a3(), "module-a3-16-super-pod", None),
        (machines.ascend_a3("0xd3", subsystem="19e5:3003"), "module-a3-16", "infer"),
        (machines.ascend("19e5:d802", "19e5:3004", "910B4", "0x32", 8), "module-910b-8", "infer"),
        (machines.ascend_910b(), "module-910b-8", None),
    ],
)
def test_chassis_that_share_a_board(discover, mindcluster, machine, kind, usage):
    labels = mindcluster(discover(machine))
    assert (labels["accelerator-type"], labels.get("server-usage")) == (kind, usage)


def test_accelerator(mindcluster):
    found = [mindcluster(server(device))["accelerator"] for device in FAMILIES]
    assert found == ["huawei-Ascend310", "huawei-Ascend310P", *["huawei-Ascend910"] * 4]


@pytest.mark.parametrize(
    ("mainboard", "chips", "expected"),
    [
        ("0x68", 8, "350-Atlas-8"),
        (None, 16, "350-Atlas-16"),
        ("0x6c", 8, "350-Atlas-4p-8"),
        ("0x6c", 16, "350-Atlas-4p-16"),
        ("0x29", 8, "850-Atlas-8p-8"),
        ("0x25", 8, "850-SuperPod-Atlas-8"),
        ("0x07", 8, "950-SuperPod-Atlas-8"),
    ],
)
def test_mindcluster_26_names(mindcluster, mainboard, chips, expected):
    labels = mindcluster(server("d806", "0x1a", chips, mainboard=mainboard), ascend_names="mindcluster26")
    assert (labels["accelerator"], labels["accelerator-type"]) == ("huawei-npu", expected)
    assert mindcluster(server(), ascend_names="mindcluster26") == mindcluster(server())


def test_roles(mindcluster):
    cpu = server(chips=0, arch="x86_64")
    assert mindcluster(cpu) == {}
    assert mindcluster(cpu, master_node=True) == mindcluster(server(), master_node=True, worker_node=False) == MASTER
    for options in ({"worker_node": True}, {"master_node": False, "worker_node": False}, {"profiles": ["ascend"]}):
        assert mindcluster(cpu, **options) == {**WORKER, "host-arch": "huawei-x86"}
    assert mindcluster(server(), master_node=True, worker_node=True) == {**MASTER, **mindcluster(server())}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, None),
        ({"noded_label": ""}, None),
        ({"noded_label": "on"}, "on"),
        ({"noded_label": True}, "on"),
        ({"ansible_run_tags": ["dl"]}, "on"),
        ({"ansible_run_tags": ["noded"]}, "on"),
        ({"ansible_run_tags": ["all"]}, None),
    ],
)
def test_noded(mindcluster, options, expected):
    assert mindcluster(server(), **options).get("nodeDEnable") == expected


def test_what_is_not_known_is_left_out_with_a_warning(decision):
    decided = decision(server(board="0x77", arch="ppc64le"))
    assert not {"host-arch", "accelerator-type"} & set(decided.labels)
    assert "ppc64le" in decided.warnings[0]
    assert "0x77" in decided.warnings[1]


@pytest.mark.parametrize("written", [0x30, "0x30", "30", [0x77, "0X30"], "0x77, 0x30"])
def test_the_users_rows_come_first(mindcluster, written):
    rows = [
        {"board_id": written, "chips": 4, "accelerator_type": "no"},
        {"board_id": written, "device_id": "d802", "accelerator_type": "ours"},
    ]
    assert mindcluster(server(), ascend_boards=rows)["accelerator-type"] == "ours"
