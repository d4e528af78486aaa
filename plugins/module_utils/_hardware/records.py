"""The records that every backend fills. `None` always means "not read", never zero."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from .tables.actions import Action

if TYPE_CHECKING:
    from .._records import (
        Ascend,
        Card,
        CardEvent,
        CardFinding,
        CardState,
        Driver,
        Ecc,
        Fabric,
        Health,
        Mig,
        NvLink,
        NvLinkErrors,
        Partition,
        PciFacts,
        Process,
        RemappedRows,
        Repair,
        RetiredPages,
        Slowdowns,
        TemperatureLimits,
    )
    from .samples import Readings

MIB = 1024 * 1024

AnySection = TypeVar("AnySection", bound=Mapping[str, object])


@dataclass
class Pci:
    address: str | None = None
    vendor_id: str | None = None
    device_id: str | None = None
    subsystem_vendor_id: str | None = None
    subsystem_device_id: str | None = None
    class_id: str | None = None
    driver: str | None = None
    numa_node: int | None = None
    local_cpus: str | None = None
    link_gen: int | None = None
    link_gen_max: int | None = None
    link_width: int | None = None
    link_width_max: int | None = None
    replay_count: int | None = None

    def record(self) -> PciFacts:
        return {
            "address": self.address,
            "vendor_id": self.vendor_id,
            "device_id": self.device_id,
            "subsystem_vendor_id": self.subsystem_vendor_id,
            "subsystem_device_id": self.subsystem_device_id,
            "class_id": self.class_id,
            "driver": self.driver,
            "numa_node": self.numa_node,
            "local_cpus": self.local_cpus,
            "link_gen": self.link_gen,
            "link_gen_max": self.link_gen_max,
            "link_width": self.link_width,
            "link_width_max": self.link_width_max,
            "replay_count": self.replay_count,
        }


@dataclass
class LoggedEvent:
    """What the kernel has logged about a card since its last reset."""

    kind: str
    pci_address: str  # the card's, or an NVSwitch's
    code: int | str | None
    action: Action | None
    times: int
    line: str

    def record(self) -> CardEvent:
        return {
            "kind": self.kind,
            "pci_address": self.pci_address,
            "code": self.code,
            "action": self.action,
            "times": self.times,
            "line": self.line,
        }


@dataclass
class Device:
    """One GPU or NPU chip."""

    vendor: str
    kind: str
    state: CardState | None = None
    health: Health = "unknown"
    findings: list[CardFinding] = field(default_factory=list)
    index: int | None = None
    uuid: str | None = None
    serial: str | None = None
    product: str | None = None
    family: str | None = None
    firmware: str | None = None
    part_number: str | None = None
    slot: str | None = None
    module_id: int | None = None
    pci: Pci = field(default_factory=Pci)
    unified_memory: bool = False
    memory_total_mib: int | None = None
    memory_used_mib: int | None = None
    utilization_percent: int | None = None
    temperature_c: int | None = None
    memory_temperature_c: int | None = None
    hotspot_temperature_c: int | None = None
    temperature_margin_c: int | None = None
    temperature_limits: TemperatureLimits | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    processes: list[Process] | None = None
    ecc: Ecc | None = None
    events: list[LoggedEvent] | None = None
    # NVIDIA
    minor: int | None = None
    sm_clock_mhz: int | None = None
    compute_capability: str | None = None
    virtualization: str | None = None
    compute_mode: str | None = None
    persistence: bool | None = None
    licensed: bool | None = None
    inforom_valid: bool | None = None
    remapped_rows: RemappedRows | None = None
    retired_pages: RetiredPages | None = None
    repair: Repair | None = None
    recovery_action: str | None = None
    throttle_reasons: list[str] | None = None
    slowdown_us: Slowdowns | None = None
    mig: Mig | None = None
    nvlink: NvLink | None = None
    nvlinks_expected: int | None = None
    nvlink_errors: NvLinkErrors | None = None
    fabric: Fabric | None = None
    # Other vendors
    ascend: Ascend | None = None
    partition: Partition | None = None
    kfd_id: int | None = None

    def readings(self) -> Readings:
        """Return the values that change with the load."""
        return {
            "memory_used_mib": self.memory_used_mib,
            "utilization_percent": self.utilization_percent,
            "temperature_c": self.temperature_c,
            "power_w": self.power_w,
            "sm_clock_mhz": self.sm_clock_mhz,
            "throttle_reasons": self.throttle_reasons,
            "processes": self.processes,
        }

    def record(self) -> Card:
        """Return it as plain data. The keys are spelt out so that mypy checks them against `Card`."""
        return {
            "vendor": self.vendor,
            "kind": self.kind,
            "state": self.state,
            "health": self.health,
            "findings": self.findings,
            "index": self.index,
            "uuid": self.uuid,
            "serial": self.serial,
            "product": self.product,
            "family": self.family,
            "firmware": self.firmware,
            "part_number": self.part_number,
            "slot": self.slot,
            "module_id": self.module_id,
            "pci": self.pci.record(),
            "unified_memory": self.unified_memory,
            "memory_total_mib": self.memory_total_mib,
            "memory_used_mib": self.memory_used_mib,
            "utilization_percent": self.utilization_percent,
            "temperature_c": self.temperature_c,
            "memory_temperature_c": self.memory_temperature_c,
            "hotspot_temperature_c": self.hotspot_temperature_c,
            "temperature_margin_c": self.temperature_margin_c,
            "temperature_limits": self.temperature_limits,
            "power_w": self.power_w,
            "power_limit_w": self.power_limit_w,
            "processes": self.processes,
            "ecc": self.ecc,
            "events": None if self.events is None else [event.record() for event in self.events],
            "minor": self.minor,
            "sm_clock_mhz": self.sm_clock_mhz,
            "compute_capability": self.compute_capability,
            "virtualization": self.virtualization,
            "compute_mode": self.compute_mode,
            "persistence": self.persistence,
            "licensed": self.licensed,
            "inforom_valid": self.inforom_valid,
            "remapped_rows": self.remapped_rows,
            "retired_pages": self.retired_pages,
            "repair": self.repair,
            "recovery_action": self.recovery_action,
            "throttle_reasons": self.throttle_reasons,
            "slowdown_us": self.slowdown_us,
            "mig": self.mig,
            "nvlink": self.nvlink,
            "nvlinks_expected": self.nvlinks_expected,
            "nvlink_errors": self.nvlink_errors,
            "fabric": self.fabric,
            "ascend": self.ascend,
            "partition": self.partition,
            "kfd_id": self.kfd_id,
        }

    def note(self, code: str, message: str) -> None:
        self.findings.append({"code": code, "message": message})

    def mark_lost(self, how: str = "the driver can no longer reach it") -> None:
        self.state, self.findings = "lost", []
        self.note("lost", f"{how}; see the kernel log")


class Problem(NamedTuple):
    source: str
    message: str


class ProbeError(Exception):
    """A source of facts could not be read."""


class DriverAbsent(ProbeError):
    """The vendor's driver or its tool is not there. That is ordinary until a card is bound to the driver."""


def _no_driver() -> Driver:
    return {}


@dataclass
class Listing:
    """What one vendor's driver says. A card on the bus that is missing from `devices` is lost."""

    source: str
    driver: Driver = field(default_factory=_no_driver)
    devices: list[Device] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # those that concern no single card


def section(values: AnySection) -> AnySection | None:
    """Return a section of a record, such as `ecc`, or None when the card gives none of its values."""
    return values if any(value is not None for value in values.values()) else None


def temperature_limits(
    core: int | None = None,
    memory: int | None = None,
    hotspot: int | None = None,
    slowdown: int | None = None,
    shutdown: int | None = None,
) -> TemperatureLimits | None:
    """Return each sensor's highest working temperature, and those at which the hardware slows and shuts down."""
    limits: TemperatureLimits = {
        "core": core,
        "memory": memory,
        "hotspot": hotspot,
        "slowdown": slowdown,
        "shutdown": shutdown,
    }
    return section(limits)


def process(pid: int, name: str | None, memory_mib: int | None) -> Process:
    return {"pid": pid, "name": name, "memory_mib": memory_mib}
