"""NVIDIA's Xids and SXids, with the class of each.

Xids: the immediate action in NVIDIA's Xid catalog (docs.nvidia.com/deploy/xid-errors), as of 2025-10-29.
SXids: the tables in NVIDIA's Fabric Manager user guide, as others quoted them on 2026-12-26.
"""

from __future__ import annotations

from .actions import Action, by_code

OFF_THE_BUS, RECOVERY_CHANGED = 79, 154
_NVLINK = (74, *range(144, 151))  # their lines say whether they are fatal

XIDS = by_code(
    (
        # 45 only follows another Xid. 162 says that a protection is back on.
        ("ignore", (37, 38, 43, 44, 45, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161, 162)),
        ("note", (8, 11, 13, 25, 31, 32, 39, 40, 41, 60, *range(68, 73), 75, 76, 77, 80, *range(82, 87), 88, 89, 94)),
        ("note", (*range(96, 106), *range(126, 136), 139)),
        ("reset", (46, 48, 62, 64, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158, *_NVLINK)),
        # The catalog gives these no action. It names them as fatal, halting or uncorrectable.
        ("reset", (167, 169, 171, 172)),
        ("reboot", (OFF_THE_BUS, 151)),
        ("person", (54, 78, 142, 159)),
    )
)
# What Xid 154 asks for, by nvmlDeviceGpuRecoveryAction_t.
_RECOVERIES = by_code((("ignore", (0,)), ("quarantine", (5,)), ("reset", (1, 3, 4, 6)), ("reboot", (2, 7))))

SXIDS = by_code(
    (
        ("note", (10004, 10005)),  # a slowdown for heat starts and ends
        ("reset", (10003, 10006)),
        ("note", (11012, 11021, 11022, 11023, 12021, 12023, 15008, 15011, 19049, 19055, 19057, 19059, 19062)),
        ("note", (19065, 19068, 19071, 22013, 24001, 24002, 24003)),
        ("reboot", (12020, 22003, 22011, *range(23001, 23018))),
    )
)

# A burn-in accepts a card for years of work, so it is stricter than the catalog with these, for the reason given.
_WEAR = "a card that is being accepted should show no wear"
_ONLY_OUR_LOAD = "no faulty job was running"
FAILS_A_BURN = {94: "it is an uncorrectable memory error, although it was contained"}
WARNS_IN_A_BURN = {**dict.fromkeys((63, 92, 93, 157, 160, 161), _WEAR), **dict.fromkeys((43, 45), _ONLY_OUR_LOAD)}


def xid_class(code: int, nonfatal: bool, recovery: int | None) -> Action | None:
    """Return None for an Xid that the catalog does not rate."""
    if code == RECOVERY_CHANGED:
        return None if recovery is None else _RECOVERIES.get(recovery, "person")
    return "note" if nonfatal and code in _NVLINK else XIDS.get(code)


def sxid_class(code: int, says: str | None) -> Action | None:
    """Classify an SXid. `says` is the line's own word, fatal or nonfatal, which rates those that are not listed."""
    listed = SXIDS.get(code)
    if listed == "reboot" or (listed and says != "fatal"):
        return listed
    return None if says is None else "note" if says == "nonfatal" else "reset"
