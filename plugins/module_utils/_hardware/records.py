"""The records that every backend fills. `None` always means "not read", never zero."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .tables.actions import Action

MIB = 1024 * 1024
_READINGS = "memory_used_mib utilization_percent temperature_c power_w sm_clock_mhz throttle_reasons processes".split()

# Sections such as `ecc` and `mig` are plain dictionaries; docs/facts.md lists their keys.
Section = dict[str, Any]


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


@dataclass
class LoggedEvent:
    """What the kernel has logged about a card since its last reset."""

    kind: str
    pci_address: str  # the card's, or an NVSwitch's
    code: int | str | None
    action: Action | None
    times: int
    line: str


@dataclass
class Device:
    """One GPU or NPU chip."""

    vendor: str
    kind: str
    state: str | None = None
    health: str = "unknown"
    findings: list[Section] = field(default_factory=list)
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
    temperature_limits: Section | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    processes: list[Section] | None = None
    ecc: Section | None = None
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
    remapped_rows: Section | None = None
    retired_pages: Section | None = None
    repair: Section | None = None
    recovery_action: str | None = None
    throttle_reasons: list[str] | None = None
    slowdown_us: Section | None = None
    mig: Section | None = None
    nvlink: Section | None = None
    nvlinks_expected: int | None = None
    nvlink_errors: Section | None = None
    fabric: Section | None = None
    # Other vendors
    ascend: Section | None = None
    partition: Section | None = None
    kfd_id: int | None = None

    def readings(self) -> Section:
        """What moves with the load."""
        return {name: getattr(self, name) for name in _READINGS}

    def record(self) -> Section:
        """Return it as plain data. `dataclasses.asdict` would copy every value, which takes several times as long."""
        events = None if self.events is None else [vars(event) for event in self.events]
        return {**vars(self), "pci": vars(self.pci), "events": events}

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


@dataclass
class Listing:
    """What one vendor's driver says. A card on the bus that is missing from `devices` is lost."""

    source: str
    driver: Section = field(default_factory=dict)
    devices: list[Device] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # those of no one card


def section(**values: Any) -> Section | None:
    """A section of a record, or None when the card gives none of its values."""
    return values if any(value is not None for value in values.values()) else None


def temperature_limits(
    core: int | None = None,
    memory: int | None = None,
    hotspot: int | None = None,
    slowdown: int | None = None,
    shutdown: int | None = None,
) -> Section | None:
    """The highest working temperature of each sensor, and those at which the hardware slows down and shuts down."""
    return section(core=core, memory=memory, hotspot=hotspot, slowdown=slowdown, shutdown=shutdown)


def process(pid: int, name: str | None, memory_mib: int | None) -> Section:
    return {"pid": pid, "name": name, "memory_mib": memory_mib}
