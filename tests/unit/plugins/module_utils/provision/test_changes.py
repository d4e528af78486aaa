"""Which code carries out a part, and what the journal keeps. Nothing is run on this machine."""

from __future__ import annotations

import importlib
import json
import sys

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision import changes, libraries
from ansible_collections.accel.fleet.plugins.module_utils._provision.journal import Journal
from ansible_collections.accel.fleet.plugins.module_utils._provision.part import Part


@pytest.mark.parametrize(("name", "expected"), [("docker", "configure"), ("toolkit", "install")])
def test_a_part_is_unfinished_while_it_is_carried_out(name, expected, tmp_path, monkeypatch):
    journal, calls = Journal(tmp_path, tmp_path), []
    monkeypatch.setattr(changes.services, "change", lambda *_: calls.append(("configure", journal.run["unfinished"])))
    monkeypatch.setattr(changes, "_install", lambda *_: calls.append(("install", journal.run["unfinished"])))
    system, settings = {"runtime_services": [{"name": "docker"}]}, {"container_runtime_default": "auto"}
    changes.carry_out(Part(name, "change it"), system, settings, ["nvidia"], journal)
    assert calls == [(expected, [name])]
    assert Journal(tmp_path, tmp_path).run["unfinished"] == []


def test_installed_parts_are_merged_and_forgotten(tmp_path):
    journal = Journal(tmp_path, tmp_path)
    journal.record("nvidia", {"source": "nvidia", "before": ["bash"]})
    journal.record("nvidia", {"added": ["dkms"], "before": None})
    journal.record_run_file("toolbox", "7.0")
    journal.record("amd", {"source": "6.2"})
    journal.forget("amd")
    journal.forget("ascend")
    parts = {"nvidia": {"source": "nvidia", "before": None, "added": ["dkms"]}, "run_files": {"toolbox": "7.0"}}
    assert json.loads((tmp_path / "provision/installed.json").read_text()) == {"schema": 1, "parts": parts}


def test_a_step_that_needs_tomlkit_says_where_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tomlkit", None)
    with pytest.raises(FleetError, match="The controller lacks tomlkit"), libraries.importable(None):
        importlib.import_module("tomlkit")
