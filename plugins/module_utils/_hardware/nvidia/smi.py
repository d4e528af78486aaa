"""Reading GPUs by running nvidia-smi."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..isolation import Deadline, Unresponsive, in_threads
from ..programs import Tool
from ..records import Device, DriverAbsent, Listing, Pci, ProbeError
from . import common, smi_output

if TYPE_CHECKING:
    from ..._records import MigInstance

_SOURCE = "nvidia-smi"
_BAD_ARGUMENT, _NOT_AVAILABLE, _NO_SUCH_DEVICE, _DRIVER_NOT_LOADED, _NO_LIBRARY, _GPU_LOST, _MISMATCH = (
    2,
    3,
    6,
    9,
    12,
    15,
    18,
)
_LOST_TEXTS = ("Unable to determine the device handle", "No devices were found", "GPU is lost")

# What the XML report lacks.
_CAPABILITIES = ("--query-gpu=pci.bus_id,compute_cap", "--format=csv")
_NVLINK = ("nvlink", "-s")
_LIST = ("-L",)


class _NotListed(ProbeError):
    """The driver runs, but cannot open a card."""


class _Mismatch(ProbeError):
    pass


def read(tool: Tool, cards: Sequence[Pci], deadline: Deadline, quick: bool) -> Listing:
    listing = _list(tool, cards, deadline)
    # After a card has failed, this query would fail or hang too.
    if not quick and all(device.state == "ready" for device in listing.devices):
        with contextlib.suppress(ProbeError):
            _check_inforoms(tool, listing.devices, deadline.share(0.5))
    return listing


def _list(tool: Tool, cards: Sequence[Pci], deadline: Deadline) -> Listing:
    try:
        listing = _query(tool, (), deadline.share(0.5 if len(cards) > 1 else 0.8))
    except (DriverAbsent, _Mismatch):
        raise
    except ProbeError as error:
        # One bad card fails or hangs the whole report, so ask for each card alone.
        if not cards or (len(cards) == 1 and isinstance(error, Unresponsive)):
            raise
        return _read_each(tool, cards, deadline, error)
    if not _add_details(tool, listing, (), deadline.share(0.5)) or _may_lack_lines(listing.devices):
        in_threads(lambda device: _add_card_details(tool, device, deadline.share(0.9)), listing.devices, deadline)
    return listing


def _check_inforoms(tool: Tool, devices: Sequence[Device], deadline: Deadline) -> None:
    """Run a plain `nvidia-smi`, which is the one form in which every driver reports a corrupt infoROM."""
    output = tool.run(deadline=deadline)
    corrupt = smi_output.parse_corrupt_inforoms(output.stdout + output.stderr)
    for device in devices if corrupt or not output.code else ():
        device.inforom_valid = device.pci.address not in corrupt


def _query(tool: Tool, only: tuple[str, ...], deadline: Deadline) -> Listing:
    output = tool.run("-q", "-x", *only, deadline=deadline)
    said = output.stdout + output.stderr
    if "</nvidia_smi_log>" in output.stdout:  # the exit code may tell of one card while the others are reported
        return smi_output.parse_query(output.stdout)
    if output.code == _MISMATCH or "version mismatch" in said:
        raise _Mismatch(common.MISMATCH)
    if output.code in (_DRIVER_NOT_LOADED, _NO_LIBRARY):
        raise DriverAbsent(f"nvidia-smi cannot reach the driver, {output.complaint()}")
    lost = output.code in (_NO_SUCH_DEVICE, _GPU_LOST) or any(text in said for text in _LOST_TEXTS)
    raise (_NotListed if lost else ProbeError)(f"nvidia-smi gave no whole report, {output.complaint()}")


def _read_each(tool: Tool, cards: Sequence[Pci], deadline: Deadline, whole_error: ProbeError) -> Listing:
    def read_one(card: Pci) -> Listing:
        report = _query(tool, ("-i", card.address or ""), deadline.share(0.8))
        report.devices = [device for device in report.devices if device.pci.address == card.address]
        for device in report.devices:
            device.index = None  # a position in this report says nothing
            _add_card_details(tool, device, deadline.share(0.9))
        return report

    results = in_threads(read_one, cards, deadline)
    if not any(isinstance(result, (Listing, _NotListed)) for result in results):
        raise whole_error
    listing = Listing(_SOURCE, {"version": None, "cuda_version": None})
    for card, result in zip(cards, results):
        if isinstance(result, Listing):
            listing.driver = result.driver
            listing.devices += result.devices
        elif not isinstance(result, _NotListed):
            listing.devices.append(Device("nvidia", "gpu", pci=Pci(card.address)))
            listing.devices[-1].note("unreadable", str(result))
    return listing


def _mig_instances(device: Device) -> list[MigInstance]:
    return device.mig["instances"] if device.mig else []


def _may_lack_lines(devices: Sequence[Device]) -> bool:
    """Return whether an answer seems cut short. None has a closing line, but peers have the same details."""
    details = {(each.product, each.compute_capability, str(each.nvlink)) for each in devices}
    instances = [instance for each in devices for instance in _mig_instances(each)]
    return len(details) > len({each.product for each in devices}) or not all(each["uuid"] for each in instances)


def _add_card_details(tool: Tool, device: Device, deadline: Deadline) -> None:
    only = ("-i", device.pci.address or str(device.index))
    if device.state == "ready" and not _add_details(tool, Listing(_SOURCE, devices=[device]), only, deadline):
        device.note("unreadable", "nvidia-smi did not give its compute capability, NVLinks or MIG profiles")


def _add_details(tool: Tool, listing: Listing, only: tuple[str, ...], deadline: Deadline) -> bool:
    """Fill in what the XML report lacks. Returns whether every query was answered."""
    queries: list[tuple[str, ...]] = [_CAPABILITIES + only, _NVLINK + only]
    if any(device.index is None or _mig_instances(device) for device in listing.devices):
        queries.append(_LIST + only)
    outputs = in_threads(lambda query: tool.run(*query, deadline=deadline.share(0.95)), queries, deadline)
    answers = ["" if isinstance(output, ProbeError) else output.stdout for output in outputs] + [""]
    capabilities, links, listed = (
        smi_output.parse_capabilities(answers[0]),
        smi_output.parse_nvlink(answers[1]),
        smi_output.parse_list(answers[2]),
    )
    for device in listing.devices:
        device.compute_capability = capabilities.get(device.pci.address)
        device.family = common.family(device.compute_capability) or device.family
        device.nvlink = links.get(device.uuid or "")
        device.index, names = listed.get(device.uuid or "", (device.index, []))
        for instance, name in zip(_mig_instances(device), names):
            instance["uuid"], instance["profile"] = name["uuid"], name["profile"]
            instance["gpu_slices"], instance["compute_slices"] = name["gpu_slices"], name["compute_slices"]
    # A heading alone is cut short for certain only on a card that is part of an NVLink fabric.
    if answers[1].strip() and not links and (not only or any(device.fabric for device in listing.devices)):
        return False
    # An old driver refuses a field that it does not know, which is an answer too.
    return all(
        not isinstance(output, ProbeError)
        and (output.code in (_BAD_ARGUMENT, _NOT_AVAILABLE) or (output.code == 0 and not output.is_cut))
        for output in outputs
    )
