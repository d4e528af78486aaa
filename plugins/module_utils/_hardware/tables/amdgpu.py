"""The messages in which amdgpu reports a fault, with the class of each.

From drivers/gpu/drm/amd in Linux 6.12.122, read on 2026-12-26, with the later wording of an MI300's throttling.
AMD publishes no actions, so the classes are ours.
"""

from __future__ import annotations

from typing import NamedTuple

from .actions import Action


class Message(NamedTuple):
    pattern: str
    action: Action


_NONZERO_COUNT = r"\b[1-9][0-9]* (?:new )?"  # the same lines also report counts of 0

# The first that matches wins.
MESSAGES = {
    "reset_failed": Message(r"GPU reset\([0-9]+\) failed|GPU Recovery Failed|GPU recovery disabled", "reboot"),
    "lost": Message(r"device lost from bus", "reboot"),
    "init_failed": Message(r"Fatal error during GPU init", "reboot"),
    "critical_temperature": Message(r"\(SW CTF\)|\(aka CTF\)|due to GPU [HS]W CTF", "person"),
    "bad_page_limit": Message(r"RAS records:[0-9]+ exceed threshold|Saved bad pages .* threshold", "person"),
    "bad_pages_near_limit": Message(r"RAS records:[0-9]+ exceeds 90%", "note"),
    "uncorrectable": Message(
        rf"{_NONZERO_COUNT}uncorrectable|uncorrectable hardware error ?\(|Uncorrectable error detected", "reset"
    ),
    "poison_consumed": Message(r"poison is consumed|poison consumption is issued", "reset"),
    "deferred": Message(rf"{_NONZERO_COUNT}deferred hardware errors|Poison is created", "note"),
    "pcie_error": Message(r"PCI error: detected callback", "note"),
    "unrecoverable": Message(r"might be in (?:an )?unrecoverable state|IP block:\S+ is hung", "reset"),
    "reset": Message(r"GPU reset begin", "reset"),
    "ring_timeout": Message(r"ring \S+ timeout", "note"),
    "throttled": Message(r"expect performance decrease", "note"),
}
RESET_SUCCEEDED = r"GPU reset\([0-9]+\) succeeded"
# Only a burn's own load was running, so any other message fails it.
WARNS_IN_A_BURN = ("throttled", "bad_pages_near_limit")
