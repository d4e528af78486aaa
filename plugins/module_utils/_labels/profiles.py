"""From a node's facts and settings to its labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._errors import FleetError
from .._hardware.health import of_node
from .._records import Facts
from . import ascend, expect, fleet, gfd
from .ascend_boards import user_row
from .option_types import GetLabelOptions
from .syntax import HEALTH, MOST_LABELS, PREFIX, Labels, checked, checked_own_key, checked_value

_HAMI_KEYS = {"nvidia": "gpu", "huawei": "ascend", "hygon": "dcu", "cambricon": "mlu"}


class Decision(NamedTuple):
    labels: Labels
    probe: str  # one of stage.PROBES
    warnings: list[str]


def decide(facts: Facts, options: GetLabelOptions, rules: Callable[[Facts, bool], Labels]) -> Decision:
    """Work out a node's labels, and how far its facts can be trusted."""
    if facts.get("schema") != 1 or not isinstance(facts.get("devices"), Sequence) or "complete" not in facts:
        raise FleetError(
            "facts is not a record of gpu_facts with schema 1. Pass ansible_facts.accelerators, or leave the option "
            "out."
        )
    profiles = options["profiles"]
    warnings: list[str] = []
    labels = fleet.labels(facts)
    if options["pool"] not in (None, ""):
        labels[PREFIX + "pool"] = checked_value(options["pool"], "pool")
    settings = _ascend_settings(options)
    if "ascend" in profiles or ascend.chips(facts) or settings.master is not None or settings.worker is not None:
        labels.update(ascend.labels(facts, settings, warnings))
    if "gfd" in profiles:
        labels.update(gfd.labels(facts, options["gfd_mig_strategy"], warnings))
    if "hami" in profiles:
        labels.update(
            {_HAMI_KEYS[card["vendor"]]: "on" for card in facts["devices"] if card.get("vendor") in _HAMI_KEYS}
        )
    probe = _probe(facts)
    if probe != "failed":  # a rule cannot tell a card that is absent from one that was not read
        labels.update(rules(facts, probe == "partial"))
    labels.update(
        {checked_own_key(key, "labels"): value for key, value in checked(options["labels"], "labels").items()}
    )

    health = of_node(facts, is_lasting=True)
    shortfalls = expect.shortfalls(facts, options["expect"] or {})
    if shortfalls and health != "unknown":
        health = "failed"
    if health:
        labels[HEALTH] = health
    warnings += [f"The node falls short: {shortfall}." for shortfall in shortfalls]
    # The health label may be too good. The host's other findings have no bearing on a label.
    unseen = [each for each in facts.get("findings") or () if each["code"].startswith("kernel_log")]
    warnings += [f"{each['message']} {each['remedy']}" for each in unseen]
    if len(labels) > MOST_LABELS:
        raise FleetError(f"Profiles, rules and labels come to {len(labels)} labels. Give a Node at most {MOST_LABELS}.")
    return Decision(dict(sorted(labels.items())), probe, warnings)


def _ascend_settings(options: GetLabelOptions) -> ascend.Settings:
    return ascend.Settings(
        master=options["master_node"],
        worker=options["worker_node"],
        # A bare `on` arrives as True.
        noded=str(options["noded_label"]).lower() in ("on", "true")
        or bool({"noded", "dl"} & set(options["ansible_run_tags"] or ())),
        mindcluster_26=options["ascend_names"] == "mindcluster26",
        boards=[user_row(entry, f"ascend_boards entry {n}") for n, entry in enumerate(options["ascend_boards"], 1)],
    )


def _probe(facts: Facts) -> str:
    states = {card.get("state") for card in facts["devices"]}
    if not facts["complete"]:
        return "failed"
    return "partial" if "no_driver" in states or states == {"passthrough"} else "ok"
