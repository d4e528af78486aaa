"""A burn's verdict from its cards' own readings, counters and ports."""

from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin import telemetry
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge import load, peers
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.verdict import judge
from ansible_collections.accel.fleet.tests.lab import collected

LOADED = {"temperature_c": 70, "power_w": 680, "utilization_percent": 100, "link_width": 16, "throttle_reasons": []}
NVIDIA_LIMITS = {"core": 87, "memory": 95, "slowdown": 89}


class Burn:
    """A healthy node's ten minutes, in which a test changes the first card."""

    def __init__(self, cards=1, **before):
        self.job, self.evidence = collected.node(cards)
        self.job["settings"]["max_temperature"] = None
        self.before, self.after = self.job["cards"][0], self.evidence["after"]["devices"][0]
        self.before.update(before)
        self.samples()

    def samples(self, count=120, position=0, **readings):
        """`count` of 120 samples have these readings."""
        seen = self.evidence["cards"][position]
        seen["telemetry"], seen["runs"]["0"]["load"] = telemetry.empty_summary(), load.empty()
        for sample in [{**LOADED, **readings}] * count + [LOADED] * (120 - count):
            telemetry.add(seen["telemetry"], sample, True)
            load.add(seen["runs"]["0"]["load"], sample)
        return self

    def result(self, review=None):
        return judge(self.job, self.evidence, review)

    def outcome(self, review=None):
        result = self.result(review)
        return result["verdict"], [each["code"] for each in (*result["reasons"], *result["cards"][0]["reasons"])]


PASS = ("pass", [])


@pytest.mark.parametrize(
    ("readings", "outcome", "share"),
    [
        ({}, PASS, 0.971),
        ({"power_w": 95, "utilization_percent": 0}, ("error", ["load_not_seen"]), 0.136),
        ({"power_w": 250}, ("warn", ["light_load"]), 0.357),
        ({"power_w": 250, "throttle_reasons": ["sw_power_cap"]}, PASS, 0.357),
        ({"power_w": 95, "throttle_reasons": ["sw_power_cap"]}, ("warn", ["light_load"]), 0.136),
        ({"power_w": None}, PASS, None),
    ],
)
def test_the_load_must_show(readings, outcome, share):
    burn = Burn().samples(**readings)
    assert (burn.outcome(), burn.result()["cards"][0]["power_share"]) == (outcome, share)
    assert any("the power under load" in what for what in burn.result()["unchecked"]) == (share is None)


def test_a_light_load_clears_no_failure_by_heat():
    retest = Burn()
    retest.job["history"]["cards"][0]["debts"] = Burn().samples(temperature_c=99).result()["cards"][0]["debts"]
    assert retest.outcome() == PASS
    assert retest.samples(power_w=250).outcome() == ("fail", ["failed_before", "light_load"])


@pytest.mark.parametrize(
    ("limits", "given", "readings", "verdict"),
    [
        (NVIDIA_LIMITS, None, {"temperature_c": 87}, "pass"),
        (NVIDIA_LIMITS, None, {"temperature_c": 88}, "fail"),
        (NVIDIA_LIMITS, None, {"memory_temperature_c": 96}, "fail"),
        (NVIDIA_LIMITS, 80, {"temperature_c": 81}, "fail"),
        (NVIDIA_LIMITS, 92, {"temperature_c": 91}, "pass"),
        ({"core": 100, "hotspot": 100}, None, {"temperature_c": 96, "hotspot_temperature_c": 96}, "pass"),
        ({"core": 100, "hotspot": 105}, None, {"hotspot_temperature_c": 106}, "fail"),
        ({"core": 77}, None, {"temperature_c": 78, "over_limit_c": 0}, "pass"),
        ({"core": 87}, None, {"temperature_c": 78, "over_limit_c": 1}, "fail"),
        (None, 75, {"temperature_c": 78, "over_limit_c": -3}, "fail"),
        (None, None, {"temperature_c": 91}, "fail"),
    ],
)
def test_each_sensor_has_its_own_limit(limits, given, readings, verdict):
    burn = Burn(temperature_limits=limits).samples(1, **readings)
    burn.job["settings"]["max_temperature"] = given
    assert burn.outcome()[0] == verdict


@pytest.mark.parametrize(("count", "outcome"), [(1, ("warn", ["thermal_slowdown"])), (120, ("fail", ["throttled"]))])
def test_throttling_by_degree(count, outcome):
    assert Burn().samples(count, throttle_reasons=["sw_thermal_slowdown"]).outcome() == outcome


@pytest.mark.parametrize(
    ("section", "counter", "growth", "outcome"),
    [
        ("pci", "replay_count", 80, ("warn", ["pcie_replays"])),
        ("pci", "replay_count", 81, ("fail", ["link_errors"])),
        ("nvlink_errors", "crc", 630 * 100, ("warn", ["nvlink_errors"])),
        ("nvlink_errors", "crc", 630 * 100 + 1, ("fail", ["link_errors"])),
        ("ecc", "deferred_volatile", 1, ("fail", ["ecc_uncorrected"])),
        ("slowdown_us", "hw_power_brake", 0, PASS),
        ("slowdown_us", "hw_power_brake", 40_000, ("fail", ["hardware_slowdown"])),
        ("slowdown_us", "sw_thermal", 30_000_000, ("warn", ["thermal_slowdown"])),
        ("slowdown_us", "sw_thermal", 300_000_000, ("fail", ["throttled"])),
    ],
)
def test_counters_by_degree(section, counter, growth, outcome):
    burn = Burn()
    for card, value in ((burn.before, 5), (burn.after, 5 + growth)):
        card[section] = {**(card.get(section) or {}), counter: value}
    assert burn.outcome() == outcome


def test_a_missing_nvlink_fails_a_burn():
    burn = Burn()
    burn.after["findings"] = [{"code": "nvlink_down", "message": "13 of its 18 NVLinks are up"}]
    assert burn.outcome() == ("fail", ["unhealthy"])


@pytest.mark.parametrize(
    ("before", "after", "expected", "outcome"),
    [
        ("down", "down", None, ("warn", ["rdma_port_down"])),
        ("down", "down", 0, PASS),
        ("down", "down", 1, ("fail", ["rdma_ports_missing"])),
        ("active", "down", 0, ("warn", ["rdma_port_down"])),
        ("active", "active", 1, PASS),
    ],
)
def test_rdma_ports(before, after, expected, outcome):
    burn, port = Burn(), {"device": "mlx5_0", "port": 1, "type": "infiniband", "link_width": 16, "link_width_max": 16}
    burn.job["rdma_ports"], burn.evidence["after"]["rdma_ports"] = (
        [{**port, "state": each}] for each in (before, after)
    )
    burn.job["settings"]["expected_rdma_ports"] = expected
    assert burn.outcome() == outcome
    assert all("mlx5_0/1" in reason["message"] for reason in burn.result()["reasons"])


def test_a_guests_link_is_judged_against_its_peers():
    burn = Burn(2).samples(link_width=8).samples(position=1, link_width=8)
    for card in burn.job["cards"]:
        card["pci"]["link_width_max"] = None
    assert burn.outcome() == PASS
    assert burn.samples(position=1).outcome() == ("warn", ["link_degraded"])


def test_temperature_is_compared_by_position_where_other_nodes_are_known():
    burn = Burn(4).samples(temperature_c=86)
    for position in (1, 2, 3):
        burn.samples(position=position, temperature_c=60)
    group = peers.peak_temperature(burn.job, burn.evidence, 0).group
    assert [burn.outcome({"medians": medians})[1] for medians in ({}, {group: 83}, {group: 60})] == [
        ["runs_hot"],
        [],
        ["runs_hot"],
    ]
