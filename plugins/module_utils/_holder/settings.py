"""A hold's options, and checking them against the node before anything changes."""

from __future__ import annotations

import grp
import os
import pwd
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._errors import FleetError
from .._node.verdicts import place
from .._options import choose, device_names, environment, memory, time_span, within
from . import cards

if TYPE_CHECKING:
    from .._node.hold_types import HoldSettings
    from .._records import Card
    from .holder_types import HoldOptions


def hold_options() -> dict[str, dict[str, Any]]:
    return {
        "devices": {"type": "list", "elements": "str", "default": ["all"]},
        "owner": {"type": "str"},
        "reason": {"type": "str", "default": ""},
        "ttl": {"type": "str", "default": "24h"},
        "idle_threshold": {"type": "float", "default": 20},
        "idle_duration": {"type": "str", "default": "10s"},
        "check_interval": {"type": "str", "default": "5s"},
        "cooldown": {"type": "str", "default": "60s"},
        "memory": {"type": "str", "default": "256"},
        "utilization": {"type": "float", "default": 10},
        "max_temperature": {"type": "int", "default": 80},
        "ignore_processes": {"type": "list", "elements": "str", "default": []},
        "users": {"type": "list", "elements": "str", "default": []},
        "group": {"type": "str"},
        "backend": {"type": "str", "choices": ["auto", "cuda", "torch"], "default": "auto"},
        "python": {"type": "path"},
        "environment": {"type": "dict", "default": {}},
    }


def from_options(options: HoldOptions) -> HoldSettings:
    python = options["python"] and os.path.abspath(options["python"])
    if python and not (os.path.isfile(python) and os.access(python, os.X_OK)):
        raise FleetError(f"python is {python}, which is no program on this node. Give an interpreter with PyTorch.")
    _check_accounts(options["users"], options["group"])
    return {
        "idle_duration": time_span(options["idle_duration"], "idle_duration", "0.1s", "1d"),
        "check_interval": time_span(options["check_interval"], "check_interval", "0.1s", "1h"),
        "cooldown": time_span(options["cooldown"], "cooldown", "0s", "1d"),
        "ttl": time_span(options["ttl"], "ttl", "1s", "90d"),
        "idle_threshold": within("idle_threshold", options["idle_threshold"], 1, 100),
        "utilization": within("utilization", options["utilization"], 0, 100),
        "max_temperature": within("max_temperature", options["max_temperature"], 30, 110),
        "ignore_processes": sorted(set(options["ignore_processes"])),
        "users": sorted(set(options["users"])),
        "devices": device_names(options["devices"]),
        "owner": _line("owner", options["owner"] or "", 63) or "admin",
        "reason": _line("reason", options["reason"], 200),
        "memory": memory(options["memory"], cards.LEAST_MIB),
        "group": options["group"] or None,
        "uid": os.geteuid(),
        "backend": options["backend"],
        "python": python or None,
        "environment": environment(options["environment"]),
    }


def _line(option: str, text: str, longest: int) -> str:
    text = " ".join(text.split())
    if len(text) > longest or not text.isprintable():
        raise FleetError(f"{option} is not plain text of up to {longest} characters. Shorten or correct it.")
    return text


def _check_accounts(users: Sequence[str], group: str | None) -> None:
    for option, name, look_up in [*(("users", user, pwd.getpwnam) for user in users), ("group", group, grp.getgrnam)]:
        try:
            if name:
                look_up(name)
        except (KeyError, ValueError) as error:
            raise FleetError(
                f"{option} names {name!r}, which this node does not know. Give a name that it has."
            ) from error


def for_cards(settings: HoldSettings, node_cards: Sequence[Card]) -> HoldSettings:
    """Check the settings against the cards, and return them with `devices` as the node knows them."""
    chosen, everything = choose(node_cards, settings["devices"]), settings["devices"] == ["all"]
    refused = [(card, problem) for card in chosen if (problem := cards.no_backend(card, settings))]
    if refused and (len(refused) == len(chosen) or not everything):
        raise FleetError(f"{place(refused[0][0])} cannot be held: {refused[0][1]}.")
    for card in chosen:
        most = (card["memory_total_mib"] or 0) - cards.CONTEXT_MIB - cards.DRIVER_MIB
        if (
            card["memory_total_mib"]
            and not cards.no_backend(card, settings)
            and settings["memory"].get("mib", 0) > most
        ):
            raise FleetError(
                f"memory is {settings['memory']['mib']} MiB, and {place(card)} has {card['memory_total_mib']}, "
                f"of which the driver needs some. Give {cards.LEAST_MIB} to {most} MiB, or a share from 1% to 99%."
            )
    return settings if everything else {**settings, "devices": sorted(map(cards.key, chosen))}
