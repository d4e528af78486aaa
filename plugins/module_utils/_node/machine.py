"""Which machine this is, and which boot of it, so that stored state from a cloned disk is recognised."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

MachineIds = Mapping[str, str]

_FIRMWARE = {"uuid": "sys/class/dmi/id/product_uuid", "serial": "sys/class/dmi/id/product_serial"}


def _read(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip() or None
    except OSError:
        return None


def boot_id(root: Path) -> str | None:
    return _read(root / "proc/sys/kernel/random/boot_id")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def machine_ids(root: Path) -> dict[str, str]:
    """Return the ids that this user can read. They are hashed, because all users may read the files that hold them."""
    found = {name: _read(root / path) for name, path in {**_FIRMWARE, "system": "etc/machine-id"}.items()}
    return {name: digest(text) for name, text in found.items() if text}


def is_another(stored: MachineIds | None, own: MachineIds) -> bool:
    """Return whether the ids are known to be two machines'. The firmware's ids decide, where both sides have them."""
    shared = (stored or {}).keys() & own.keys()
    return any((stored or {})[name] != own[name] for name in shared & _FIRMWARE.keys() or shared)
