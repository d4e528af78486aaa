"""Engines work, or refuse beforehand with the cause. What they report is read as their makers mean it."""

from __future__ import annotations

import json
from dataclasses import asdict

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin.engines import ascend_dmi, dcgm, gpu_burn, rvs
from ansible_collections.accel.fleet.plugins.module_utils._burnin.engines.interface import Work
from ansible_collections.accel.fleet.plugins.module_utils._burnin.evidence_types import StoredWork
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.work import judge_work
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.tests.lab import collected

STEP = {"duration": 60, "memory": {"percent": 90}, "precision": "fp32", "level": None, "leaves_cards_out": False}


def test_the_stored_type_has_every_field_of_an_engines_work():
    assert Work().stored().keys() == StoredWork.__annotations__.keys()


def dcgm_codes(memory, without_ecc=()):
    tests = [{"name": "GPU Memory", "results": [{"gpu_id": "0", **memory}]}]
    tests.append({"name": "PCIe", "results": [{"gpu_id": "0", "status": "Pass"}]})
    document = {"DCGM GPU Diagnostic": {"test_categories": [{"category": "Hardware", "tests": tests}]}}
    report = dcgm.Report(["0"], 2, without_ecc)
    for chunk in (json.dumps(document).encode(), b""):
        report.feed("stdout", chunk)
    return [code for code, _message in report.work().findings]


@pytest.mark.parametrize(
    ("error_id", "severity", "category", "text", "code"),
    [
        (81, 2, 5, "GPU had an uncontained error (XID 95)", "check_failed"),
        (95, 2, 8, "EUD reported a failure", "check_failed"),
        (109, 2, 5, "SXID error", "check_failed"),
        (4, 2, 10, "Detected volatile double-bit ECC errors", "check_failed"),
        (24, 2, 4, "Cannot load the NVML library", "setup"),
        (12, 1, 11, "Utilization is greater than 10%. This may affect the results of the nvbandwidth test", "setup"),
        (10, 1, 9, "Detected clock throttling for heat", "check_failed"),
        (43, 1, 15, "Clocks were throttled for too long", "check_failed"),
        (38, 1, 1, "Bandwidth is below the minimum", "check_failed"),
        (11, 2, 14, "Cannot reliably read the power usage", "setup"),
        (101, 2, 5, "Detected XID 119 for GPU 0", "check_failed"),
        (101, 2, 5, "Detected XID 106 for GPU 0", "check_warned"),
        (5000, 3, 0, "An error of a later release", "check_failed"),
    ],
)
def test_dcgms_classes(error_id, severity, category, text, code):
    warning = {"warning": text, "error_id": error_id, "error_severity": severity, "error_category": category}
    assert dcgm_codes({"status": "Fail", "warnings": [warning]})[0] == code


def test_dcgm_may_skip_its_memory_test_only_with_ecc_off():
    assert (dcgm_codes({"status": "Skip"}, ["0"]), dcgm_codes({"status": "Skip"})) == ([], ["skipped"])


def test_gpu_burn_is_refused_where_it_cannot_work(tmp_path, monkeypatch):
    h100 = collected.node(1)[0]["cards"][0]
    l40s = {**h100, "product": "NVIDIA L40S", "compute_capability": "8.9", "memory_total_mib": 46068}
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FleetError, match="without nvidia-smi"):
        gpu_burn.stages(STEP, [h100], tmp_path)
    (tmp_path / "nvidia-smi").touch(0o755)
    assert [len(gpu_burn.stages({**STEP, "precision": each}, [h100], tmp_path)) for each in ("fp32", "fp64")] == [1, 1]
    with pytest.raises(FleetError, match="slow in fp64"):
        gpu_burn.stages({**STEP, "precision": "fp64"}, [l40s], tmp_path)


def test_an_old_rvs_is_refused(tmp_path):
    (tmp_path / ".info").mkdir()
    (tmp_path / ".info/version").write_text("6.1.2-119\n")
    with pytest.raises(FleetError, match=r"Before ROCm 6\.2"):
        rvs.stages({**STEP, "program": str(tmp_path / "bin/rvs")}, [], tmp_path)


@pytest.mark.parametrize(
    ("family", "preset", "expected"),
    [
        ("ascend-910b", "standard", {"aicore stress": ["aicore"], "links": ["network", "signalQuality"]}),
        ("ascend-910", "soak", {"aicore stress": ["aicore"], "links": ["network"]}),
        ("ascend-310p", "standard", {"links": ["signalQuality"]}),
        ("ascend-910b", "quick", {}),
    ],
)
def test_ascends_thorough_presets(tmp_path, family, preset, expected):
    stages = ascend_dmi.stages({**STEP, "preset": preset}, [{"family": family, "index": 0, "product": None}], tmp_path)
    assert {each["part"]: each["items"] for each in stages if each["part"] in ("aicore stress", "links")} == expected


def judged_run(percents, **run):
    output = gpu_burn.Output()
    output.feed("stdout", b"Burning for 600 seconds.\n")
    for batch, percent in enumerate(percents, 1):
        output.feed(
            "stdout", f"\r{percent:.1f}%  proc'd: {47 * batch} (9000 Gflop/s)   errors: 0   temps: -- ".encode()
        )
    output.feed("stdout", b"")
    seen = {"work": asdict(output.work(0)), "ending": "deadline", "seconds": 700, "idle_seconds": 300, **run}
    return list(judge_work(seen["work"], seen, 600, collected.node(1)[0]["settings"]["thresholds"]))


def test_a_clock_that_is_set_back_is_no_fault_of_the_card():
    assert [each["verdict"] for each in judged_run([10, 20, 30, -70, -60])] == ["error"]
    assert [each["code"] for each in judged_run([10, 20, 30])] == ["hung"]


def test_an_engines_last_words_are_in_the_message():
    (found,) = judged_run([], ending="crashed", last_words="libcublas.so.12: cannot open shared object file")
    assert "libcublas.so.12: cannot open" in found["message"]
