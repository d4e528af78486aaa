"""A card's counters and readings around a burn."""

from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin import telemetry
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.card import judge_state, judge_telemetry
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.findings import judged


def test_ecc_errors_count_although_the_volatile_counter_was_reset():
    def card(errors):
        return {"state": "ready", "findings": [], "ecc": {"uncorrected_volatile": 0, "uncorrected_aggregate": errors}}

    assert [judged(judge_state(card(5), card(after)))["verdict"] for after in (5, 8)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("odd", "times", "verdict"),
    [
        ({"temperature_c": 60, "throttle_reasons": ["hw_slowdown"]}, 1, "pass"),
        ({"temperature_c": 60, "throttle_reasons": ["hw_slowdown"]}, 2, "fail"),
        ({}, 1, "pass"),
        ({}, 10, "error"),
    ],
)
def test_odd_samples_among_twenty_good_ones(odd, times, verdict):
    summary = telemetry.empty_summary()
    for readings in [{"temperature_c": 60}] * 20 + [odd] * times:
        telemetry.add(summary, readings, working=True)
    before = {"pci": {"link_gen_max": 5, "link_width_max": 16}}
    assert judged(judge_telemetry(before, summary, 90))["verdict"] == verdict
