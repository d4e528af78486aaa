"""The engines beside gpu_burn, and sequences of them. The builtin engine's real kernels run on the CPU."""

from __future__ import annotations

import re
import subprocess

import pytest

from kernels import build
from plugins.module_utils._cuda import driver
from plugins.module_utils._cuda.ptx import HOLD_PTX, PTX
from tests.integration.bench import PASS, verdicts
from tests.lab.sim import machines


def nvidia(count, **settings):
    return machines.h100(count, **{"has_binding": True, "has_cuda": True, "cuda_mib": 24, "burn_tools": (), **settings})


def messages(result):
    return [" ".join(reason["message"] for reason in card["reasons"]) for card in result["job"]["cards"]]


def test_the_shipped_ptx_is_that_of_the_kernels():
    assert build.TARGET.read_text() == build.compiled(), "run `make ptx`"


@pytest.mark.parametrize("architecture", [50, 70, 75, 80, 89, 90, 100, 120])
@pytest.mark.parametrize(("ptx", "kernels"), [(PTX, 5), (HOLD_PTX, 1)], ids=["burnin", "hold"])
def test_ptxas_takes_the_ptx_without_spilling(tmp_path, architecture, ptx, kernels):
    (tmp_path / "kernels.ptx").write_text(ptx)
    command = [build.nvidia_file("nvidia-cuda-nvcc-cu12", "ptxas"), "-v", f"-arch=sm_{architecture}", "kernels.ptx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, re.findall(r"([0-9]+) bytes spill stores", done.stderr)) == (0, ["0"] * kernels), (
        done.stderr
    )


def test_the_bindings_are_as_nvidias_header_declares_them():
    header = build.nvidia_file("nvidia-cuda-runtime-cu12", "cuda.h").read_text()
    renamed = dict(re.findall(r"#define (cu\w+) +(?:__CUDA_API_\w+\()?(cu\w+_v2)\b", header))
    declared = {}
    for name, arguments in re.findall(r"CUresult CUDAAPI (\w+)\(([^)]*)\)", header):
        declared.setdefault(renamed.get(name, name), len(arguments.split(",")))
        declared.setdefault(name, len(arguments.split(",")))
    assert {name: len(arguments) for name, arguments in driver.CALLS.items()} == {
        name: declared[name] for name in driver.CALLS
    }


@pytest.mark.parametrize(("precision", "has_cublas"), [("fp32", True), ("fp64", False), ("tensor", True)])
def test_auto_picks_the_builtin_engine_where_there_is_only_a_driver(bench_with, precision, has_cublas):
    result = bench_with(machine=nvidia(1, has_cublas=has_cublas)).run(precision=precision, duration=8)
    job = result["job"]
    assert (job["engine"], verdicts(result)) == ("builtin", [PASS]), result["msg"]
    assert "auto picked builtin for the nvidia cards, as gpu_burn is not installed." in job["notes"]
    assert "not yet been run on real hardware" in result["msg"]
    measures = {each["name"]: each["value"] for each in job["cards"][0]["measures"]}
    assert (measures["host_gbps"], "tensor_gflops" in measures) == (55, precision == "fp32")
    assert any("tensor cores" in what for what in job["unchecked"]) != has_cublas


def test_the_builtin_engine_finds_wrong_results(bench_with):
    result = bench_with(machine=nvidia(5), miscompare=0, stuck_bit=1, bad_link=2, bad_tensor=3, idle=4).run(duration=12)
    assert verdicts(result) == [("fail", "miscompare")] * 5
    tests = [re.findall(r"in the (\w+) test", text) for text in messages(result)]
    assert tests[:4] == [["arithmetic"], ["memory"], ["transfer"], ["tensor"]]
    assert "arithmetic" in tests[4]


def test_the_builtin_engine_when_cuda_fails(bench_with):
    bench = bench_with(machine=nvidia(5), no_init=0, blind=1, ecc=2, die=3, hang=4)
    result = bench.run(duration=12, grace=8)
    assert verdicts(result) == [
        ("error", "setup"),
        ("error", "setup"),
        ("fail", "check_failed"),
        ("fail", "worker_died"),
        ("fail", "hung"),
    ]
    assert "nvidia-fabricmanager" in messages(result)[0]
    assert "was planted" in messages(result)[1]


def test_the_builtin_engine_compares_rates_and_bandwidth(bench_with):
    result = bench_with(machine=nvidia(4), slow=0, narrow=1).run(duration=12)
    assert verdicts(result) == [("fail", "slow"), ("fail", "low_bandwidth"), PASS, PASS]


def test_dcgm_is_asked_by_its_own_numbers(bench_with):
    bench = bench_with(machine=nvidia(4, burn_tools=("dcgmi",)), miscompare=0, no_init=1)
    result = bench.run(engine="dcgm", devices=[0, 1, 2])
    assert verdicts(result) == [("fail", "check_failed"), ("error", "skipped"), PASS]


def test_wrong_data_between_cards_fails_the_node_and_no_card(bench_with):
    result = bench_with(machine=nvidia(2, burn_tools=("all_reduce_perf",)), bad_link=1).run(engine="nccl")
    assert (result["job"]["verdict"], verdicts(result)) == ("fail", [("error", "not_singled_out")] * 2)


def test_a_sequence_and_the_presets(bench_with):
    bench = bench_with(machine=nvidia(2, burn_tools=("gpu_burn", "all_reduce_perf")), miscompare=1)
    plan = bench.run("--check", preset="standard", duration="1h")["plan"]
    assert plan["stages"] == [
        "gpu_burn fp32 for 3600 s with memory 80%",
        "builtin fp32 for 300 s with memory 80%",
        "nccl",
    ]
    seconds = [bench.run("--check", preset=name, duration=None)["plan"]["seconds"] for name in ("quick", "soak")]
    assert seconds == [120, 13 * 3600 + 60]
    steps = [{"engine": "dcgm", "optional": True}, {"engine": "gpu_burn", "precision": "tensor"}, {"engine": "nccl"}]
    result = bench.run(sequence=steps)
    assert (result["job"]["engine"], verdicts(result)) == ("gpu_burn,nccl", [PASS, ("fail", "miscompare")])
    assert [each["test"] for each in result["job"]["cards"][0]["measures"]] == ["gpu_burn tensor", "nccl busbw_gbps"]
    assert any(what.startswith("dcgm was left out") for what in result["job"]["unchecked"])
    assert "dcgmi is neither" in bench.run(job_id="needed", sequence=[{"engine": "dcgm"}])["msg"]


def test_amd_cards(bench_with):
    machine = machines.mi300x()
    machine.cards, machine.burn_tools = machine.cards[:5], ("rvs",)
    machine.cards[3].processes = ((9, "trainer", 100),)
    bench = bench_with(machine=machine, slow=1, miscompare=4)
    assert "in use by trainer (9)" in bench.run()["msg"]
    result = bench.run(devices=[0, 1, 2, 4])
    assert (result["job"]["engine"], verdicts(result)) == (
        "rvs",
        [PASS, ("fail", "slow"), PASS, ("fail", "miscompare")],
    )
    assert "throttling, which some cards do not report" in result["job"]["unchecked"]


def test_ascend_chips(bench_with):
    machine = machines.ascend("19e5:d803", "19e5:3001", "Ascend910", "0xb1", 4, per_card=2)
    machine.burn_tools = ("ascend-dmi",)
    bench = bench_with(machine=machine, miscompare=1, unseen=2)
    assert "from 1m to 7d" in bench.run()["msg"]
    assert "loads every chip" in bench.run(duration=60, devices=[0])["msg"]
    result = bench.run(duration=60, level=3, sample_interval=5)
    assert verdicts(result) == [PASS, ("fail", "check_failed"), ("error", "no_work"), PASS]
    assert [card["burnin"] for card in bench.facts()["devices"]] == ["pass", "fail", "error", "pass"]
