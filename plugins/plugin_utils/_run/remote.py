"""How a step reaches its host. Unit tests give steps a stand-in for this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ...module_utils._errors import FleetError


class Unreachable(FleetError):
    """The host did not answer."""


class ShellOutput(NamedTuple):
    code: int
    stdout: str  # over a terminal, it has the errors too
    stderr: str


class Remote(Protocol):
    """The task's host, or the one that it is delegated to. Each method may raise Unreachable."""

    @property
    def is_local(self) -> bool:
        """Whether it is the controller itself."""

    def call(self, module: str, arguments: Mapping[str, Any], check_mode: bool = False) -> dict[str, Any]:
        """Run a module, and return its result, also a failed one. `check_mode` forces that mode."""

    def shell(self, script: str, become: bool = True) -> ShellOutput:
        """Run a script for sh, which needs no Python. Without `become` it runs as the login user."""

    def send(self, files: Mapping[str, Path | bytes]) -> str:
        """Put the files in a temporary folder under these names, and return the folder."""

    def fetch(self, path: str, target: Path) -> None:
        """Copy a file to the controller."""


def succeeded(result: dict[str, Any]) -> dict[str, Any]:
    if result.get("failed"):
        raise FleetError(result["msg"])
    return result


def only(result: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: result[key] for key in keys if key in result}
