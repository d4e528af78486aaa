"""MEMORY_PARAM, as GPU-Health-eXpert writes it."""

from __future__ import annotations

import argparse

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin import settings
from ansible_collections.accel.fleet.plugins.module_utils._cli import burnin
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError


@pytest.fixture
def memory(monkeypatch):
    def read(text):
        monkeypatch.setenv("MEMORY_PARAM", text)
        parser = argparse.ArgumentParser()
        burnin.add_to(parser)
        return settings.from_options(burnin._options(parser.parse_args(["--precision=fp32"])))["memory"]

    return read


def test_its_spellings_are_taken(memory):
    assert list(map(memory, ("4096MB", "100%", "80%"))) == [{"mib": 4096}, {"percent": 99}, {"percent": 80}]


@pytest.mark.parametrize("text", ["101%", "0MB", "MB", "4GB"])
def test_others_are_refused(memory, text):
    with pytest.raises(FleetError, match="memory is"):
        memory(text)
