"""Where things are, and what is missing. Only the standard library, as the unit tests import this too."""

from __future__ import annotations

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# ansible-test runs a copy that lies inside the checkout's .build folder.
BUILD = next((folder for folder in CHECKOUT.parents if folder.name == ".build"), CHECKOUT / ".build")
DATA = CHECKOUT / "tests/unit/data"  # what releases have stored
SAMPLES = BUILD.parent.parent / "shared/samples"


class MissingTool(Exception):
    """A tier cannot run here."""


def in_ci():
    return os.environ.get("CI", "").lower() in ("true", "1")
