from __future__ import annotations

import random
from dataclasses import asdict

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin.engines.gpu_burn import Output
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.findings import judged
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.work import judge_work, rate
from ansible_collections.accel.fleet.tests.lab.chunks import chunks

THRESHOLDS = {"min_duration": 30, "decay_percent": 5}


def read(data, seed=0):
    output = Output()
    for chunk in [*chunks(data, random.Random(seed)), b""]:
        output.feed("stdout", chunk)
    return [asdict(work) for work in output.columns()]


def codes(work, ending="finished", duration=60, seconds=None):
    seen = {"work": work, "ending": ending, "seconds": seconds or duration + 30, "idle_seconds": duration}
    return [reason["code"] for reason in judged(judge_work(work, seen, duration, THRESHOLDS))["reasons"]]


@pytest.mark.parametrize(
    ("name", "ending", "first_reasons"),
    [
        ("faulty_16gpu_exit0", "finished", ["miscompare"] * 16),
        ("warning_one_record", "crashed", ["miscompare"]),
        ("died_all_8gpu", "crashed", ["no_work"] * 8),
        ("died_sgemm_2x3090", "crashed", ["no_work"] * 2),
        ("died_load_module_4xk80", "crashed", ["no_work"] * 4),
        ("false_ok_init_failed_6gpu", "finished", ["no_work"] * 6),
        ("false_ok_no_progress", "finished", ["no_work"]),
        ("healthy_2x4090_cut", "finished", ["unfinished"] * 2),
        ("hot_gpu_slowing_2x1080_cut", "finished", ["unfinished"] * 2),
        ("index_swapped_cut", "finished", ["unfinished"] * 2),
    ],
)
def test_gpu_burn_in_whatever_chunks(raw, name, ending, first_reasons):
    data = raw(f"gpuburn_{name}.txt")
    columns = read(data)
    assert [codes(work, ending)[0] for work in columns] == first_reasons
    assert all(read(data, seed) == columns for seed in range(1, 6))


def test_details(raw):
    healthy = read(raw("gpuburn_healthy_8xa100_raw.log"))
    assert [(work["errors"], codes(work, duration=10)) for work in healthy] == [(0, ["too_short"])] * 8
    assert all(16500 < rate(work) < 17500 for work in healthy)
    assert read(raw("gpuburn_warning_one_record.txt"))[0]["errors"] == 24433
    cool, hot = read(raw("gpuburn_hot_gpu_slowing_2x1080_cut.txt"))
    assert "slowing" not in codes(cool)
    assert "slowing" in codes(hot)
    assert "SGEMM" in read(raw("gpuburn_died_sgemm_2x3090.txt"))[0]["complaints"][0]


def healthy_run(seconds=60, batches=30, at=None):
    """`at` gives the second at which each batch ends."""
    percents = [100 * t / seconds for t in at] if at else [100 * n / batches for n in range(1, batches + 1)]
    records = "".join(
        f"\r{percent:.1f}%  proc'd: {81 * n} (50000 Gflop/s)   errors: 0   temps: 50 C "
        for n, percent in enumerate(percents, 1)
    )
    ending = "Killing processes with SIGTERM (soft kill)\ndone\n\nTested 1 GPUs:\n\tGPU 0: OK"
    return f"Burning for {seconds} seconds.\n{records}\n{ending}".encode()


def test_only_a_whole_run_passes():
    data = healthy_run()
    assert codes(read(data)[0]) == []
    assert all(codes(work) for end in range(0, len(data), 11) for work in read(data[:end]))
    assert codes(read(healthy_run(seconds=10))[0]) == ["unfinished"]
    assert codes(read(data.replace(b"done", b"Killing processes with SIGKILL (force kill)"))[0]) == ["unfinished"]
    assert codes(read(data.replace(b"errors: 0 ", b"errors: -5  (WARNING!)", 1))[0]) == ["miscompare"]


def test_a_long_run_keeps_a_bounded_record_of_its_whole_length():
    (work,) = read(healthy_run(batches=5000).replace(b"(50000", b"(60000", 2500))
    assert work["batches"] == 5000
    assert len(work["gflops"]) < 512
    assert codes(work) == ["slowing"]


def test_a_process_that_sees_several_cards_proves_nothing(raw):
    output = Output()
    output.feed("stdout", raw("gpuburn_healthy_8xa100_raw.log"))
    assert codes(asdict(output.work())) == ["no_work"]


@pytest.mark.parametrize(
    ("duration", "batch_ends", "expected"),
    [
        (600, range(25, 600, 6), []),
        (14400, range(40, 14400, 2), []),
        (600, range(70, 600, 55), []),
        (600, [*range(10, 60, 6), *range(540, 600, 6)], ["hung"]),
        (600, [*range(10, 100, 6), *range(300, 330, 6)], ["hung"]),
        (60, range(20, 32, 2), ["hung"]),
        (600, range(570, 600, 6), ["too_short"]),
    ],
)
def test_the_timing_of_real_cards(duration, batch_ends, expected):
    assert codes(read(healthy_run(duration, at=batch_ends))[0], duration=duration) == expected


def test_endings():
    assert codes(read(healthy_run(14400))[0], duration=14400, seconds=90) == ["unfinished"], "the clock was stepped"
    slow_batches = healthy_run(600, at=range(70, 600, 55)).replace(b"done", b"with SIGKILL (force kill)")
    assert codes(read(slow_batches)[0], duration=600) == []
    hung_late = healthy_run(120, at=range(18, 80, 15)).replace(b"done", b"with SIGKILL (force kill)")
    assert codes(read(hung_late)[0], duration=120) == ["hung"]
    output = Output()
    output.feed("stdout", healthy_run() + b"\n")
    output.feed("stderr", b"Failure during compute: Error in SGEMM\n")
    assert codes(asdict(output.work())) == ["worker_died"]
