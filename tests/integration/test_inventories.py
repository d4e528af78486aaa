"""The inventories to copy, by the commands in their comments. Only how their hosts are reached is replaced."""

from __future__ import annotations

import json
import re
import shutil

import pytest

from tests.lab import manual
from tests.lab.agents import Agent
from tests.lab.paths import CHECKOUT
from tests.lab.sim import machines


def run(fleet, example, commands, **environment):
    """Beside a copy of the example, whose every host must be one of the fleet's."""
    folder = shutil.copytree(CHECKOUT / "inventories", fleet.folder / "copy") / example
    (folder.parent / "host_vars").mkdir()
    for name, variables in fleet.hosts.items():
        (folder.parent / f"host_vars/{name}.json").write_text(json.dumps({**variables, "ansible_become": False}))
    own = {name: value for name, value in fleet.environment().items() if not re.search("_(INVENTORY|CONFIG)", name)}
    source = "" if folder.suffix == ".cfg" else f"-i {folder.name}"
    hosts = manual.shell(f"ansible all {source} --list-hosts", folder.parent, own).partition("):\n")[2].split()
    assert sorted(hosts) == sorted(fleet.hosts)
    return [manual.shell(each, folder.parent, {**own, **environment}, typed="\n") for each in commands]


def planned(output):
    """The labels that each Node would get."""
    diffs = re.findall(r"^\+\+\+ after: node/(\S+)\n(.*?)\n\n", output, re.M | re.S)
    return {name: dict(re.findall(r"^\+(\S+)=(\S*)", diff, re.M)) for name, diff in diffs}


def test_one_machine(fleet, cluster):
    agent = Agent(fleet, "localhost", machines.h100(1, has_binding=True))
    try:
        (output,) = run(fleet, "machine.yml", manual.in_comments("inventories/machine.yml"))
        assert agent.is_running()
    finally:
        agent.stop()
    assert "Left out label: accel_fleet_kubernetes or site_kubernetes is false." in output
    assert cluster.labels()["localhost"] == {}
    assert agent.cards[0].serial in (fleet.folder / "copy/artifacts/report/fleet.csv").read_text()


def test_a_mixed_cluster(fleet, cluster):
    for number, count in enumerate((8, 7, 0, 0), 1):
        machine = machines.h100(count, has_binding=True) if count else machines.Machine()
        fleet.add(f"gpu0{number}.example.com", machine, site_agent=False)
    fleet.add("amd01.example.com", machines.mi300x(), site_agent=False)
    fleet.add("npu01", machines.ascend_duo(), register=False, site_agent=False)
    cluster.add_node("worker-21")
    (output,) = run(fleet, "cluster.yml", manual.in_comments("inventories/cluster.yml"))
    keys = ("accel.fleet/pool", "accel.fleet/health", "example.com/infiniband")
    assert {name.partition(".")[0]: [*map(labels.get, keys)] for name, labels in planned(output).items()} == {
        "gpu01": ["training", "ok", "true"],
        "gpu02": ["training", "failed", "true"],
        **{name: ["training", "failed", None] for name in ("gpu03", "gpu04")},
        **{name: ["inference", "ok", None] for name in ("amd01", "worker-21")},
    }, output


def test_an_ascend_cluster_is_labelled_from_its_master(fleet):
    short = machines.ascend_910b()
    del short.cards[2:]
    fleet.add_control_plane("master01")
    Agent(fleet, "worker01", machines.ascend_910b())
    Agent(fleet, "worker02", short)
    (output,) = run(fleet, "ascend.ini", manual.in_comments("inventories/ascend.ini"), KUBECONFIG="")
    keys = ("masterselector", "workerselector", "nodeDEnable", "accel.fleet/health")
    assert {name: [*map(labels.get, keys)] for name, labels in planned(output).items()} == {
        "master01": ["dls-master-node", None, None, None],
        "worker01": [None, "dls-worker-node", "on", "ok"],
        "worker02": [None, "dls-worker-node", "on", "failed"],
    }, output
    assert "Left out agent on master01: site_agent is off." in output


@pytest.mark.without_cluster
def test_hosts_are_grouped_by_their_cached_facts(fleet):
    kinds = (machines.h100(1, has_binding=True), machines.without_driver(machines.ascend_duo()), machines.Machine())
    for number, machine in enumerate(kinds, 1):
        fleet.add(f"node0{number}.example.com", machine)
    fleet.add("node04.example.com", machines.Machine())
    facts, graph, report = manual.in_comments("inventories/by_facts/ansible.cfg")
    site = "ansible-playbook accel.fleet.site --tags=facts,label --limit=node01*"
    without_cluster, _facts, groups, reported = run(
        fleet, "by_facts/ansible.cfg", [site, f"{facts} --limit=node02*,node03*", graph, report]
    )
    assert "Left out label: No Kubernetes credentials were found." in without_cluster
    members = {part.partition(":")[0]: "".join(re.findall(r"node0(.)", part)) for part in groups.split("@")}
    assert {name: hosts for name, hosts in members.items() if hosts} == {
        **{"accelerators": "1234", "vendor_nvidia": "1", "vendor_huawei": "2", "no_cards": "3", "untested": "12"},
        **{"model_nvidia_h100_80gb_hbm3": "1", "model_ascend_310p": "2", "needs_driver": "2", "not_healthy": "2"},
    }
    assert "Hosts: 1. Cards: 1 (1 ok)." in reported
