"""The user's names for cards, on their way to the cluster."""

from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.plugin_utils._run import cluster
from ansible_collections.accel.fleet.plugins.plugin_utils._settings import Settings
from ansible_collections.accel.fleet.tests.lab.steps import RoleRun

NAME = "accel_fleet_card_resources"


def test_each_host_is_asked_about_with_its_own_names(tmp_path):
    hosts = {"a": {NAME: "example.com/gpu, example.com/slice-*"}, "b": {}}
    run = RoleRun("burnin", tmp_path, hosts, lambda *_call: {"answers": {"a": {}, "b": {}}})
    store = run.table.store(run.step("a"))
    records, record = {name: run.table.host_type() for name in hosts}, store.run()
    for name, host in records.items():
        host.cluster, host.request = cluster.describe(run.step(name).settings, "burnin_"), {"pods": "cards"}
    cluster.dispatch(run.step("a"), record, records)
    for name, host in records.items():
        store.save(name, host)
    store.save_run(record)
    run.take("call_cluster")
    sent = {
        name: request.get("card_resources") for *_to, given in run.calls for name, request in given["hosts"].items()
    }
    assert sent == {"a": ["example.com/gpu", "example.com/slice-*"], "b": None}
    assert not list(Settings(hosts["a"]).misspellings())


@pytest.mark.parametrize("value", ["gpu", {"example.com/gpu": 1}, ["example.com/a b"], True])
def test_what_is_no_resources_name_is_refused(value):
    with pytest.raises(FleetError, match="Give a list of resources' names"):
        cluster.describe(Settings({NAME: value}), "burnin_")
