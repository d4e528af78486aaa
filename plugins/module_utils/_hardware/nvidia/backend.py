"""NVIDIA GPUs: through NVML where the node has nvidia-ml-py, else through nvidia-smi."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Sequence
from pathlib import Path

from ..isolation import Deadline
from ..programs import Tool, find_program
from ..records import DriverAbsent, Listing, Pci
from . import nvml

# Where the GPU Operator's driver container, and WSL, put the driver.
_OTHER_HOMES = ("run/nvidia/driver/usr", "usr/lib/wsl")
_LIBRARY_PATTERNS = ("lib/*-linux-gnu/libnvidia-ml.so.1", "lib64/libnvidia-ml.so.1", "lib/libnvidia-ml.so.1")


def probe(root: Path, cards: Sequence[Pci], deadline: Deadline) -> Listing:
    session = open_session(root)
    return session.read(deadline) if session else through_smi(root, cards, deadline)


def _other_library(root: Path) -> str | None:
    found = (path for home in _OTHER_HOMES for pattern in _LIBRARY_PATTERNS for path in (root / home).glob(pattern))
    return next(map(str, found), None)


def open_session(root: Path) -> nvml.Session | None:
    library = _other_library(root)
    if library:
        # nvidia-ml-py takes no path, but its request by name finds a library that is already loaded.
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)
    try:
        return nvml.Session()
    except nvml.Unavailable:
        return None


def through_smi(root: Path, cards: Sequence[Pci], deadline: Deadline) -> Listing:
    from . import smi  # pylint: disable=import-outside-toplevel  # its XML parser is of no use beside NVML

    program = find_program("nvidia-smi", *(root / home / folder for home in _OTHER_HOMES for folder in ("bin", "lib")))
    if not program:
        raise DriverAbsent("neither nvidia-smi nor nvidia-ml-py with NVML was found; install the driver's utilities")
    library = _other_library(root)
    return smi.read(Tool(program, {"LD_PRELOAD": library} if library else {}), cards, deadline)
