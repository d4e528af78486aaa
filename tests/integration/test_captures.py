"""Real machines' public captures through the site, and the playbook that makes captures of our own."""

from __future__ import annotations

import json
import os
import re
import signal
from contextlib import suppress

import pytest

from tests.lab import public_nodes
from tests.lab.agents import fetch
from tests.lab.manual import blocks, shell
from tests.lab.paths import SAMPLES
from tests.lab.servers import free_port
from tests.lab.sim import machines
from tests.lab.sim.replay import members

# vendor, product, family, count, memory-mib and driver-version, as each capture's source gives them
PUBLIC = {
    "h100": "nvidia NVIDIA-H100-80GB-HBM3 hopper 8 81559 580.105.08",
    "gb300": "nvidia NVIDIA-GB300 blackwell 4 284208 580.173.02",
    "a100": "nvidia NVIDIA-A100-SXM4-80GB ampere 1 81920 535.54.03",
    "t4": "nvidia Tesla-T4 turing 1 15360 595.91.07",
    "old-t4": "nvidia Tesla-T4 turing 1 15360 515.105.01",
    "910b": "huawei Ascend-910B3 ascend-910b 8 65536 25.5.1",
    "310p": "huawei Ascend-310P3 ascend-310p 2 43693 25.2.0",
    "a3": "huawei Ascend-910 ascend-910c 4 65536 25.2.0",
}
MORE_LABELS = {
    "h100": {"accel.fleet/fabric": "nvswitch", "accel.fleet/fabric-clique": None, "accel.fleet/mig": "disabled"},
    "gb300": {"accel.fleet/fabric-clique": "00000001-0000-0000-0000-000000000001.32766"},
    "a100": {"accel.fleet/mig": "enabled"},
    "t4": {"accel.fleet/mig": None, "accel.fleet/fabric": None},
    "910b": {"accelerator": "huawei-Ascend910", "accelerator-type": "module-910b-8"},
    "310p": {"accelerator": "huawei-Ascend310P"},
    "a3": {"accelerator": "huawei-Ascend910"},
}


@pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"the public captures are not in {SAMPLES}")
def test_real_machines_are_healthy_and_rightly_labelled(fleet, cluster):
    public_nodes.add_all(
        fleet, lambda: {"node_agent_listen": f"127.0.0.1:{free_port()}", "node_agent_node_ip": "192.0.2.1"}
    )
    try:
        run = fleet.play("accel.fleet.site")
        assert run.hosts("failed") | run.hosts("rescued") == set(), run.output
        metrics = {name: fetch(f"http://{host['node_agent_listen']}/metrics") for name, host in fleet.hosts.items()}
    finally:
        for pid in fleet.folder.glob("nodes/*/state/agent/pid"):
            with suppress(ProcessLookupError):
                os.kill(int(pid.read_text()), signal.SIGTERM)
    labels, keys = cluster.labels(), ("vendor", "product", "family", "count", "memory-mib", "driver-version")
    assert {name: " ".join(own[f"accel.fleet/{key}"] for key in keys) for name, own in labels.items()} == PUBLIC
    assert {name: {key: labels[name].get(key) for key in own} for name, own in MORE_LABELS.items()} == MORE_LABELS
    assert {own["accel.fleet/health"] for own in labels.values()} == {"ok"}
    report = json.loads((fleet.folder / "artifacts/report/fleet.json").read_text())
    assert [card["health"] for node in report["nodes"] for card in node["cards"]] == ["ok"] * 29
    assert {
        name: len(re.findall(r'^accel_fleet_card_health{.*"ok".*} 1', text, re.M)) for name, text in metrics.items()
    } == {name: int(line.split()[3]) for name, line in PUBLIC.items()}


def test_a_lost_card_is_captured_with_its_serial_and_replayed(fleet, cluster):
    node = fleet.add("gpu05", machines.h100(2, has_binding=True), ansible_become=False)
    fleet.write_inventory()
    (fleet.folder / "hosts.yml").write_text(fleet.inventory.read_text())
    fleet.play("accel.fleet.report")
    node.machine.cards[1].fault = "lost"
    node.refresh()
    folder = fleet.folder / "artifacts/captures"
    planned = fleet.play("accel.fleet.capture", "--check")
    assert "Would write" in planned.output
    assert not (folder.exists())

    ((for_rma, for_bug, read),) = blocks("docs/capture.md")
    said = shell([for_rma, for_bug, read], fleet.folder, fleet.environment())
    assert re.search(r"Card 0000:3b:00.0.*\n  Last known serial: 16500000000059 .*from the fleet report", said), said
    (anonymous,) = folder.glob("anonymous-*.tar.gz")
    assert not re.search(b"gpu05|165000", b"".join(members(anonymous).values()))
    assert not (node.folder / "state").exists()

    fleet.replay("replayed", anonymous, node_labels_node_name="replayed")
    fleet.label()
    labels = cluster.labels()
    assert (labels["replayed"], labels["gpu05"]["accel.fleet/health"]) == (labels["gpu05"], "failed")
