"""What the site burns: the cards that never were, and its own job that a lost controller left behind."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....module_utils._hardware.discover import selection
from ....module_utils._hardware.records import Pci
from ....module_utils._options import aliases
from ....module_utils._records import Facts

_PREFIX = "site-"


class Request(NamedTuple):
    devices: Sequence[str] = ()
    resumes: str | None = None
    why_not: str | None = None


def own_job(facts: Facts, given_id: str | None) -> str | None:
    """Return the node's last job, if a site run with these settings could have started it."""
    last = facts["burnin"]["job_id"]
    return str(last) if last and (last == given_id if given_id else last.startswith(_PREFIX)) else None


def without(facts: Facts, excluded: Iterable[str]) -> Facts:
    """Return the facts without the cards that only burn-in leaves out. Those stay untested for good."""
    chosen = selection((), excluded)
    cards = [
        card
        for card in facts["devices"]
        if not chosen.excludes(Pci(card["pci"]["address"], card["pci"]["vendor_id"], card["pci"]["device_id"]))
    ]
    return {**facts, "devices": cards}


def untested(facts: Facts, allowed: Sequence[str], given_id: str | None) -> Request:
    """Choose the cards to burn. `allowed` is burnin_devices."""
    cards, burnin = facts["devices"], facts["burnin"]
    names = {str(name).lower() for name in allowed}
    new = [card for card in cards if card["burnin"] == "untested" and names & {"all", *aliases(card)}]
    ready = [card for card in new if card["state"] == "ready"]
    if burnin["running"]:
        return Request(why_not=f"Job {burnin['job_id']} is burning on it.")
    if burnin["running"] is None:
        return Request(why_not=f"Its verdicts cannot be read. {burnin['reason']}")
    if not ready:
        return Request(why_not="No driver answers for its untested cards." if new else "It has no untested card.")
    if given_id and burnin["job_id"] == given_id:
        return Request(why_not=f"It has untested cards, but job {given_id} has run on it. Empty burnin_job_id.")
    # A new node is burned whole, so that a lost card fails it.
    if sum(card["state"] in ("ready", "lost") for card in new) == len(cards):
        return Request(["all"])
    return Request(list(dict.fromkeys(card["uuid"] or aliases(card)[-1] for card in ready)))


def job_id(requests: Iterable[Request], given_id: str | None, now: float) -> str:
    """Return the run's job id. It is a new one each time, since a node never burns twice under one."""
    unfinished = [request.resumes for request in requests if request.resumes]
    return given_id or min(unfinished, default=_PREFIX + time.strftime("%Y%m%d-%H%M%S", time.gmtime(now)))
