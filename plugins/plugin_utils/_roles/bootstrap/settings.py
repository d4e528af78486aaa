"""The role's variables, and how Ansible chooses the host's interpreter."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ansible import constants

from ....module_utils._errors import FleetError
from ....module_utils._options import seconds
from ..._settings import Settings
from ..._values import local_path, structured

ANY_ARCHITECTURE = ""
_AS_UNAME = {"amd64": "x86_64", "arm64": "aarch64"}
_DISCOVERY_MODES = ("auto", "auto_silent", "auto_legacy", "auto_legacy_silent")


class Archive(NamedTuple):
    path: Path
    sha256: str


class Wanted(NamedTuple):
    interpreter: str | None  # None where Ansible discovers it
    discovery_names: list[str]
    pythons: list[str]
    use_packages: bool
    timeout: int
    archives: dict[str, Archive]  # by architecture
    folder: str
    link: bool


def configured_interpreter(settings: Settings) -> str | None:
    named = settings.text("ansible_python_interpreter") or constants.INTERPRETER_PYTHON
    return None if not named or named in _DISCOVERY_MODES else str(named).strip()


def read(settings: Settings) -> Wanted:
    return Wanted(
        configured_interpreter(settings),
        settings.names("ansible_interpreter_python_fallback") or list(constants.INTERPRETER_PYTHON_FALLBACK),
        [_node_path("bootstrap_pythons", each) for each in settings.names("bootstrap_pythons")],
        settings.switch("bootstrap_use_packages"),
        seconds(settings.get("bootstrap_timeout"), "bootstrap_timeout"),
        _archives(settings),
        _node_path("bootstrap_dir", str(settings.get("bootstrap_dir")).rstrip("/")),
        settings.switch("bootstrap_link"),
    )


def _node_path(name: str, path: str) -> str:
    # Ansible passes an interpreter's path to the shell as it is.
    if not re.fullmatch(r"(/[\w.+@-]+)+", path) or {".", ".."} & set(path.split("/")):
        raise FleetError(f"{name} has {path!r}. Give a full path on the node, without spaces or special characters.")
    return path


def _by_architecture(settings: Settings, name: str) -> dict[str, str]:
    value = structured(settings.get(name)) or {}
    values = value if isinstance(value, Mapping) else {ANY_ARCHITECTURE: value}
    if not all(isinstance(each, str) for each in values.values()):
        raise FleetError(f"{name} is {value!r}. Give a text, or a dictionary with one for x86_64 and one for aarch64.")
    return {_AS_UNAME.get(key, str(key)): str(each) for key, each in values.items()}


def _archives(settings: Settings) -> dict[str, Archive]:
    checksums, archives = _by_architecture(settings, "bootstrap_sha256"), {}
    for architecture, path in _by_architecture(settings, "bootstrap_archive").items():
        if "://" in path:  # not repeated, as it may hold a password
            raise FleetError("bootstrap_archive is a URL. Download the file, and give its path on the controller.")
        sha256 = checksums.get(architecture, "").strip().lower().removeprefix("sha256:")
        if not re.fullmatch(r"[0-9a-f]{64}", sha256):
            where = f", under the key {architecture}" if architecture else ""
            raise FleetError(
                f"bootstrap_sha256 has no SHA-256 for {path}. Give the 64 hexadecimal digits that its publisher "
                f"lists{where}."
            )
        archives[architecture] = Archive(local_path(path), sha256)
    return archives
