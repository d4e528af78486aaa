from __future__ import annotations

import os

import pytest
from ansible_collections.accel.fleet.tests.lab.histories import Server


@pytest.fixture(autouse=True)
def _without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _descriptor: None)


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)
