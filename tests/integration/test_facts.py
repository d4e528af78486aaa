"""gpu_facts beside the real lspci, and through Ansible. The unit tests have the vendors."""

from __future__ import annotations

from tests.lab import tools
from tests.lab.fleet import Fleet
from tests.lab.probe import facts_of
from tests.lab.sim import machines
from tests.lab.sim.node import SimulatedNode


def test_the_real_lspci_and_the_sysfs_scan_agree(tmp_path):
    """pciutils reads the simulated tree as it would a real one, and prints its own names."""
    lspci = tools.system("lspci", "pciutils")
    machine = machines.without_driver(machines.h100(2))
    machine.cards += machines.without_driver(machines.ascend_910b()).cards[-2:]
    node = SimulatedNode(tmp_path / "node", machine)

    def found():
        facts = facts_of(node)
        return [(device["pci"]["address"], device["product"], device["state"]) for device in facts["devices"]], facts[
            "nvswitches"
        ]

    from_sysfs = found()
    (node.root / "sys").rename(tmp_path / "sys")
    for function in (tmp_path / "sys/bus/pci/devices").iterdir():
        (function / "config").write_bytes(bytes(64))
    (node.bin / "lspci").write_text(
        f'#!/bin/sh\nexec {lspci} -A linux-sysfs -O sysfs.path={tmp_path}/sys/bus/pci "$@"\n'
    )
    (node.bin / "lspci").chmod(0o755)
    assert found() == from_sysfs
    assert len(from_sysfs[0]) == 4


def test_a_host_without_accelerators_and_bad_options_through_the_module(tmp_path):
    fleet = Fleet(tmp_path / "fleet")
    fleet.add("cpu", machines.Machine())
    done = fleet.run("ansible", "cpu", "--check", "-m", "accel.fleet.gpu_facts", "-a", "root={{ accel_fleet_root }}")
    assert done.returncode == 0
    assert '"devices": []' in done.stdout
    assert "WARNING" not in done.stdout
    done = fleet.run("ansible", "cpu", "-m", "accel.fleet.gpu_facts", "-a", "root=/nonexistent")
    assert done.returncode == 2
    assert "is not a folder" in done.stdout
    assert "Traceback" not in done.stdout
