"""Every engine's reader and the judge, on output that is cut short or damaged."""

from __future__ import annotations

import json
import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin.engines import (
    ascend_dmi,
    builtin,
    dcgm,
    gpu_burn,
    nccl,
    rvs,
)
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.verdict import judge
from ansible_collections.accel.fleet.tests.lab import collected
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged, misshapen

PERCENTS = range(5, 101, 5)
LOAD, CHECKS = {"kind": "load", "duration": 600}, {"kind": "checks"}

GPU_BURN = (
    "Burning for 600 seconds.\n"
    + "".join(f"{n}.0%  proc'd: {81 * n} (50000 Gflop/s)   errors: 0   temps: 50 C \n" for n in PERCENTS)
    + "Tested 1 GPUs:\n\tGPU 0: OK\n"
)
BUILTIN = "".join(
    json.dumps(event) + "\n"
    for event in (
        *({"event": "batch", "percent": n, "gflops": 50000.5, "measures": {"host_gbps": 55.0}} for n in PERCENTS),
        {"event": "done", "tests": ["arithmetic", "memory"]},
    )
)
RVS = "".join(
    f"[RESULT] [{1000 + second}.0 ] [burnin] [GPU:: 7] {said}\n"
    for second, said in (
        (0, "End of GPU ramp up"),
        *((6 * n, "GFLOPS 100000") for n in PERCENTS),
        (600, "GFLOPS 100000 Target GFLOPS: 0 met: TRUE"),
    )
)
NCCL = """\
#  Rank  0 Group  0 Pid  1 on node device  0 [0x00] A GPU
#  Rank  1 Group  0 Pid  1 on node device  1 [0x00] A GPU
#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
  536870912  134217728  float  sum  -1  4109.1  130.41  470.1  0  4109.7  130.40  470.1  0
  1073741824  268435456  float  sum  -1  8109.1  132.41  480.2  0  8109.7  132.40  480.2  0
# Out of bounds values : 0 OK
"""
DCGM_TESTS = [
    {"name": name, "results": [{"entity_group": "GPU", "entity_id": 0, "status": "Pass", "info": [], "warnings": []}]}
    for name in ("software", "memory", "pcie")
]
DCGM = json.dumps({"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": DCGM_TESTS}]}}, indent=1)
ASCEND = "Hardware:\n    device:\n        HEALTH\n    hbm:\n        Device 0: PASS\n"

ENGINES = {
    "gpu_burn": (gpu_burn.Output, GPU_BURN, LOAD),
    "builtin": (builtin.Events, BUILTIN, LOAD),
    "rvs": (lambda: rvs.Intervals("7", 600), RVS, LOAD),
    "nccl": (lambda: nccl.Table(2), NCCL, CHECKS),
    "dcgm": (lambda: dcgm.Report(["0"], 2), DCGM, CHECKS),
    "ascend_dmi": (lambda: ascend_dmi.Diagnosis(["0"], ["device", "hbm"]), ASCEND, CHECKS),
}
NEEDED_TESTS = {"nccl": {"all_reduce"}, "dcgm": {"memory", "pcie"}, "ascend_dmi": {"device", "hbm"}}


def judged(engine, text):
    """Return the result of a healthy node on which the engine printed this and exited with 0, and the work read."""
    reader, stage = ENGINES[engine][0](), ENGINES[engine][2]
    reader.feed("stdout", text.encode())
    reader.feed("stdout", b"")
    job, evidence = collected.node(1, batches=1)
    job["stages"][0].update(stage)
    work = evidence["cards"][0]["runs"]["0"]["work"] = reader.work().stored()
    return json.loads(json.dumps(judge(job, evidence), allow_nan=False)), work


def verdict(engine, text):
    return judged(engine, text)[0]["verdict"]


def assert_judged_on_evidence(engine, text):
    """Damage may miss all that matters, so a pass is allowed, but only where the work can still be read."""
    result, work = judged(engine, text)
    assert result["verdict"] in ("pass", "warn", "error", "fail"), text
    if result["verdict"] in ("error", "fail"):
        assert result["cards"][0]["reasons"] or result["reasons"], text
        assert result["next_step"], text
    elif ENGINES[engine][2] is LOAD:
        assert work["errors"] == 0, text
        assert work["batches"] >= 3, text
        assert work["claims"] == "ok", text
    else:
        assert set(work["passed"]) >= NEEDED_TESTS[engine], text
    return result["verdict"]


@pytest.mark.parametrize("engine", ENGINES)
def test_only_the_whole_output_passes(engine):
    whole = ENGINES[engine][1]
    assert verdict(engine, whole) == "pass"
    assert {verdict(engine, text) for text in cuts(whole, random.Random(1), 100)} <= {"error", "fail"}


@pytest.mark.parametrize("engine", ENGINES)
def test_damaged_output_gets_a_verdict_and_passes_only_on_evidence(engine):
    chance = random.Random(2)
    verdicts = [assert_judged_on_evidence(engine, damaged(ENGINES[engine][1], chance)) for _trial in range(400)]
    assert verdicts.count("error") >= 10, "the damage hardly ever hit what the reader needs"


def test_json_of_another_shape_gets_a_verdict_and_passes_only_on_evidence():
    chance, lines = random.Random(3), BUILTIN.splitlines()
    verdicts = [assert_judged_on_evidence("dcgm", misshapen(DCGM, chance)) for _trial in range(400)]
    assert verdicts.count("error") >= 10, "the damage hardly ever hit what the reader needs"
    for odd in chance.choices([0, 1, len(lines) - 2, len(lines) - 1], k=400):
        text = "\n".join(misshapen(line, chance) if n == odd else line for n, line in enumerate(lines))
        assert_judged_on_evidence("builtin", text)
