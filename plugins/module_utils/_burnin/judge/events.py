"""What the kernel's lines during a burn mean, by the vendors' tables."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..._hardware.kernel_events import Event, classify
from ..._hardware.tables import amdgpu, xids
from ..._hardware.tables.actions import HARMLESS, Action
from ..result_types import Finding
from .findings import finding

_XID_CODES = {64: "xid_remap_failed", xids.OFF_THE_BUS: "lost"}


def judge_event(
    event: Event, xids_last_time: Collection[int] = (), xid_classes: Mapping[int, Action] | None = None
) -> Finding | None:
    """Return the finding for an event, or None if it says nothing against the card."""
    kind, code, action = event["kind"], event["code"], classify(event, xid_classes or {})
    count = event["count"]
    message = f"The kernel logged {'once' if count == 1 else f'{count} times'}: {event['line'].rstrip('.')}."
    if kind == "narrow":
        return finding("adapter_link_narrow", message)
    if kind == "amdgpu":
        if code in amdgpu.WARNS_IN_A_BURN:
            return finding("thermal_slowdown" if code == "throttled" else "degraded", message)
        return finding("overheated" if code == "critical_temperature" else "driver_reset", message)
    if kind == "sxid" and action is None:
        return finding("sxid_unknown", message)
    if kind != "xid" or not isinstance(code, int):
        is_minor = action in HARMLESS if kind == "sxid" else event["nonfatal"]
        return finding("fabric_event" if is_minor else "fabric_fault", message)
    return _judge_xid(
        code, action, message, code in (xid_classes or {}), code in xids_last_time and not event["nonfatal"]
    )


def _judge_xid(code: int, action: Action | None, message: str, is_overridden: bool, is_repeat: bool) -> Finding | None:
    if action is None:
        return finding("xid_unknown", message)
    if action not in HARMLESS:
        return finding(_XID_CODES.get(code, "xid"), message)
    if code in xids.FAILS_A_BURN and not is_overridden:
        return finding("xid", f"{message} That fails a burn: {xids.FAILS_A_BURN[code]}.")
    if code in xids.WARNS_IN_A_BURN and not is_overridden:
        return {**finding("xid_minor", f"{message} That counts in a burn: {xids.WARNS_IN_A_BURN[code]}."), "xid": code}
    if action == "ignore":
        return None
    # Such an Xid is usually a program's fault. Twice on one card, under a load that others bear, it is not.
    if is_repeat and not is_overridden:
        return {**finding("xid_repeated", f"As in its last burn. {message}"), "xid": code}
    return {**finding("xid_minor", message), "xid": code}
