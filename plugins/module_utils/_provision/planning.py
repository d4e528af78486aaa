"""The plan for a node, and whether the node is as planned. Pure functions of facts, system and settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import FleetError
from .._hardware import catalog
from .._hardware.records import Pci
from .packages.versions import starts_with
from .part import Part
from .runtimes import container_runtime
from .vendors import amd, ascend, nvidia

Record = Mapping[str, Any]

_PLANNERS = {"nvidia": nvidia.plan, "huawei": ascend.plan, "amd": amd.plan}
DRIVERS = {"nvidia": "nvidia", "ascend": "huawei", "amd": "amd"}  # the vendor of each part


def role_of(name: str) -> str:
    return "driver" if name in DRIVERS else "container_runtime"


def left_by_earlier_runs(run: Record, parts: Sequence[Part], roles: Sequence[str]) -> list[str]:
    """Why a node that this run has found in order must still stay out of service. `run` is from its journal."""
    unfinished = run.get("unfinished", ())
    others = sorted({*run.get("closed_for", ()), *map(role_of, unfinished)} - {*roles})
    return [
        *(f"An earlier run of the role {role} has not finished. Run it again." for role in others),
        *(
            f"An earlier change of {part.name} is half done."
            for part in parts
            if part.pending and part.name in unfinished
        ),
    ]


def cards_by_vendor(facts: Record, settings: Record) -> dict[str, list[Record]]:
    if facts["nvswitches"] is None:
        raise FleetError(f"The PCI bus cannot be read: {facts['problems'][0]['message']}.")
    cards = [card for card in facts["devices"] if card["state"] != "passthrough" and card["pci"]["device_id"]]
    for ids in settings["driver_assume_cards"]:
        pci = Pci(None, *ids.split(":"))
        cards.append(
            {
                "vendor": catalog.vendor_of(pci).name,
                "family": catalog.model(pci).family,
                "state": None,
                "pci": vars(pci),
            }
        )
    found = {vendor: [card for card in cards if card["vendor"] == vendor] for vendor in _PLANNERS}
    return {vendor: own for vendor, own in found.items() if own}


def plan(facts: Record, system: Record, settings: Record) -> list[Part]:
    cards, parts = cards_by_vendor(facts, settings), []
    if system["operator_has_driver"] and cards.pop("nvidia", None):
        parts.append(Part("nvidia", "the GPU Operator manages the driver"))
    if "driver" in settings["roles"]:
        parts += [_PLANNERS[vendor](own, system, settings) for vendor, own in cards.items()]
    if "container_runtime" in settings["roles"] and settings["driver_state"] == "present":
        parts += container_runtime.plan(cards, system, settings)
    return parts


def faults(parts: Sequence[Part], facts: Record) -> list[str]:
    """What is wrong with the cards of drivers that should be working by now."""
    found = []
    for part in parts:
        if part.name not in DRIVERS or not part.verified or part.reboot:
            continue
        cards = [
            card for card in facts["devices"] if card["vendor"] == DRIVERS[part.name] and card["state"] != "passthrough"
        ]
        for card in cards:
            why = "; ".join(finding["message"] for finding in card["findings"])
            if card["state"] != "ready" or any(finding["code"] == "unreadable" for finding in card["findings"]):
                found.append(f"{card['pci']['address']} is not ready: {why}.")
        version = facts["drivers"].get(DRIVERS[part.name], {}).get("version")
        if cards and not found and part.wanted and not starts_with(version and version.lower(), part.wanted):
            found.append(f"The {part.name} driver reports {version}, and not {part.wanted}.")
    return found
