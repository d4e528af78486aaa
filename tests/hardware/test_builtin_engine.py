"""The builtin engine on this machine's first NVIDIA card, which must be idle. Each test loads it for about 30 s."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import pytest

MAIN = "from plugins.module_utils._cli.main import main; main()"


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
def test_a_good_card_passes(idle_card, root, request, tmp_path, precision):
    flags = [
        "--engine=builtin",
        f"--precision={precision}",
        f"--devices={idle_card['uuid']}",
        f"--state-dir={tmp_path}",
        f"--root={root}",
        f"--duration={request.config.getoption('--seconds')}",
        "--min-duration=1",
    ]
    command = [sys.executable, "-c", MAIN, "burnin", "--job-id=test", "--api-server-url=", *flags]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    (judged,) = json.loads((tmp_path / "burnin/jobs/test/result.json").read_text())["cards"]
    measures = {each["name"]: each["value"] for each in judged["measures"]}
    print(f"Figure: The builtin engine in {precision}: {measures}, peak {judged['max'].get('power_w')} W")
    # Wide enough for any card, and narrow enough to show a wrong unit.
    assert 20 < measures["gflops"] < 500_000
    assert 0.5 < measures["host_gbps"] < 1000
