from __future__ import annotations

from pathlib import Path

import pytest

from plugins.module_utils._hardware.discover import discover


def pytest_addoption(parser):
    parser.addoption("--root", type=Path, default=Path("/"), help="where the host's /sys, /proc and /dev are read")
    parser.addoption("--seconds", type=int, default=30, help="the length of each burn")


@pytest.fixture(scope="session")
def root(request):
    return request.config.getoption("--root")


@pytest.fixture(scope="module")
def idle_card(root):
    devices = discover(root, 120)["devices"]
    idle = [each for each in devices if (each["vendor"], each["state"], each["processes"]) == ("nvidia", "ready", [])]
    whole = [each for each in idle if not (each["mig"] or {}).get("enabled")]
    if not whole:
        pytest.skip("this machine has no idle NVIDIA card outside MIG mode")
    return whole[0]
