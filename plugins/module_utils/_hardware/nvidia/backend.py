"""NVIDIA GPUs: through NVML where the node has nvidia-ml-py, else through nvidia-smi."""

from __future__ import annotations

import contextlib
import ctypes
import time
from collections.abc import Sequence
from pathlib import Path

from .. import catalog, host, text
from ..isolation import Deadline
from ..programs import Tool, find_program
from ..records import Device, DriverAbsent, Listing, Pci
from . import nvml

# Where the GPU Operator's driver container, and WSL, put the driver.
_OTHER_HOMES = ("run/nvidia/driver/usr", "usr/lib/wsl")
_LIBRARY_PATTERNS = ("lib/*-linux-gnu/libnvidia-ml.so.1", "lib64/libnvidia-ml.so.1", "lib/libnvidia-ml.so.1")
_GB10, _TEGRA = "10de:2e12", "etc/nv_tegra_release"
_SECOND_READING_S = 0.25


def probe(root: Path, cards: Sequence[Pci], deadline: Deadline, quick: bool = False) -> Listing:
    return read(open_session(root), root, cards, deadline, quick)


def read(session: nvml.Session | None, root: Path, cards: Sequence[Pci], deadline: Deadline, quick: bool) -> Listing:
    """List the cards by either route. A `quick` listing does not check their infoROMs, which is slow."""

    def listed(is_quick: bool) -> Listing:
        return session.read(deadline, is_quick) if session else _through_smi(root, cards, deadline, is_quick)

    listing = listed(quick)
    # The driver also shows hw_slowdown for a moment when the clocks change. Without a cause, it must be seen twice.
    doubtful = [device for device in listing.devices if _is_slowed_without_cause(device)]
    if doubtful and deadline.left() > 2 * _SECOND_READING_S:
        time.sleep(_SECOND_READING_S)
        again = {device.pci.address: device.throttle_reasons for device in listed(True).devices}
        for device in doubtful:
            reasons = again.get(device.pci.address)
            device.throttle_reasons = device.throttle_reasons if reasons is None else reasons
    for device in listing.devices:
        if catalog.ids(device.pci) == _GB10 or (not device.pci.address and (root / _TEGRA).exists()):
            device.unified_memory = True
            device.memory_total_mib, device.memory_used_mib = host.memory_mib(root)
    return listing


def _is_slowed_without_cause(device: Device) -> bool:
    return [each for each in device.throttle_reasons or () if each.startswith("hw_")] == ["hw_slowdown"]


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


def find_smi(root: Path) -> Tool | None:
    program = find_program("nvidia-smi", *(root / home / folder for home in _OTHER_HOMES for folder in ("bin", "lib")))
    library = _other_library(root)
    return Tool(program, {"LD_PRELOAD": library} if library else {}) if program else None


def _through_smi(root: Path, cards: Sequence[Pci], deadline: Deadline, quick: bool) -> Listing:
    from . import smi  # pylint: disable=import-outside-toplevel  # its XML parser is of no use beside NVML

    tool = find_smi(root)
    if tool:
        return smi.read(tool, cards, deadline, quick)
    if not cards and (root / _TEGRA).exists():  # before JetPack 6, a Jetson has neither
        device = Device("nvidia", "gpu", "ready", index=0)
        device.product = (text.read(root / "sys/firmware/devicetree/base/model") or "").rstrip("\0") or None
        device.note("not_assessed", "this board has neither NVML nor nvidia-smi, so its health is not read")
        return Listing("tegra", {"version": None, "cuda_version": None}, [device])
    raise DriverAbsent("neither nvidia-smi nor nvidia-ml-py with NVML was found; install the driver's utilities")
