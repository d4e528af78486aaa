"""What the site burns: the cards that never were, and its own job that a lost controller left behind."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ....module_utils._hardware.discover import selection
from ....module_utils._hardware.records import Pci
from ....module_utils._options import aliases

_PREFIX = "site-"


class Request(NamedTuple):
    devices: Sequence[str] = ()
    resumes: str | None = None
    why_not: str | None = None


def own_job(facts: Mapping[str, Any], given_id: str | None) -> str | None:
    """The node's last job, if a site run with these settings could have started it."""
    last = facts["burnin"]["job_id"]
    return str(last) if last and (last == given_id if given_id else last.startswith(_PREFIX)) else None


def without(facts: Mapping[str, Any], excluded: Iterable[str]) -> dict[str, Any]:
    """Cards that only burn-in leaves out stay untested for good."""
    chosen = selection((), excluded)
    cards = [
        card
        for card in facts["devices"]
        if not chosen.excludes(Pci(*(card["pci"][key] for key in ("address", "vendor_id", "device_id"))))
    ]
    return {**facts, "devices": cards}


def untested(facts: Mapping[str, Any], allowed: Sequence[str], given_id: str | None) -> Request:
    """`allowed` is burnin_devices."""
    cards, standing = facts["devices"], facts["burnin"]
    names = {str(name).lower() for name in allowed}
    new = [card for card in cards if card["burnin"] == "untested" and names & {"all", *aliases(card)}]
    ready = [card for card in new if card["state"] == "ready"]
    if standing["running"]:
        return Request(why_not=f"Job {standing['job_id']} is burning on it.")
    if standing["running"] is None:
        return Request(why_not=f"Its verdicts cannot be read. {standing['reason']}")
    if not ready:
        return Request(why_not="No driver answers for its untested cards." if new else "It has no untested card.")
    if given_id and standing["job_id"] == given_id:
        return Request(why_not=f"It has untested cards, but job {given_id} has run on it. Empty burnin_job_id.")
    # A new node is burned whole, so that a lost card fails it.
    if sum(card["state"] in ("ready", "lost") for card in new) == len(cards):
        return Request(["all"])
    return Request(list(dict.fromkeys(card["uuid"] or aliases(card)[-1] for card in ready)))


def job_id(requests: Iterable[Request], given_id: str | None, now: float) -> str:
    """One for the run. A new one each time, since a node never burns twice under one."""
    unfinished = [request.resumes for request in requests if request.resumes]
    return given_id or min(unfinished, default=_PREFIX + time.strftime("%Y%m%d-%H%M%S", time.gmtime(now)))
