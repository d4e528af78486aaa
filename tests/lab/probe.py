"""Discovery on a simulated node without Ansible, for tests that are about the hardware alone."""

from __future__ import annotations

import json
import subprocess
import sys

from .paths import CHECKOUT

PROGRAM = """
import json, pathlib, sys
sys.path.insert(0, sys.argv[1])
from plugins.module_utils._hardware.discover import discover
print(json.dumps(discover(pathlib.Path(sys.argv[2]), **json.loads(sys.argv[3]))))
"""


def facts_of(node, timeout=30, **options):
    """In a process of its own, since the dynamic loader reads LD_LIBRARY_PATH only at the start."""
    command = [sys.executable, "-S", "-c", PROGRAM, CHECKOUT, node.root, json.dumps({"timeout": timeout, **options})]
    # A stuck child that kept the output open would make this wait, as it would make Ansible wait.
    done = subprocess.run(
        command, env=node.environment(), capture_output=True, text=True, timeout=timeout + 60, check=False
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def column(facts, name):
    return [device[name] for device in facts["devices"]]


def capture_of(node, *flags):
    """Runs `accel-fleet capture` on the node, and returns the file."""
    output = node.folder / f"capture-{len(list(node.folder.glob('capture-*')))}.tar.gz"
    done = command(node, "capture", f"--root={node.root}", f"--output={output}", *flags)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return output


def command(node, name, *flags):
    main = "import sys; sys.path.insert(0, sys.argv.pop(1)); from plugins.module_utils._cli.main import main; main()"
    words = [sys.executable, "-S", "-c", main, CHECKOUT, name, f"--state-dir={node.folder / 'state'}", *flags]
    return subprocess.run(words, env=node.environment(), capture_output=True, text=True, timeout=200, check=False)
