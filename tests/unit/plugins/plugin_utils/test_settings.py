"""The loader of the roles' variables, and what users may have written into the folders that we write."""

from __future__ import annotations

import json
import shutil

import pytest
from ansible_collections.accel.fleet.plugins.module_utils import _wording
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.plugin_utils import _runtime
from ansible_collections.accel.fleet.plugins.plugin_utils._burnin import fleet, reports
from ansible_collections.accel.fleet.plugins.plugin_utils._burnin.artifacts import HostFolder
from ansible_collections.accel.fleet.plugins.plugin_utils._monitoring import prometheus
from ansible_collections.accel.fleet.plugins.plugin_utils._rules import Rules
from ansible_collections.accel.fleet.plugins.plugin_utils._settings import DEFAULTS, KNOWN, Settings
from ansible_collections.accel.fleet.tests.lab import collected
from ansible_collections.accel.fleet.tests.lab.paths import DATA

RELEASE = DATA / "release-0dcd710"
FED = {
    "accel_fleet_cluster": "node_labels_cluster burnin_cluster provision_cluster idle_holder_cluster",
    "accel_fleet_kubernetes": "site_kubernetes burnin_kubernetes provision_kubernetes",
    "accel_fleet_slurm": "burnin_slurm provision_slurm",
    "accel_fleet_apply_hosts": "node_labels_apply_hosts",
    "accel_fleet_node_name": "node_labels_node_name burnin_node_name provision_node_name idle_holder_node_name "
    "node_agent_node_name",
    "accel_fleet_expect": "node_labels_expect",
    "node_labels_cluster": "burnin_cluster provision_cluster idle_holder_cluster",
    "site_kubernetes": "burnin_kubernetes provision_kubernetes",
}


@pytest.mark.parametrize(("shared", "name"), [(shared, name) for shared in FED for name in FED[shared].split()])
def test_the_override_wins_then_the_roles_variable_then_the_shared_one(shared, name):
    assert Settings({shared: "shared", name: "own"}, overrides={name: "forced"}).get(name) == "forced"
    assert Settings({shared: "shared", name: "own"}).get(name) == "own"
    assert Settings({shared: "shared", name: False}).get(name) is False
    for unset in ("", None, DEFAULTS[name].template):
        assert Settings({shared: "shared", name: unset}).get(name) == "shared"


def test_an_empty_variable_is_not_set():
    empty = Settings(dict.fromkeys(KNOWN, ""))
    assert {name: empty.get(name) for name in DEFAULTS} == {name: Settings({}).get(name) for name in DEFAULTS}
    assert [empty.get(name) for name in ("node_labels_timeout", "burnin_cluster", "burnin_root")] == [60, {}, "/"]


def test_text_is_split_or_parsed_by_the_options_type():
    text = {"node_labels_exclude_devices": "a, b", "node_labels_xid_classes": "{119: note}"}
    options = Settings({**text, "accel_fleet_expect": "nvlinks=12"}).node_options()
    assert options["exclude_devices"] == ["a", "b"]
    assert options["xid_classes"] == {119: "note"}
    assert options["expected_nvlinks"] == 12


def test_a_misspelt_variable_is_named_with_the_nearest():
    variables = dict.fromkeys(("burnin_presets", "burnin_preset", "burnin_result", "accel_fleet_report", "rack"), "x")
    (warning,) = Settings(variables).misspellings()
    assert "burnin_presets, so it has no effect. Did you mean burnin_preset?" in warning


@pytest.mark.parametrize(("name", "meant"), [("job_id", "burnin_job_id"), ("kubeconfig", "accel_fleet_cluster")])
def test_a_shared_name_that_does_not_exist_points_to_the_one_that_does(name, meant):
    (warning,) = Settings({f"accel_fleet_{name}": "x"}).misspellings()
    assert warning.endswith(f"Did you mean {meant}?")


def test_a_huge_refused_value_is_cut_and_keeps_its_remedy():
    with pytest.raises(FleetError) as refused:
        Settings({"site_burnin": "x" * 10**7}).switch("site_burnin")
    shown = _wording.message(refused.value)
    assert len(shown) < 7000
    assert shown.endswith("Give true or false.")


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ('!(devices[?health == "failed"])', "as 'failed'"),
        ("rdma_ports[?type == infiniband]", "as 'infiniband'"),
        ("min(devices[].memory_totl_mib) >= `80000`", "Did you mean memory_total_mib"),
    ],
)
def test_a_rule_with_a_field_that_no_fact_has_is_refused(when, message):
    with pytest.raises(FleetError, match=message):
        Rules([{"label": "k", "when": when}])


def test_a_rule_may_name_its_own_fields():
    rules = Rules([{"label": "k", "value_from": "{v: drivers.nvidia.version}.v"}])
    assert rules({"drivers": {"nvidia": {"version": "580"}}}) == {"k": "580"}


@pytest.mark.parametrize(("version", "python", "cause"), [("0.9", None, "older than"), ("0.30", ">=3.10", "3.10")])
def test_a_library_that_would_not_run_on_a_node_is_not_sent(version, python, cause):
    with pytest.raises(FleetError, match=cause):
        _runtime.check_version("prometheus-client", version, python)


def test_the_users_own_prometheus_files_stay_and_the_releases_are_upgraded(tmp_path):
    for name in ("rules.yml", "targets.json"):
        shutil.copy(RELEASE / name, tmp_path)
    (tmp_path / "prometheus.yml").write_text("theirs")
    (warning,) = prometheus.write(tmp_path, {}, False).warnings
    assert "Ours is prometheus.accel-fleet.yml" in warning
    assert (tmp_path / "prometheus.yml").read_text() == "theirs"
    assert (tmp_path / "rules.yml").read_text() != (RELEASE / "rules.yml").read_text()
    assert "gpu01" in (tmp_path / "targets.json").read_text()
    (tmp_path / "rules.yml").write_text("edited")
    prometheus.write(tmp_path, {}, False)
    assert (tmp_path / "rules.yml").read_text() == "edited"
    assert not prometheus.write(tmp_path, {}, False).changed


def report(folder):
    return reports.write(folder, fleet.judge_folder(folder, {}, 50, 8), False)


def test_no_support_bundle_and_no_edited_report_is_lost(tmp_path):
    job, evidence = collected.node(2)
    collected.work(evidence, 0)["errors"] = 12
    collected.store(tmp_path, "gpu1", job, evidence)
    report(tmp_path)
    (bundle,) = tmp_path.glob("evidence/*")
    (tmp_path / "evidence/rma.tar.gz").write_text("theirs")
    (tmp_path / "cards.csv").write_text("with notes")
    HostFolder(tmp_path, "gpu1").enter(is_new_burn=True)
    collected.store(tmp_path, "gpu1", *collected.node(2, seed=1))
    report(tmp_path)
    assert [path.name for path in tmp_path.glob("evidence/*")] == ["rma.tar.gz"]
    assert (tmp_path / "earlier/evidence" / bundle.name).exists()
    assert (tmp_path / "cards.kept.csv").read_text() == "with notes"


def test_a_report_of_the_release_is_replaced_and_keeps_its_keys(tmp_path):
    folder = shutil.copytree(collected.STORED, tmp_path / "acceptance")
    shutil.copy(RELEASE / "summary.json", folder)
    shutil.copy(RELEASE / "node.json", folder / "nodes/gpu01")
    assert report(folder).warnings == []
    old, new = (json.loads((each / "summary.json").read_text()) for each in (RELEASE, folder))
    assert new.keys() == old.keys()
    assert new["nodes"][0].keys() >= old["nodes"][0].keys()
