"""What an error of DCGM's diagnostic says about the card.

From dcgmlib/dcgm_errors.h and dcgmlib/src/dcgm_errors.c in NVIDIA's DCGM, commit 0d22068 of 2025. DCGM 3.3 and later
print each error's severity and category, so only the ids for which those mislead are listed.
"""

from __future__ import annotations

import re
from typing import Literal

from .actions import HARMLESS
from .xids import XIDS

Meaning = Literal["fault", "watch", "configuration", "setup"]

_MONITOR, _ISOLATE, _CONFIGURATION, _RESET = 1, 2, 5, 6
_SOFTWARE_OR_INTERNAL, _SPEED_HEAT_OR_POWER = (3, 4, 5, 6, 7, 8, 16), (1, 2, 9, 14)
_ANY_XID = 101
_BY_ID: dict[int, Meaning] = {
    # Filed under software: Xid 95, a failed EUD test, any other Xid, and a fatal SXid. Then throttling.
    **dict.fromkeys((81, 95, _ANY_XID, 109, 43), "fault"),
    11: "setup",  # the power cannot be read
    # A bad NVML library and graphics processes, which are rated isolate and reset. Then an EUD that did not run.
    **dict.fromkeys((24, 25, 89, 90, 91, 92, 93, 94), "setup"),
}
# The nvbandwidth test reports a card that was not idle under the id of a hardware threshold.
_NOT_IDLE = "may affect the results"


def meaning(error_id: int | None, severity: int | None, category: int | None, text: str) -> Meaning | None:
    """Return None where DCGM does not rate the error."""
    if _NOT_IDLE in text:
        return "setup"
    xid = re.search(r"(?i)\bXID ([0-9]{1,6})", text) if error_id == _ANY_XID else None
    if xid and XIDS.get(int(xid[1])) in HARMLESS:
        return "watch"  # its line in the kernel log is judged too
    if error_id in _BY_ID:
        return _BY_ID[error_id]
    if severity == _CONFIGURATION:
        return "configuration"
    if severity in (_ISOLATE, _RESET):
        return "fault"
    if category in _SOFTWARE_OR_INTERNAL:
        return "setup"
    # Stricter than DCGM for speed, heat and power, since those are what a burn tests.
    if severity == _MONITOR and category not in _SPEED_HEAT_OR_POWER:
        return "watch"
    return "fault" if category else None
