"""The files that a user lists for the controller to send: what their names say. Pure."""

from __future__ import annotations

import re

from .._errors import FleetError
from .records import ListedFile, SentFile

_ARCHITECTURES = {"x86_64": r"x86[-_]64|amd64", "aarch64": r"aarch64|arm64|sbsa"}


def described(variable: str, file: ListedFile) -> SentFile:
    name, digest = file["path"].rpartition("/")[2], file["sha256"].strip().lower().removeprefix("sha256:")
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise FleetError(f"{variable} has no SHA-256 for {name}. Give the 64 digits that sha256sum prints.")
    arch = next((arch for arch, words in _ARCHITECTURES.items() if re.search(words, name.lower())), None)
    return {"path": file["path"], "name": name, "sha256": digest, "arch": arch}
