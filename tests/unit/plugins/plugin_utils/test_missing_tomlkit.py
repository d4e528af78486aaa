"""A controller that was upgraded without its new requirements."""

from __future__ import annotations

import os
import subprocess
import sys


def test_without_tomlkit_all_of_the_collection_can_be_imported():
    script = """
import importlib.metadata, sys
sys.modules["tomlkit"] = None
files = importlib.metadata.files
importlib.metadata.files = lambda name: files("absent" if name == "tomlkit" else name)
from ansible_collections.accel.fleet.plugins.module_utils._provision import steps
from ansible_collections.accel.fleet.plugins.plugin_utils._roles import tables
from ansible_collections.accel.fleet.plugins.plugin_utils import _runtime
print(len(_runtime.Runtime().digest))
_runtime.toml_library()
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False)
    assert done.stdout == "16\n", done.stderr
    assert "FleetError: Failed to import the required Python library (tomlkit)" in done.stderr
