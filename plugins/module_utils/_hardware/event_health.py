"""What the kernel has logged about a card since its last reset, and the findings that follow from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from .kernel_events import Events, classify, name_of
from .records import Device, LoggedEvent
from .tables import actions
from .tables.actions import Action
from .text import pci_slot


def events_of(device: Device, logged: Events, xid_classes: Mapping[int, Action]) -> list[LoggedEvent] | None:
    if device.vendor not in ("nvidia", "amd") or device.state == "passthrough":
        return None
    events = logged.since_reset(pci_slot(device.pci.address), xid_classes, device.recovery_action == "none")
    return [
        LoggedEvent(each["kind"], each["code"], classify(each, xid_classes), each["count"], each["line"])
        for each in events
        if each["kind"] != "sxid" or device.nvlink or device.nvlinks_expected  # a switch's fault hits all of its cards
    ]


def findings(device: Device) -> Iterator[tuple[str, str]]:
    def names(events: Iterable[LoggedEvent]) -> str:
        return ", ".join(list(dict.fromkeys(name_of(each.kind, each.code) for each in events))[:5])

    serious = [each for each in device.events or () if each.action and each.action not in actions.HARMLESS]
    if serious and device.state != "lost":
        action = actions.worst(each.action for each in serious if each.action)
        code = "reset_advised" if action == "reset_when_idle" else "fatal_event"
        # NVIDIA's driver may not show that it has been reset.
        where = device.pci.address if {each.kind for each in serious} == {"xid"} else None
        is_unseen = where and action in ("reset", "reset_when_idle")
        declare = f", then run: echo 'accel.fleet: {where} was reset' > /dev/kmsg" if is_unseen else ""
        yield code, f"the kernel logged {names(serious)} in this boot; {actions.REMEDIES[action]}{declare}"
    if unknown := [each for each in device.events or () if each.action is None]:
        yield (
            "unknown_event",
            f"the kernel logged {names(unknown)}, which has no class; look it up, and see xid_classes",
        )
