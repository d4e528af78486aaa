"""The playbooks and the role, on simulated hosts and the real API server."""

from __future__ import annotations

import json
import os

import pytest

from tests.lab.servers import wait_until
from tests.lab.sim import machines
from tests.lab.sshd import running_sshd, unreachable

HEALTH = "accel.fleet/health"


def leftovers(fleet):
    return list(fleet.folder.rglob("accel-fleet-labels-*"))


def test_a_mixed_fleet(fleet, cluster):
    for n, (name, machine) in enumerate(machines.mixed_fleet().items()):
        fleet.add(name, machine, node_labels_group=f"rack {n % 2}/x")
    settings = {"node_labels_profiles": "gfd, hami", "accel_fleet_pool": "blue"}

    versions = cluster.versions()
    planned = fleet.label("--check", "--diff", **settings)
    assert (planned.hosts("changed"), cluster.versions()) == (set(fleet.hosts), versions)
    assert "+accel.fleet/product=Ascend-910B3" in planned.output

    executions = sum(node.executions() for node in fleet.nodes.values())
    assert fleet.label(**settings).hosts("failed") == set()
    assert sum(node.executions() for node in fleet.nodes.values()) - executions == len(fleet.hosts) + 2 * 3
    labels = cluster.labels()
    assert {name: (each["accel.fleet/count"], each.get(HEALTH)) for name, each in labels.items()} == {
        "h100": ("8", "ok"),
        "a100-mig": ("2", "ok"),
        "two-models": ("3", "ok"),
        "ascend-910b": ("8", "ok"),
        "ascend-duo": ("4", "ok"),
        "mi300x": ("8", "ok"),
        "lost-gpu": ("8", "failed"),
        "no-driver": ("8", "unknown"),
        "cpu-only": ("0", None),
    }
    assert {name for name, each in labels.items() if "workerselector" in each} == {"ascend-910b", "ascend-duo"}
    assert (labels["h100"]["nvidia.com/gpu.memory"], labels["h100"]["gpu"], labels["mi300x"]["accel.fleet/pool"]) == (
        "81559",
        "on",
        "blue",
    )
    assert {key for node in cluster.nodes().values() for key in node["metadata"]["annotations"]} == {
        "accel.fleet/owned-labels"
    }

    versions = cluster.versions()
    again = fleet.label(node_labels_apply_with="kubectl", **settings)
    assert (again.hosts("changed"), again.hosts("failed"), cluster.versions()) == (set(), set(), versions)

    fleet.label(node_labels_state="absent")
    assert not any(cluster.labels().values())
    fleet.label(node_labels_apply_with="kubectl", **settings)
    assert cluster.labels() == labels, "both routes give the same cluster"
    assert leftovers(fleet) == []


def test_faults_change_only_health_and_recovery_restores_it(fleet, cluster):
    rule = [{"label": "example.com/big", "when": "devices[0].memory_total_mib > `40000`"}]
    nodes = {name: fleet.add(name, machines.h100(2)) for name in ("hung", "lost", "unloaded", "ecc")}
    nodes["npu"] = fleet.add("npu", machines.ascend_910b())
    fleet.label(node_labels_rules=rule, node_labels_profiles=["gfd"])
    healthy = cluster.labels()
    assert all(labels["example.com/big"] == "true" for labels in healthy.values())

    nodes["hung"].machine.driver_fault = "hang"
    nodes["npu"].machine.driver_fault = "not_loaded"
    nodes["lost"].machine.cards[0].fault = "lost"
    nodes["ecc"].machine.cards[1].ecc_uncorrected = 1
    machines.without_driver(nodes["unloaded"].machine)
    fleet.hosts["hung"]["node_labels_timeout"] = 2
    for node in nodes.values():
        node.refresh()
    run = fleet.label(node_labels_rules=rule, node_labels_profiles=["gfd"])
    health = {"hung": "unknown", "npu": "unknown", "lost": "failed", "unloaded": "unknown", "ecc": "failed"}
    assert cluster.labels() == {name: {**labels, HEALTH: health[name]} for name, labels in healthy.items()}
    assert run.hosts("failed") == set()
    assert "did not answer in time" in run.output

    for name, node in nodes.items():
        node.machine = machines.ascend_910b() if name == "npu" else machines.h100(2)
        node.refresh()
    del fleet.hosts["hung"]["node_labels_timeout"]
    fleet.label(node_labels_rules=rule, node_labels_profiles=["gfd"])
    assert cluster.labels() == healthy


def test_hosts_are_matched_to_nodes(fleet, cluster):
    def add(name, hostname, **variables):
        fleet.add(
            name, machines.Machine(hostname=hostname), register=False, node_labels_labels={"host": name}, **variables
        )

    cluster.add_nodes(["chosen", "decoy", "upper", "short.example.com", "cloned"])
    cluster.add_node("ip-192-0-2-9", address="192.0.2.9")
    add("explicit", "decoy", node_labels_node_name="chosen")
    add("by-case", "UPPER.example.com")
    add("by-fqdn", "short")
    add("by-address", "unrelated", ansible_host="192.0.2.9")
    add("twin-1", "cloned")
    add("twin-2", "other", node_labels_node_name="cloned")
    add("stranger", "stranger")
    run = fleet.label()
    assert {name: labels.get("host") for name, labels in cluster.labels().items()} == {
        "chosen": "explicit",
        "decoy": None,
        "upper": "by-case",
        "short.example.com": "by-fqdn",
        "ip-192-0-2-9": "by-address",
        "cloned": None,
    }
    assert run.hosts("failed") == {"twin-1", "twin-2", "stranger"}
    assert "twin-1 and twin-2 claim the same Node" in run.output


def test_hosts_outside_the_run_are_untouched(fleet, cluster):
    names = ["down", "alone-down", "broken", "first", "second", "outside"]
    for name in names:
        fleet.add(name, machines.Machine(), node_labels_group="solo" if name == "alone-down" else "rack")
    fleet.label(node_labels_labels={"run": 1})
    fleet.hosts["down"].update(unreachable())
    fleet.hosts["alone-down"].update(unreachable())
    fleet.hosts["broken"]["ansible_python_interpreter"] = "/nonexistent/python"
    before = cluster.versions()
    run = fleet.label("--limit", "!outside", node_labels_labels={"run": 2})
    assert (run.hosts("unreachable"), run.hosts("failed")) == ({"down", "alone-down"}, {"broken"})
    assert {name for name, version in cluster.versions().items() if version != before[name]} == {"first", "second"}
    assert cluster.labels()["second"]["run"] == "2"


def test_a_group_falls_back_to_its_next_worker_or_fails_alone(fleet, cluster):
    for name, group in (("full", "a"), ("spare", "a"), ("alone", "b")):
        node = fleet.add(name, machines.Machine(), node_labels_group=group)
        if name != "spare":
            (node.home / ".ansible").write_text("in the way of the folder")
    run = fleet.label()
    assert {name for name, labels in cluster.labels().items() if labels} == {"full", "spare"}
    assert run.hosts("failed") == {"alone"}
    assert "Group b could not be staged on alone" in run.output


def test_a_worker_that_goes_down_after_gathering_does_not_end_the_play(fleet, cluster, tmp_path):
    ssh = tmp_path / "ssh"  # it runs one module, and is unreachable from then on
    ssh.write_text('#!/bin/sh\n[ -s "$RUNS" ] && exit 255\nfor last; do :; done\nexec /bin/sh -c "$last"\n')
    ssh.chmod(0o755)
    fading = fleet.add("fading", machines.Machine(), ansible_connection="ssh", ansible_ssh_executable=str(ssh))
    fleet.add("spare", machines.Machine())
    run = fleet.label(environment={"RUNS": str(fading.folder / "python.runs")})
    assert "UNREACHABLE" in run.output
    assert run.hosts("failed") == set()
    assert all(cluster.labels().values())


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"node_labels_labels": {"bad key": "x"}}, "is not a valid label key"),
        ({"node_labels_rules": [{"label": "k", "when": "devices[?"}]}, "is not valid JMESPath"),
        ({"node_labels_profiles": ["gdf"]}, "value of profiles must be"),
        ({"node_labels_state": "absent"}, "in separate runs"),
    ],
)
def test_bad_settings_stop_the_run_before_any_write(fleet, cluster, variables, message):
    fleet.add("good", machines.Machine())
    for name in ("bad1", "bad2"):
        fleet.add(name, machines.Machine(), **variables)
    run = fleet.label()
    assert run.hosts("failed") == set(fleet.hosts)
    assert run.output.count(message) == 1
    assert not any(cluster.labels().values())


@pytest.mark.without_speedups
def test_over_real_ssh_from_a_control_plane_that_has_only_kubectl(fleet, cluster, tmp_path):
    with running_sshd(tmp_path / "sshd") as ssh:
        ssh["ansible_remote_tmp"] = str(tmp_path / "remote")
        fleet.add("gpu", machines.h100(2, has_binding=True), **ssh)
        fleet.add("hung", machines.h100(1, driver_fault="hang"), node_labels_timeout=2, **ssh)
        fleet.add("npu", machines.ascend_910b(), node_labels_group="npus", node_labels_mindcluster_master=True, **ssh)
        fleet.add("control-down", machines.Machine(), **unreachable())
        fleet.add_control_plane(node_labels_mindcluster_master=True, **ssh)
        run = fleet.label(
            "--limit=!control-down",
            environment={"KUBECONFIG": ""},
            node_labels_apply_hosts="control-down,control",
            node_labels_noded="yes",
        )
    labels = cluster.labels()
    assert (run.hosts("failed"), run.hosts("unreachable")) == (set(), set()), run.output
    assert [labels[name][HEALTH] for name in ("gpu", "hung", "npu")] == ["ok", "unknown", "ok"]
    assert {"masterselector", "workerselector", "nodeDEnable"} <= set(labels["npu"])
    assert [key for key in labels["control"] if "/" not in key] == ["masterselector"]
    assert leftovers(fleet) == []


@pytest.mark.parametrize(("host", "message"), [("down", "reached none of down"), ("bare", "or kubectl on PATH")])
def test_no_host_can_apply(fleet, cluster, host, message):
    fleet.add("bare", machines.Machine())
    fleet.add("down", machines.Machine(), **unreachable())
    run = fleet.label(
        "--limit=bare",
        node_labels_apply_hosts=[host],
        node_labels_cluster={"kubeconfig": str(fleet.folder / "inventory.json")},
    )
    assert run.hosts("failed") == {"bare"}
    assert message in run.output or (host == "bare" and os.path.exists("/usr/local/bin/kubectl"))
    assert not (any(cluster.labels().values()))
    assert leftovers(fleet) == []


def test_each_run_has_its_own_stage_and_may_keep_it(fleet):
    fleet.add("a", machines.Machine())
    for _run in range(2):
        fleet.label(node_labels_keep_stage=True)
    first, _second = (fleet.folder / "home/.ansible/tmp").glob("accel-fleet-labels-*")
    (staged,) = json.loads(next(first.glob("groups/*/label_node.json")).read_text())
    assert staged["metadata"]["annotations"]["accel.fleet/probe"] == "ok"
    assert "annotations" not in (first / "label_nodes.yaml").read_text()


def test_settings_as_text_and_relative_paths(fleet, cluster):
    fleet.add("a", machines.Machine(), node_labels_force="false")
    fleet.add("b", machines.Machine())
    (fleet.folder / "config").write_text(cluster.kubeconfig.read_text())
    run = fleet.label(
        environment={"KUBECONFIG": ""},
        node_labels_rules='[{"label": "k", "value_from": "host.hostname"}]',
        node_labels_cluster='{"kubeconfig": "config"}',
        node_labels_apply_hosts="[]",
    )
    assert [labels.get("k") for labels in cluster.labels().values()] == ["a", "b"], run.output


def test_the_role_on_a_condition_and_twice(fleet, cluster):
    for name in "abc":
        fleet.add(name, machines.Machine())

    def use(how, hosts, **variables):
        role = {f"ansible.builtin.{how}_role": {"name": "accel.fleet.node_labels"}}
        return {**role, "when": f"inventory_hostname in '{hosts}'", "vars": variables}

    done = fleet.tasks(
        "all", [use("include", "bc"), use("include", "c", node_labels_state="absent"), use("import", "a")]
    )
    assert done.returncode == 0, done.stdout
    assert [name for name, labels in cluster.labels().items() if labels] == ["a", "b"]
    done = fleet.tasks("all", [use("include", "b"), use("import", "b")])
    assert done.returncode == 2
    assert "Use include_role" in done.stdout


def test_text_from_a_node_stays_text(fleet, cluster):
    machine = machines.h100(1, hostname="{{ 6 * 7 }}")
    machine.cards[0].name = "Card {{ 6 * 7 }}"
    fleet.add("a", machine, node_labels_rules=[{"label": "name", "value_from": "devices[0].product"}])
    fleet.add("b", machines.Machine(hostname="{{ 6 * 7 }}"), register=False)
    run = fleet.label()
    assert cluster.labels()["a"]["name"] == "Card-6-7"
    assert "addressed {{ 6 * 7 }} or b" in run.output


def test_facts_are_one_execution_and_can_be_reused(fleet, cluster):
    fleet.add("first", machines.Machine())
    node = fleet.add("gpu", machines.lost_gpu())
    (fleet.folder / "both.yml").write_text(
        json.dumps([{"import_playbook": f"accel.fleet.{name}"} for name in ("facts", "label")])
    )
    output = fleet.playbook("both.yml", node_labels_gather=False).stdout
    assert "0000:19:00.0, NVIDIA H100 80GB HBM3, 81559 MiB, ready, health ok" in output
    assert "No accelerators." in output
    assert (node.executions(), cluster.labels()["gpu"][HEALTH]) == (1, "failed")


def test_a_real_scheduler_places_pods_by_our_labels(fleet, cluster):
    for name in ("h100", "lost-gpu", "ascend-910b", "cpu-only"):
        fleet.add(name, machines.mixed_fleet()[name])
    fleet.add("short", machines.h100(7), node_labels_expect={"count": 8})
    fleet.label()
    selectors = {
        "train": {"accel.fleet/family": "hopper", HEALTH: "ok"},
        "npu": {"accelerator-type": "module-910b-8"},
        "nowhere": {"accel.fleet/count": "7", HEALTH: "ok"},
    }
    pods = "/api/v1/namespaces/default/pods"
    for name, selector in selectors.items():
        spec = {"nodeSelector": selector, "containers": [{"name": "job", "image": "none"}]}
        cluster.call("POST", pods, {"metadata": {"name": name}, "spec": spec})

    def judged():
        items = cluster.call("GET", pods)["items"]
        return all(pod["status"].get("conditions") for pod in items) and items

    with cluster.scheduler():
        placed = {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in wait_until(judged, "the scheduler")}
    assert placed == {"train": "h100", "npu": "ascend-910b", "nowhere": None}
