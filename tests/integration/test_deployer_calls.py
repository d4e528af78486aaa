"""The calls of ascend-deployer's playbook, on a cluster that the deployer has labelled before."""

from __future__ import annotations

import json

from tests.lab.sim import machines

DEPLOYER_LABELS = {
    "node-role.kubernetes.io/worker": "worker",
    "workerselector": "dls-worker-node",
    "host-arch": "huawei-arm",
    "accelerator": "huawei-Ascend910",
    "accelerator-type": "module-910b-8",
    "nodeDEnable": "on",
}
FOLDER = ".ascend_deployer/dl_yaml/label"


def test_the_deployers_calls_adopt_its_labels_and_survive_a_broken_driver(fleet, cluster):
    worker = fleet.add("worker", machines.ascend_910b(), register=False)
    master = fleet.add_control_plane("master")
    (fleet.folder / "old.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker", "labels": DEPLOYER_LABELS}})
    )
    cluster.kubectl("apply", "-f", str(fleet.folder / "old.json"))

    get = {
        "step": "get_label",
        "ansible_run_tags": "{{ ansible_run_tags }}",
        "node_name": "{{ inventory_hostname }}",
        "master_node": "{{ inventory_hostname == 'master' }}",
        "worker_node": "{{ inventory_hostname == 'worker' }}",
        "noded_label": "on",
    }
    merged = "{{ groups['all'] | map('extract', hostvars, 'node_label') | combine }}"
    deliver = {"src": f"{worker.home}/{FOLDER}/label_node.json", "dest": f"{master.home}/{FOLDER}/groups/worker/"}
    play = {
        "hosts": "all",
        "gather_facts": False,
        "collections": ["accel.fleet"],
        "module_defaults": {"accel.fleet.label_node": {"root": "{{ accel_fleet_root }}"}},
        "tasks": [
            {"label_node": get},
            {"label_node": {"step": "save_label", "nodes_label": merged}, "run_once": True, "delegate_to": "worker"},
            {"ansible.builtin.copy": deliver, "run_once": True},
            {"label_node": {"step": "label", "group_count": "1"}, "run_once": True, "delegate_to": "master"},
        ],
    }
    (fleet.folder / "deployer.yml").write_text(json.dumps([play]))

    done = fleet.playbook("deployer.yml")
    assert done.returncode == 0, done.stdout
    labels = cluster.labels()
    assert {key: value for key, value in labels["worker"].items() if not key.startswith("accel.")} == DEPLOYER_LABELS
    assert labels["master"]["masterselector"] == "dls-master-node"
    assert set(cluster.nodes()["worker"]["metadata"]["annotations"]["accel.fleet/owned-labels"].split(",")) == set(
        labels["worker"]
    )
    staged = json.loads((worker.home / FOLDER / "label_node.json").read_text())
    assert staged == [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels[name]}}
        for name in sorted(labels)
    ]
    assert (master.home / FOLDER / "label_nodes.yaml").exists()
    assert "changed: " not in fleet.playbook("deployer.yml").stdout

    worker.machine.driver_fault = "not_loaded"
    worker.refresh()
    fleet.playbook("deployer.yml")
    assert cluster.labels()["worker"] == {**labels["worker"], "accel.fleet/health": "unknown"}
