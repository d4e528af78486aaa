"""Parsers for what nvidia-smi prints. Element names drift between drivers, so several are tried."""

from __future__ import annotations

import csv
import re
from typing import TYPE_CHECKING
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..records import Device, Listing, Pci, ProbeError, process, section, temperature_limits
from ..text import integer, number, pci_address, total
from . import common

if TYPE_CHECKING:
    from ..._records import (
        Driver,
        Ecc,
        Fabric,
        Mig,
        MigInstance,
        NvLink,
        Process,
        RemappedRows,
        Repair,
        RetiredPages,
        Slowdowns,
        TemperatureLimits,
    )

_NO_VALUE = re.compile(r"\[?(n/a|not supported|insufficient permission|.*deprecated|not found)", re.I)
_FAULT = re.compile(r"\[?(unknown error|gpu is lost|gpu requires reset|err!)", re.I)
_ESSENTIAL = ("fb_memory_usage/total", "mig_mode", "mig_devices", "ecc_errors/volatile", "remapped_rows")
_PROCESS_NAME = re.compile(r"(<process_name>)(.*?)(</process_name>\s*<used_memory>)", re.S)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_COUNTER = "clocks_event_reasons_counters/clocks_event_reasons_counters"
# In the order of common.FABRIC_FAULTS.
_FABRIC_FIELDS = ("bandwidth", "route_recovery_in_progress", "route_unhealthy", "access_timeout_recovery")
MIG_ENGINES = {"copy": "copy_engine", "decoder": "decoder", "encoder": "encoder", "jpeg": "jpg", "ofa": "ofa"}


class ListedInstance(common.MigProfile):
    """What `nvidia-smi -L` says of a MIG instance."""

    uuid: str | None


def parse_query(text: str) -> Listing:
    """Parse `nvidia-smi -q -x`. Warnings may stand before and after the document."""
    start, end = text.find("<nvidia_smi_log>"), text.rfind("</nvidia_smi_log>")
    if not 0 <= start < end:
        raise ProbeError("nvidia-smi printed no whole XML report")
    document = _PROCESS_NAME.sub(_escape_name, _NOT_XML.sub("\ufffd", text[start:end]))
    try:
        log = ElementTree.fromstring(document + "</nvidia_smi_log>")
    except ElementTree.ParseError as error:
        raise ProbeError(f"nvidia-smi printed broken XML ({error})") from error
    driver: Driver = {
        "version": _text(log, "kmd_version", "driver_version"),
        "cuda_version": _text(log, "cuda_umd_version", "cuda_version"),
    }
    listing = Listing("nvidia-smi", driver)
    for index, gpu in enumerate(log.findall("gpu")):
        device = _device(gpu, index)
        device.temperature_limits = _temperature_limits(gpu, device)
        listing.devices.append(device)
        _note_faults(device, gpu)
    return listing


def _escape_name(match: re.Match[str]) -> str:
    """Escape a process's name. Users choose it, and nvidia-smi does not always escape it."""
    name = re.sub(r"&(?!(?:amp|lt|gt|quot|apos);)", "&amp;", match[2]).replace("<", "&lt;").replace(">", "&gt;")
    return match[1] + name + match[3]


def _note_faults(device: Device, gpu: Element) -> None:
    faults = {
        element.tag: (element.text or "").strip()
        for element in gpu.iter()
        if element.tag != "process_name" and _FAULT.match((element.text or "").strip())
    }
    faults.pop("fan_speed", None)  # not read here
    if any("requires reset" in value.lower() for value in faults.values()):
        device.recovery_action = "reset"
    denied = (element for path in _ESSENTIAL for element in gpu.iterfind(path))
    if any("insufficient permission" in "".join(element.itertext()).lower() for element in denied):
        device.note("unreadable", common.NO_PERMISSION)
    elif any("lost" in value.lower() for value in faults.values()):
        device.mark_lost()
    elif faults:
        device.note("unreadable", ", ".join(f"{tag} reads {value}" for tag, value in list(faults.items())[:3]))
    elif not (device.uuid or device.product):
        device.note("unreadable", "nvidia-smi gives neither its name nor its UUID")


def _text(parent: Element, *paths: str) -> str | None:
    for path in paths:
        value = (parent.findtext(path) or "").strip()
        if value and not _NO_VALUE.match(value) and not _FAULT.match(value):
            return value
    return None


def _integer(parent: Element, *paths: str) -> int | None:
    return integer(_text(parent, *paths))


def _flag(parent: Element, *paths: str) -> bool | None:
    return {"yes": True, "enabled": True, "no": False, "disabled": False}.get((_text(parent, *paths) or "").lower())


def _word(parent: Element, path: str) -> str | None:
    return (_text(parent, path) or "").lower().replace(" ", "_") or None


def _device(gpu: Element, index: int) -> Device:
    ids = (_text(gpu, "pci/pci_device_id") or "").lower()
    link = "pci/pci_gpu_link_info"
    slowdowns: Slowdowns = {
        "sw_thermal": _integer(gpu, f"{_COUNTER}_sw_therm_slowdown"),
        "hw_thermal": _integer(gpu, f"{_COUNTER}_hw_therm_slowdown"),
        "hw_power_brake": _integer(gpu, f"{_COUNTER}_hw_power_brake"),
    }
    ecc: Ecc = {
        "enabled": _flag(gpu, "ecc_mode/current_ecc"),
        "corrected_volatile": _ecc_count(gpu, "volatile", "correctable", "single_bit"),
        "uncorrected_volatile": _ecc_count(gpu, "volatile", "uncorrectable", "double_bit"),
        "corrected_aggregate": _ecc_count(gpu, "aggregate", "correctable", "single_bit"),
        "uncorrected_aggregate": _ecc_count(gpu, "aggregate", "uncorrectable", "double_bit"),
    }
    rows: RemappedRows = {
        "correctable": _integer(gpu, "remapped_rows/remapped_row_corr"),
        "uncorrectable": _integer(gpu, "remapped_rows/remapped_row_unc"),
        "pending": _flag(gpu, "remapped_rows/remapped_row_pending"),
        "failure": _flag(gpu, "remapped_rows/remapped_row_failure"),
    }
    pages: RetiredPages = {
        "single_bit": _integer(gpu, "retired_pages/multiple_single_bit_retirement/retired_count"),
        "double_bit": _integer(gpu, "retired_pages/double_bit_retirement/retired_count"),
        "pending": _flag(gpu, "retired_pages/pending_retirement", "retired_pages/pending_blacklist"),
    }
    repair: Repair = {
        "sram_threshold_exceeded": _flag(gpu, "ecc_errors/aggregate/sram_threshold_exceeded"),
        "unrepairable_memory": _flag(gpu, "ecc_errors/unrepairable_memory"),
        "channel_pending": _flag(gpu, "ecc_errors/channel_repair_pending"),
        "tpc_pending": _flag(gpu, "ecc_errors/tpc_repair_pending"),
    }
    return Device(
        "nvidia",
        "gpu",
        "ready",
        index=index,
        uuid=_text(gpu, "uuid"),
        serial=_text(gpu, "serial"),
        product=_text(gpu, "product_name"),
        family=(_text(gpu, "product_architecture") or "").lower().replace(" ", "-") or None,
        firmware=_text(gpu, "vbios_version"),
        part_number=_text(gpu, "board_part_number"),
        module_id=_integer(gpu, "gpu_module_id", "platformInfo/module_id"),
        minor=_integer(gpu, "minor_number"),
        persistence=_flag(gpu, "persistence_mode"),
        licensed=_is_licensed(gpu),
        virtualization=_word(gpu, "gpu_virtualization_mode/virtualization_mode"),
        compute_mode=_word(gpu, "compute_mode"),
        pci=Pci(
            pci_address(_text(gpu, "pci/pci_bus_id") or gpu.get("id")),
            vendor_id=ids[-4:] or None,
            device_id=ids[-8:-4] or None,
            replay_count=_integer(gpu, "pci/replay_counter"),
            link_gen=_integer(gpu, f"{link}/pcie_gen/current_link_gen"),
            link_gen_max=_integer(gpu, f"{link}/pcie_gen/max_link_gen"),
            link_width=_integer(gpu, f"{link}/link_widths/current_link_width"),
            link_width_max=_integer(gpu, f"{link}/link_widths/max_link_width"),
        ),
        memory_total_mib=_integer(gpu, "fb_memory_usage/total"),
        memory_used_mib=_integer(gpu, "fb_memory_usage/used"),
        utilization_percent=_integer(gpu, "utilization/gpu_util"),
        sm_clock_mhz=_integer(gpu, "clocks/sm_clock"),
        temperature_c=_integer(gpu, "temperature/gpu_temp"),
        memory_temperature_c=_integer(gpu, "temperature/memory_temp"),
        temperature_margin_c=_integer(gpu, "temperature/gpu_temp_tlimit"),
        slowdown_us=section(slowdowns),
        power_w=_power(gpu, "power_draw", "average_power_draw", "instant_power_draw"),
        power_limit_w=_power(gpu, "current_power_limit", "enforced_power_limit"),
        processes=_processes(gpu),
        ecc=section(ecc),
        remapped_rows=section(rows),
        retired_pages=section(pages),
        repair=section(repair),
        recovery_action=_recovery_action(gpu),
        throttle_reasons=_throttle_reasons(gpu),
        mig=_mig(gpu),
        fabric=_fabric(gpu),
    )


def _is_licensed(gpu: Element) -> bool | None:
    status = _word(gpu, "vgpu_software_licensed_product/license_status") or _word(
        gpu, "grid_licensed_product/license_status"
    )
    is_vgpu = _word(gpu, "gpu_virtualization_mode/virtualization_mode") == "vgpu"
    return status.startswith("licensed") if status and is_vgpu else None


def _temperature_limits(gpu: Element, device: Device) -> TemperatureLimits | None:
    def degrees(name: str) -> int | None:
        return _integer(gpu, f"temperature/gpu_temp{name}")

    absolute = temperature_limits(
        core=degrees("_max_gpu_threshold"),
        memory=degrees("_max_mem_threshold"),
        slowdown=degrees("_slow_threshold"),
        shutdown=degrees("_max_threshold"),
    )
    margins = (degrees(f"_{name}_tlimit_threshold") for name in ("max_gpu", "slow", "max"))
    return absolute or common.limits_from_margins(device, *margins)


def _power(gpu: Element, *names: str) -> float | None:
    return number(
        _text(gpu, *(f"{group}/{name}" for group in ("gpu_power_readings", "power_readings") for name in names))
    )


def _processes(gpu: Element) -> list[Process] | None:
    table = gpu.find("processes")
    if table is None or (table.text or "").strip() not in ("", "None"):
        return None
    by_pid = {_integer(entry, "pid"): entry for entry in table.findall("process_info")}
    return [
        process(pid, (by_pid[pid].findtext("process_name") or "").strip() or None, _integer(by_pid[pid], "used_memory"))
        for pid in sorted(pid for pid in by_pid if pid is not None)
    ]


def _ecc_count(gpu: Element, span: str, kind: str, before_turing: str) -> int | None:
    counters = [each for each in gpu.iterfind(f"ecc_errors/{span}/*") if kind in each.tag.split("_")]
    return total(*(integer(each.text) for each in counters), _integer(gpu, f"ecc_errors/{span}/{before_turing}/total"))


def _recovery_action(gpu: Element) -> str | None:
    if _flag(gpu, "gpu_reset_status/reset_required"):
        return "reset"
    if _flag(gpu, "gpu_reset_status/drain_and_reset_recommended"):
        return "drain_and_reset"
    return _word(gpu, "gpu_recovery_action")


def _throttle_reasons(gpu: Element) -> list[str] | None:
    states = {
        name: _text(gpu, *(f"clocks_{era}_reasons/clocks_{era}_reason_{name}" for era in ("event", "throttle")))
        for name in common.THROTTLE_BITS
    }
    return [name for name, state in states.items() if state == "Active"] if any(states.values()) else None


def _mig(gpu: Element) -> Mig | None:
    enabled = _flag(gpu, "mig_mode/current_mig")
    if enabled is None:
        return None
    instances: list[MigInstance] = [
        {
            "uuid": None,  # the report has neither UUID nor profile; `nvidia-smi -L` does
            **common.mig_profile(None),
            "gpu_instance_id": _integer(instance, "gpu_instance_id"),
            "compute_instance_id": _integer(instance, "compute_instance_id"),
            "memory_total_mib": _integer(instance, "fb_memory_usage/total"),
            "multiprocessors": _integer(instance, "device_attributes/shared/multiprocessor_count"),
            "engines": {
                name: _integer(instance, f"device_attributes/shared/{tag}_count") for name, tag in MIG_ENGINES.items()
            },
        }
        for instance in gpu.iterfind("mig_devices/mig_device")
    ]
    return {"enabled": enabled, "pending": _flag(gpu, "mig_mode/pending_mig"), "instances": instances}


def _fabric(gpu: Element) -> Fabric | None:
    state = _word(gpu, "fabric/state")
    if state is None:
        return None
    health = _word(gpu, "fabric/health/summary")
    words = {name: _word(gpu, f"fabric/health/{tag}") for name, tag in zip(common.FABRIC_FAULTS, _FABRIC_FIELDS)}
    words[common.MISCONFIGURED] = _word(gpu, "fabric/health/incorrect_configuration")
    faults = [name for name, word in words.items() if word not in (None, "false", "full", "none")]
    return common.fabric(
        state,
        "success" in (_word(gpu, "fabric/status") or ""),
        _word(gpu, "fabric/clusterUuid"),
        _integer(gpu, "fabric/cliqueId"),
        health and health.replace("limited_capacity", "limited"),
        faults if any(words.values()) else None,
    )


def parse_corrupt_inforoms(text: str) -> set[str | None]:
    """Return the addresses in the warnings that follow the table of a plain `nvidia-smi`."""
    return set(map(pci_address, re.findall(r"infoROM is corrupted at gpu (\S+)", text)))


def parse_capabilities(text: str) -> dict[str | None, str]:
    """Return the compute capability by PCI address, from `--query-gpu=... --format=csv`."""
    lines = [line for line in text.replace("\0", "").splitlines() if "," in line]
    return {
        pci_address(row.get("pci.bus_id")): row["compute_cap"].strip()
        for row in csv.DictReader(lines, skipinitialspace=True, quoting=csv.QUOTE_NONE)
        if re.fullmatch(r"[1-9][0-9]?\.[0-9]+", (row.get("compute_cap") or "").strip())
    }


def _by_gpu(text: str) -> dict[str, tuple[int, str]]:
    """Return each GPU's index and the text under its heading, by UUID."""
    parts = re.split(r"^GPU ([0-9]+): .*?\(UUID: ([^)\s]+)\)", text, flags=re.M)[1:]
    return {uuid: (int(index), body) for index, uuid, body in zip(parts[::3], parts[1::3], parts[2::3])}


def parse_list(text: str) -> dict[str, tuple[int, list[ListedInstance]]]:
    """Parse `nvidia-smi -L`: each GPU's index and MIG devices, by UUID."""
    return {
        uuid: (
            index,
            [
                {"uuid": mig, **common.mig_profile(name)}
                for name, mig in re.findall(r"(MIG \S+) .*\(UUID: (\S+)\)", body)
            ],
        )
        for uuid, (index, body) in _by_gpu(text).items()
    }


def parse_nvlink(text: str) -> dict[str, NvLink]:
    """Parse `nvidia-smi nvlink -s`, by UUID. Cards without NVLink are left out."""
    return {
        uuid: {"active_links": len(re.findall(r"Link [0-9]+: (?:[0-9.]+ GB/s|<?sleep)", body, re.I))}
        for uuid, (_index, body) in _by_gpu(text).items()
        if re.search(r"GB/s|sleep|inactive", body, re.I)
    }
