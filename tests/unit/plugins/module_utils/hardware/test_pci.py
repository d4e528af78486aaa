from __future__ import annotations

import shutil

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._hardware.discover import discover as discover_here
from ansible_collections.accel.fleet.tests.lab.probe import facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines
from ansible_collections.accel.fleet.tests.lab.sim.machines import Function, Machine
from ansible_collections.accel.fleet.tests.lab.sim.program import Answer, write_program

ACCELERATORS = [
    ("10de:2330", "0302", "nvidia", "gpu"),
    ("10de:2e12", "0300", "nvidia", "gpu"),
    ("10de:ffff", "0302", "nvidia", "gpu"),
    ("1002:74a1", "1200", "amd", "gpu"),
    ("1002:740f", "0380", "amd", "gpu"),
    ("1002:74b5", "1200", "amd", "gpu"),  # a virtual function, in its guest
    *[(f"19e5:{chip}", "1200", "huawei", "npu") for chip in "d100 d105 d107 d500 d801 d802 d803 d806".split()],
    ("1da3:1020", "1200", "intel", "npu"),
    ("cabc:0370", "1200", "cambricon", "npu"),
    ("1d94:6211", "0b40", "hygon", "gpu"),
    ("1ed5:0222", "0302", "moore-threads", "gpu"),
    ("9999:4001", "0380", "metax", "gpu"),
    ("1e3e:0002", "1200", "iluvatar", "gpu"),
    ("1e36:c033", "1200", "enflame", "npu"),
    ("1d0f:7164", "0880", "aws", "npu"),
    ("1ae0:005e", "ff00", "google", "npu"),
]
FALSE_POSITIVES = [
    ("10de:22a3", "0680"),  # NVSwitch
    ("10de:03ef", "0680"),  # nForce Ethernet
    ("10de:10f8", "0403"),  # a card's audio
    ("10de:1ad8", "0c03"),  # a card's USB
    ("10de:22ce", "0604"),
    ("1ed5:02ff", "0403"),
    ("102b:0536", "0300"),  # consoles
    ("19e5:1711", "0300"),
    ("1002:515e", "0300"),
    ("1af4:1050", "0300"),
    ("19e5:a250", "1200"),  # Kunpeng's compression engine
    ("19e5:1822", "0200"),
    ("19e5:d500", "0604"),  # the bridge in front of a chip
    ("1d94:1450", "0600"),
    ("1d0f:efa1", "0200"),
    ("1ae0:0042", "0200"),
    ("8086:7d1d", "1200"),  # a laptop's NPU
    ("10ee:5004", "1200"),  # an FPGA
    ("1002:164e", "0300"),  # inside a processor
    ("1002:13c0", "0300"),
]


def functions(rows):
    return [Function(row[0], row[1], f"0000:{0x20 + n:02x}:00.0") for n, row in enumerate(rows)]


def without_sysfs(node, lines):
    shutil.rmtree(node.root / "sys")
    write_program(node.bin / "lspci", {"-Dnn": Answer("".join(lines))}, Answer(code=2))
    return node


def lspci_line(function, revision="a1"):
    return (
        f"{function.address} Some class [{function.class_id}]: Maker [brand] Thing [{function.ids}] (rev {revision})\n"
    )


@pytest.mark.parametrize("source", ["sysfs", "lspci"])
def test_every_vendor_is_found_without_a_driver_and_nothing_else(simulate, source):
    everything = functions(ACCELERATORS + FALSE_POSITIVES)
    node = simulate(Machine(others=everything))
    facts = facts_of(node if source == "sysfs" else without_sysfs(node, map(lspci_line, everything)))
    found = {
        (f"{d['pci']['vendor_id']}:{d['pci']['device_id']}", d["pci"]["class_id"], d["vendor"], d["kind"])
        for d in facts["devices"]
    }
    assert found == set(ACCELERATORS)
    assert {(d["state"], d["health"], d["memory_total_mib"]) for d in facts["devices"] if d["vendor"] != "amd"} == {
        ("no_driver", "unknown", None)
    }
    assert facts["nvswitches"] == 1
    assert [problem["source"] for problem in facts["problems"]] == ([] if source == "sysfs" else ["amd"])


@pytest.mark.parametrize("source", ["sysfs", "lspci"])
def test_virtual_functions_on_their_host_are_not_cards(simulate, source):
    slices = [Function("10de:2236", "0302", f"0000:20:00.{n}", physfn=n > 0) for n in (0, 4, 5)]
    node = simulate(Machine(others=slices))
    facts = facts_of(node if source == "sysfs" else without_sysfs(node, map(lspci_line, slices)))
    assert [device["pci"]["address"] for device in facts["devices"]] == ["0000:20:00.0"]


def test_a_card_that_lspci_shows_as_dead_is_lost(simulate):
    facts = facts_of(without_sysfs(simulate(Machine()), lspci_line(functions(ACCELERATORS)[0], "ff")))
    assert facts["devices"][0]["state"] == "lost"
    assert facts["complete"] is False


def test_a_host_without_accelerators_is_ordinary_even_with_a_vendors_tool(simulate):
    node = simulate(Machine(hostname="cpu1"))
    write_program(node.bin / "npu-smi", {}, Answer("dcmi module initialize failed. ret is -8005", 1))
    assert facts_of(node) == {
        "schema": 1,
        "complete": True,
        "count": 0,
        "health": None,
        "findings": [],
        "host": {
            "hostname": "cpu1",
            "arch": "x86_64",
            "machine": "Simulated Server (Gen 1)",
            "serial": "SIM0001",
            "kernel": "6.8.0-52-generic",
            "guest": False,
            "iommu": None,
        },
        "drivers": {},
        "problems": [],
        "devices": [],
        "nvswitches": 0,
        "rdma_ports": [],
    }


def test_a_bus_that_cannot_be_read_is_not_an_empty_one(simulate):
    node = simulate(machines.h100(2))
    shutil.rmtree(node.root / "sys")
    facts = facts_of(node)
    assert facts["complete"] is False
    assert facts["nvswitches"] is None
    assert len(facts["devices"]) == 2
    assert "install pciutils" in facts["problems"][0]["message"]


def test_a_driver_of_a_vendor_without_a_backend_gives_no_health(discover):
    (device,) = discover(Machine([Function("1da3:1020", "1200", "0000:20:00.0", driver="habanalabs")]))["devices"]
    assert (device["product"], device["state"], device["health"]) == ("Gaudi2", "ready", "unknown")


@pytest.mark.parametrize("has_binding", [False, True])
def test_the_user_overrules_the_catalog(discover, has_binding):
    machine = machines.two_models(has_binding=has_binding)
    machine.others = functions([("1002:1586", "0380")])
    facts = discover(machine, include=["1002:1586"], exclude=["10DE:1EB8", "3B:00.0"])
    assert [device["pci"]["address"] for device in facts["devices"]] == ["0000:20:00.0", "0000:4c:00.0"]
    assert facts["complete"]


def test_rdma_ports(discover):
    shared = {"port": 1, "link_width": 16, "link_width_max": 16, "pci_address": "0000:e1:00.0"}
    assert discover(machines.h100(1))["rdma_ports"] == [
        {
            "device": "mlx5_0",
            "type": "infiniband",
            "state": "active",
            "physical_state": "linkup",
            "rate_gbps": 400,
            **shared,
        },
        {"device": "mlx5_1", "type": "roce", "state": "down", "physical_state": "disabled", "rate_gbps": 40, **shared},
    ]


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("missing", {}, "is not a folder"),
        ("", {"timeout": 0}, "above 0"),
        ("", {"exclude": ["gpu0"]}, "exclude_devices holds 'gpu0'"),
    ],
)
def test_bad_options(tmp_path, folder, options, message):
    with pytest.raises(FleetError, match=message):
        discover_here(tmp_path / folder, **{"timeout": 5, **options})


def test_a_tpu_on_vfio_is_in_use_on_its_host(discover):
    (device,) = discover(Machine([Function("1ae0:0063", "ff00", "0000:20:00.0", driver="vfio-pci")]))["devices"]
    assert device["state"] == "ready"
