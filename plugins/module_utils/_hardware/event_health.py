"""What the kernel has logged about a card since its last reset, and the findings that follow from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from .kernel_events import Events, classify, name_of
from .records import Device, LoggedEvent
from .tables import actions
from .tables.actions import Action
from .text import pci_slot


def events_of(device: Device, logged: Events, xid_classes: Mapping[int, Action]) -> list[LoggedEvent] | None:
    if device.vendor not in ("nvidia", "amd") or device.state == "passthrough":
        return None
    events = logged.since_reset(pci_slot(device.pci.address), xid_classes, device.recovery_action == "none")
    # A switch's fault hits all of its cards.
    events = [each for each in events if each["kind"] != "sxid" or device.nvlink or device.nvlinks_expected]
    return [
        LoggedEvent(
            each["kind"], f"{each['slot']}.0", each["code"], classify(each, xid_classes), each["count"], each["line"]
        )
        for each in events
    ]


def findings(device: Device) -> Iterator[tuple[str, str]]:
    serious = [each for each in device.events or () if each.action and each.action not in actions.HARMLESS]
    if serious and device.state != "lost":
        action = actions.worst(each.action for each in serious if each.action)
        code = "reset_advised" if action == "reset_when_idle" else "fatal_event"
        yield code, f"the kernel logged {_names(serious)} in this boot; {_remedy(device, serious, action)}"
    if unknown := [each for each in device.events or () if each.action is None]:
        yield "unknown_event", f"the kernel logged {_names(unknown)}, which has no class; look it up at the vendor"


def _names(events: Iterable[LoggedEvent]) -> str:
    names = (
        name_of(each.kind, each.code) + (f" of the NVSwitch at {each.pci_address}" if each.kind == "sxid" else "")
        for each in events
    )
    return ", ".join(list(dict.fromkeys(names))[:5])


def _remedy(device: Device, events: Sequence[LoggedEvent], action: Action) -> str:
    if action not in ("reset", "reset_when_idle"):
        return actions.REMEDIES[action]
    if any(event.kind == "sxid" for event in events):
        return actions.REMEDIES["reboot"]  # which resets the switches with their cards
    if device.vendor == "nvidia":  # whose driver may not show a reset
        return f"{actions.REMEDIES[action]}, then run: echo 'accel.fleet: {device.pci.address} was reset' > /dev/kmsg"
    return actions.REMEDIES[action]
