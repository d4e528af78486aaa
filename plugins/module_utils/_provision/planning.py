"""The plan for a node, and whether the node is as planned. Pure functions of facts, system and settings."""

from __future__ import annotations

from collections.abc import Sequence

from .._errors import FleetError
from .._hardware import catalog
from .._hardware.records import Pci
from .._records import Facts
from .packages import repositories
from .packages.versions import starts_with
from .part import Part
from .records import NodeSettings, PlannedCard, Role, System, UnfinishedRun
from .runtimes import container_runtime
from .vendors import amd, ascend, ascend_ports, burnin_tools, nvidia

_PLANNERS = {"nvidia": nvidia.plan, "huawei": ascend.plan, "amd": amd.plan}
DRIVERS = {"nvidia": "nvidia", "ascend": "huawei", "amd": "amd"}  # the vendor of each part


def role_of(name: str) -> Role:
    if name in (burnin_tools.PACKAGES, burnin_tools.FILES):
        return "burnin_tools"
    return "driver" if name in (*DRIVERS, ascend_ports.NAME) else "container_runtime"


def waits_for_driver(part: Part) -> bool:
    """Return whether the part's work could not be done before the driver ran: the chips' addresses, or DCGM's start."""
    return part.has_work and (
        part.name == ascend_ports.NAME or (part.name == burnin_tools.PACKAGES and not part.installs)
    )


def left_by_earlier_runs(run: UnfinishedRun, parts: Sequence[Part], roles: Sequence[Role]) -> list[str]:
    """Return why a node that this run has found in order must still stay out of service."""
    unfinished = run.get("unfinished", ())
    others = sorted({*run.get("closed_for", ()), *map(role_of, unfinished)} - {*roles})
    return [
        *(
            f"An earlier run of the role {role} has not finished, or awaits a reboot. Run that role again."
            for role in others
        ),
        *(
            f"An earlier change of {part.name} is half done."
            for part in parts
            if part.pending and part.name in unfinished
        ),
    ]


def cards_by_vendor(facts: Facts, settings: NodeSettings) -> dict[str, list[PlannedCard]]:
    if facts["nvswitches"] is None:
        raise FleetError(f"The PCI bus cannot be read: {facts['problems'][0]['message']}.")
    cards = [
        PlannedCard(card["vendor"], device_id, card["family"], card["state"], card["pci"]["driver"], card["firmware"])
        for card in facts["devices"]
        if card["state"] != "passthrough" and (device_id := card["pci"]["device_id"])
    ]
    for ids in settings["driver_assume_cards"]:
        vendor_id, device_id = ids.split(":")
        pci = Pci(vendor_id=vendor_id, device_id=device_id)
        cards.append(PlannedCard(catalog.vendor_of(pci).name, device_id, catalog.model(pci).family))
    found = {vendor: [card for card in cards if card.vendor == vendor] for vendor in _PLANNERS}
    return {vendor: its_cards for vendor, its_cards in found.items() if its_cards}


def plan(facts: Facts, system: System, settings: NodeSettings) -> list[Part]:
    cards, parts = cards_by_vendor(facts, settings), []
    if system["operator_has_driver"] and "nvidia" in cards:
        del cards["nvidia"]
        parts.append(Part("nvidia", "the GPU Operator manages the driver"))
    if "driver" in settings["roles"]:
        parts += [_PLANNERS[vendor](its_cards, system, settings) for vendor, its_cards in cards.items()]
    drivers = {part.name: part for part in parts}
    if settings["driver_state"] == "absent":
        return parts
    if "ascend" in drivers and (settings["driver_ascend_ports"] or ascend_ports.NAME in system["unfinished"]):
        parts.append(ascend_ports.plan(drivers["ascend"], system, settings))
    if "container_runtime" in settings["roles"]:
        parts += container_runtime.plan(cards, system, settings)
    if "burnin_tools" in settings["roles"]:
        parts += burnin_tools.plan(cards, drivers["nvidia"].wanted if "nvidia" in drivers else None, system, settings)
    own = repositories.needed("distribution", system, settings)
    return [
        part._replace(repositories=[*part.repositories, *own]) if own and (part.installs or part.tool_files) else part
        for part in parts
    ]


def faults(parts: Sequence[Part], facts: Facts) -> list[str]:
    """Return what is wrong with the cards of drivers that should be working by now."""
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
