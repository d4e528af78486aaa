"""What the report keeps of a host. Nothing in it follows load or time, so an unchanged fleet gives the same bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._hardware.health import worst
from ...module_utils._hardware.host import inactive_ports
from ...module_utils._labels.cards import dig, with_siblings
from ...module_utils._labels.expect import shortfalls
from ...module_utils._node.verdicts import place
from ...module_utils._wording import listed

Record = dict[str, Any]

_AS_IN_FACTS = ("vendor", "index", "uuid", "serial", "state", "memory_total_mib")
_HEALTH_OF_VERDICT = {"fail": "failed", "error": "unknown", "warn": "ok"}


def finding(kind: str, health: str, message: str) -> Record:
    return {"kind": kind, "health": health, "message": message}


def unread(name: str, status: str, problem: str | None) -> Record:
    return {
        **dict.fromkeys(("pool", "hostname", "machine", "serial", "kernel", "burnin", "in_service")),
        **{name: [] for name in ("cards", "gone", "findings", "notes", "reasons")},
        "name": name,
        "status": status,
        "problem": problem,
        "bus_read": False,
    }


def of_facts(name: str, facts: Mapping[str, Any], pool: str | None, expect: Mapping[str, Any]) -> Record:
    cards, verdict = [_card(card, facts) for card in with_siblings(facts["devices"])], dig(facts, "burnin", "verdict")
    # A card's trouble is among the problems too, and is said once.
    said = [each["message"] for card in cards for each in card["findings"]]
    findings = [
        finding("probe", "unknown", f"{each['source']}: {each['message']}")
        for each in facts["problems"]
        if not any(message in each["message"] for message in said)
    ]
    if verdict in _HEALTH_OF_VERDICT:
        message = f"Verdict {verdict}. {facts['burnin']['reason'] or ''}".strip()
        findings.append(finding("burnin", _HEALTH_OF_VERDICT[verdict], message))
    if cards and not verdict and dig(facts, "burnin", "reason"):
        findings.append(finding("burnin", "unknown", f"Its verdicts cannot be read. {facts['burnin']['reason']}"))
    service = facts.get("service") or {"in_service": None, "reasons": []}
    # A bad verdict has been named above.
    others = [
        each
        for each in service["reasons"]
        if not (verdict in ("fail", "error") and facts["burnin"]["reason"] in each["text"])
    ]
    findings += [finding("service", "ok", f"It is out of service. {each['text']}") for each in others]
    short = "failed" if facts["complete"] else "unknown"
    findings += [finding("expected", short, f"The node falls short: {each}.") for each in shortfalls(facts, expect)]
    # These are named, and leave the node's health as it is.
    findings += [finding("host", "ok", f"{each['message']} {each['remedy']}") for each in facts.get("findings", ())]
    ports = facts.get("rdma_ports") or []
    # An adapter's Ethernet port is often left without a cable. An InfiniBand port is there to be used.
    down = inactive_ports([port for port in ports if port["type"] == "infiniband"])
    if cards and down and expect.get("rdma_ports") is None:
        findings.append(finding("rdma", "ok", f"These InfiniBand ports are not active: {listed(down)}."))
    return {
        **unread(name, "read", None),
        **{key: facts["host"][key] for key in ("hostname", "machine", "serial", "kernel")},
        "pool": pool,
        "burnin": verdict if cards else None,
        "in_service": service["in_service"],
        "reasons": [dict(each) for each in service["reasons"]],
        "bus_read": facts["nvswitches"] is not None,
        "findings": findings,
        "cards": cards,
    }


def _card(card: Mapping[str, Any], facts: Mapping[str, Any]) -> Record:
    pci, driver = card["pci"], facts["drivers"].get(card["vendor"], {})
    ids = f"{pci['vendor_id']}:{pci['device_id']}" if pci["device_id"] else None
    return {
        **{name: card[name] for name in _AS_IN_FACTS},
        "place": place(card) if pci["address"] or card["uuid"] or card["index"] is not None else "a card",
        "pci_address": pci["address"],
        "pci_ids": ids,
        "product": card["product"] or f"{card['vendor']} {ids or 'card'}",
        "driver": driver.get("version"),
        "firmware": card["firmware"] or driver.get("firmware"),
        "link_width": pci["link_width"],
        "link_width_max": pci["link_width_max"],
        "health": worst([card["health"], _HEALTH_OF_VERDICT.get(card.get("burnin") or "", "ok")]),
        "findings": [dict(each) for each in card["findings"]],
        "burnin": card.get("burnin"),
        "remembered": False,
    }


def health(node: Record, has_vanished: bool) -> str | None:
    """None for a host that certainly has no cards."""
    parts: Sequence[Record] = (*node["cards"], *node["findings"])
    found = [part["health"] for part in parts] + ["unknown"] * (node["status"] != "read") + ["failed"] * has_vanished
    return worst(found) if found else None
