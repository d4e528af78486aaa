"""The site playbook. The demo runs it on a mixed fleet, and the unit tests have its decisions."""

from __future__ import annotations

import json

from tests.lab.bare_host import UBUNTU, bare_host
from tests.lab.fleet import Fleet
from tests.lab.holds import QUICK, HeldNode
from tests.lab.provisioning import finished
from tests.lab.sim import machines
from tests.lab.sshd import unreachable

BURN = {"duration": 3, "sample_interval": 0.3, "thresholds": {"min_duration": 1}}
SETTINGS = {
    **{f"idle_holder_{name}": value for name, value in {**QUICK, "utilization": 0}.items()},
    **{f"burnin_{name}": value for name, value in {**BURN, "poll_interval": 3}.items()},
    # As a survey sends them.
    **{"site_burnin": "true", "site_hold": "yes", "site_provision": "", "burnin_job_id": "", "burnin_devices": ""},
}


def report(fleet):
    return json.loads((fleet.folder / "artifacts/report/fleet.json").read_text())


def test_untested_cards_are_burned_once_and_a_second_run_changes_nothing(fleet, cluster):
    node = HeldNode(fleet)

    def site(*flags):
        run = fleet.play("accel.fleet.site", *flags, **SETTINGS)
        assert run.hosts("failed") | run.hosts("rescued") == set(), run.output
        return run

    def burned():
        jobs = (json.loads(path.read_text()) for path in sorted(node.state_dir.glob("burnin/jobs/*/job.json")))
        return [[card["index"] for card in job["cards"]] for job in jobs]

    try:
        output = site("--check", "--diff").output
        shown = ("Nodes to burn: 1.", "+accel.fleet/count=2", '+ "interval": 0.5', '+ "ttl": 86400', "2 x NVIDIA H100")
        assert [text for text in shown if text not in output] == []
        assert not (node.state_dir.exists())
        assert not ((fleet.folder / "artifacts").exists())
        assert cluster.labels()["node"] == {}

        where = {"root": str(node.node.root), "state_dir": str(node.state_dir), "devices": "1", "job_id": "earlier"}
        fleet.module("node", "burnin_run", {**where, **BURN})
        site()
        assert burned() == [[1], [0]]
        assert (cluster.labels()["node"]["accel.fleet/burnin"], report(fleet)["nodes"][0]["burnin"]) == ("pass", "pass")
        node.until(node.states, ["held", "held"])

        again = site()
        assert (again.hosts("changed"), burned()) == (set(), [[1], [0]]), again.output
        assert "Left out burnin: It has no untested card." in again.output
    finally:
        node.stop()


def test_a_host_or_a_whole_stage_that_fails_stops_nothing_else(fleet, cluster):
    fleet.add("away", machines.Machine(), **unreachable())
    fleet.add("first", machines.h100(1), node_labels_labels={"no key": "x"})
    fleet.add("second", machines.h100(1))
    outside = fleet.add("outside", machines.h100(1), site_kubernetes="no")

    run = fleet.play("accel.fleet.site", site_agent="false")
    assert (run.hosts("unreachable"), run.hosts("failed")) == ({"away"}, {"first", "second"}), run.output
    assert [each["status"] for each in report(fleet)["nodes"]] == ["unreachable", "read", "read", "read"]
    assert "'no key' is not a valid label key" in report(fleet)["nodes"][1]["notes"][0]
    assert "outside: accel_fleet_kubernetes or site_kubernetes is false." in run.output
    assert (outside.executions(), fleet.nodes["second"].executions()) == (1, 1)


def test_nothing_that_changes_machines_runs_on_all_unasked(fleet):
    node = fleet.add("node", machines.h100(1))
    (fleet.folder / "plain.json").write_text(json.dumps({"all": {"hosts": fleet.hosts}}))
    run = fleet.play("accel.fleet.site", "-i", "plain.json", site_hold=True)
    assert (run.hosts("failed"), node.executions()) == ({"node"}, 0)
    assert "site_hold never runs on all hosts unasked" in run.output


def test_a_node_whose_provisioning_failed_is_neither_burned_nor_held(fleet):
    node = fleet.add("node", machines.h100(1), provision_batch_size="some")
    switches = {"site_provision": True, "site_burnin": True, "site_hold": True}
    run = fleet.play("accel.fleet.site", "--skip-tags=label,agent,report", **switches)
    assert run.hosts("failed") == {"node"}, run.output
    assert not ((node.folder / "state").exists()), run.output
    assert run.output.count(": Its provisioning has failed.") == 2


def test_a_bare_node_gets_its_driver_and_is_then_burned_and_labelled(fleet, cluster, stand_ins):
    fleet.add("other", machines.Machine())
    with bare_host(fleet, "bare", machines.h100(1), UBUNTU, stand_ins.sources, [stand_ins.folder], register=True):
        fleet.hosts["bare"].update(site_provision=True, provision_repositories=stand_ins.repositories)
        burn = {name: value for name, value in SETTINGS.items() if name.startswith("burnin_")}
        finished(fleet.play("accel.fleet.site", site_burnin=True, site_agent=False, **burn))
    labels = cluster.labels()["bare"]
    assert (labels["accel.fleet/driver-version"], labels["accel.fleet/burnin"]) == ("580.105.08", "pass")


def test_a_node_is_not_burned_without_the_cluster_that_it_is_said_to_have(tmp_path):
    fleet = Fleet(tmp_path / "fleet")
    fleet.add("node", machines.h100(1), site_kubernetes=True)
    fleet.add("outside", machines.h100(1), site_kubernetes=False)
    run = fleet.play("accel.fleet.site", "--check", "--tags=burnin", site_burnin=True)
    assert run.hosts("failed") == {"node"}, run.output
    assert "Nodes to burn: 1." in run.output, run.output
