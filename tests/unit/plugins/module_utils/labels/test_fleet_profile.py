from __future__ import annotations

import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._labels import syntax
from ansible_collections.accel.fleet.tests.lab.probe import facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines


def test_a_plain_node(labels_of):
    assert labels_of(machines.h100(), pool="training") == {
        "present": "true",
        "vendor": "nvidia",
        "kind": "gpu",
        "product": "NVIDIA-H100-80GB-HBM3",
        "family": "hopper",
        "count": "8",
        "memory-mib": "81559",
        "driver-version": "580.105.08",
        "health": "ok",
        "mig": "disabled",
        "fabric": "nvswitch",
        "pool": "training",
    }


def test_several_models_in_any_order(discover, decision):
    facts = discover(machines.two_models())
    labels = decision(facts).labels
    expected = {
        "mixed": "true",
        "count": "3",
        "count.Tesla-T4": "1",
        "count.NVIDIA-A100-SXM4-80GB": "2",
        "memory-mib": "15360",
    }
    assert {key: labels["accel.fleet/" + key] for key in expected} == expected
    assert decision({**facts, "devices": facts["devices"][::-1]}).labels == labels


def test_memory_is_left_out_when_one_cards_is_unknown(labels_of):
    machine = machines.two_models()
    machine.cards[0].fault = "lost"
    assert "memory-mib" not in labels_of(machine)


def test_no_label_follows_the_load(discover, decision):
    machine = machines.h100()
    idle = decision(discover(machine), profiles=["gfd", "hami"])
    for card in machine.cards:
        card.used, card.utilization, card.throttle, card.processes = 70000, 100, 0xEC, ((1, "x", 70000),)
    facts = discover(machine)
    assert facts["devices"][0]["health"] == "failed"
    assert decision(facts, profiles=["gfd", "hami"]) == idle


def test_a_slowdown_does_not_hide_a_lasting_fault(labels_of):
    machine = machines.h100(1)
    machine.cards[0].throttle, machine.cards[0].remap_pending = 0x8, True
    assert labels_of(machine)["health"] == "warning"


def test_cards_handed_to_virtual_machines(discover, decision):
    machine = machines.h100(4)
    machine.cards[0].driver = "vfio-pci"
    labels, probe, _warnings = decision(discover(machine))
    assert [labels.get("accel.fleet/" + key) for key in ("count", "passthrough", "health", "mixed")] == [
        "4",
        "1",
        "ok",
        None,
    ]
    assert probe == "ok"


@pytest.mark.parametrize(
    ("machine", "probe", "health"),
    [
        (machines.Machine(), "ok", None),
        (machines.without_driver(machines.h100()), "partial", "unknown"),
        (machines.lost_gpu(), "failed", "failed"),
        (machines.h100(driver_fault="mismatch"), "failed", "unknown"),
    ],
)
def test_probe_status(discover, decision, machine, probe, health):
    decided = decision(discover(machine))
    assert (decided.probe, decided.labels.get("accel.fleet/health")) == (probe, health)


def test_expectations(discover, decision):
    h100, mixed, empty = discover(machines.h100()), discover(machines.two_models()), discover(machines.Machine())
    cases = [
        (h100, {"count": 8, "product": "h100", "driver": 580}, "ok"),
        (h100, {"product": "NVIDIA-H100-80GB-HBM3", "driver": ">=550.90"}, "ok"),
        (h100, {"count": 9}, "failed"),
        (h100, {"product": "H10"}, "failed"),
        (h100, {"driver": "58"}, "failed"),
        (h100, {"driver": ">=580.126"}, "failed"),
        (mixed, {"product": "A100", "count": 2}, "ok"),
        (mixed, {"product": "A100", "count": 3}, "failed"),
        (mixed, {"product": "A100"}, "failed"),
        (empty, {"count": 8}, "failed"),
        (empty, {"product": "H100"}, "failed"),
        (empty, {"driver": "580"}, "failed"),
    ]
    for facts, expect, health in cases:
        decided = decision(facts, expect=expect)
        assert (decided.labels["accel.fleet/health"], bool(decided.warnings)) == (health, health != "ok"), expect


def test_hami(labels_of):
    machine = machines.ascend_duo()
    machine.cards += [*machines.h100(1).cards, machines.Function("cabc:0370", "1200", "0000:90:00.0")]
    assert {key for key, value in labels_of(machine, "", profiles=["hami"]).items() if value == "on"} == {
        "gpu",
        "ascend",
        "mlu",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"a b": "x"}}, "'a b' is not a valid label key"),
        ({"labels": {"Example.com/a": "x"}}, "not a valid label key"),
        ({"labels": {"a\n": "x"}}, "not a valid label key"),
        ({"labels": {"a": "x" * 64}}, "not a valid label value"),
        ({"labels": {"a": None}}, "not a valid label value"),
        ({"labels": {"gpu": True}}, "label gpu: the value is a boolean.*quotes"),
        ({"labels": {"a": 1.10}}, "decimal"),
        ({"labels": {"accel.fleet/health": "ok"}}, "kept for discovered facts"),
        ({"ascend_boards": [{"accelerator_type": "x", "subsystem_device_id": 3001}]}, "in quotes"),
        ({"pool": "team a"}, "pool: 'team a'"),
        ({"expect": {"driver": 550.90}}, "in quotes"),
        ({"ascend_boards": [{"accelerator_type": "x"}]}, "fit every server"),
        ({"ascend_boards": [{"accelerator_type": "x", "board_id": "zz"}]}, "board_id: 'zz' is not a number"),
    ],
)
def test_bad_settings(decision, options, message):
    with pytest.raises(FleetError, match=message):
        decision({"schema": 1, "complete": True, "devices": []}, **options)


def test_any_text_becomes_a_valid_value():
    rng = random.Random(3)
    for _round in range(2000):
        text = "".join(rng.choices("aZ9 -_.()/\n\u6607\0", k=rng.randrange(150)))
        assert syntax.is_value(syntax.sanitise(text))
    assert syntax.sanitise("NVIDIA TITAN X (Pascal)") == "NVIDIA-TITAN-X-Pascal"
    assert syntax.sanitise("x" * 70 + "a") != syntax.sanitise("x" * 70 + "b")


def test_a_health_label_made_without_the_kernel_log_comes_with_a_warning(simulate, decision):
    node = simulate(machines.h100(1))
    (node.root / "dev/kmsg").unlink()
    (warning,) = decision(facts_of(node)).warnings
    assert "The kernel log cannot be read" in warning
