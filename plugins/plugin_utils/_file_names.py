"""Names for files on the controller, from names that users and nodes choose."""

from __future__ import annotations

import hashlib
import re


def file_name(text: str) -> str:
    """Return any text as one plain name. Texts that had to be changed stay distinct."""
    plain = re.sub(r"[^A-Za-z0-9._-]|^[.-]", "_", text)[:80]
    return plain if plain == text != "" else f"{plain}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
