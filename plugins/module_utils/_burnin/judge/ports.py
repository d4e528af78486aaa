"""What a node's RDMA ports say about it. No burn sends traffic through them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._hardware.host import inactive_ports, port_name
from ..._records import RdmaPort
from ..._wording import listed
from ..result_types import Finding
from .findings import finding


def judge_ports(
    before: Sequence[RdmaPort], after: Sequence[RdmaPort] | None, expected: int | None
) -> Iterator[Finding]:
    """Judge the ports. `after` is None when they were not read after the burn."""
    ports = before if after is None else after
    active, inactive = [port for port in ports if port["state"] == "active"], listed(inactive_ports(ports))
    infiniband = [port for port in ports if port["type"] == "infiniband"]
    were_active = {port_name(port) for port in before if port["state"] == "active"}
    if expected and len(active) < expected:
        named = f" Not active: {inactive}." if inactive else ""
        yield finding("rdma_ports_missing", f"Active RDMA ports: {len(active)} of {expected} expected.{named}")
    elif dropped := sorted(were_active - set(map(port_name, active))):
        yield finding("rdma_port_down", f"These RDMA ports went down during the burn: {listed(dropped)}.")
    elif expected is None and infiniband and not any(port in active for port in infiniband):
        yield finding("rdma_port_down", f"No InfiniBand port is active: {listed(inactive_ports(infiniband))}.")
    narrow = [port for port in before if 0 < (port["link_width"] or 0) < (port["link_width_max"] or 0)]
    for name, port in {port["device"]: port for port in narrow}.items():
        yield finding("adapter_link_narrow", f"{name} has {port['link_width']} of {port['link_width_max']} PCIe lanes.")
