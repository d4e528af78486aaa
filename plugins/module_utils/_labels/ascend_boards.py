"""Which `accelerator-type` an Ascend server is. The first row whose conditions all hold decides."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .._errors import FleetError
from .option_types import BoardOption
from .syntax import checked_value


class Server(NamedTuple):
    board_id: int | None  # the chip's, not the card's
    mainboard_id: int | None
    device_id: int | None
    subsystem_device_id: int | None
    chips: int


class Row(NamedTuple):
    """An empty condition holds for every server."""

    accelerator_type: str | None
    board_id: tuple[int, ...] = ()
    mainboard_id: tuple[int | None, ...] = ()
    device_id: tuple[int, ...] = ()
    subsystem_device_id: tuple[int, ...] = ()
    chips: tuple[int, ...] = ()
    server_usage: str | None = None

    def fits(self, server: Server) -> bool:
        return all(not getattr(self, name) or value in getattr(self, name) for name, value in server._asdict().items())


_ATLAS_800 = (0x02, 0x27, 0x21, 0x24, 0x28)
_ATLAS_350 = (0x18, 0x19, 0x1A, 0x1B, 0x1C)
_A3, _A5 = (0xD803,), (0xD806,)
_UP_TO_8, _OVER_8 = tuple(range(1, 9)), tuple(range(9, 17))

# The values are ascend-deployer's, and MindCluster's for the boards that the deployer lacks or confuses.
ROWS = (
    Row("card-910b-infer", (0x28,), device_id=(0xD802,)),  # the 300I A2 card shares its id with an Atlas 800 board
    Row("card-910b-infer", (0x29,)),
    Row("module", _ATLAS_800, chips=(8,)),
    Row("half", _ATLAS_800, chips=(4,)),
    Row(None, _ATLAS_800),
    Row("module-910b-8", (0x30, 0x31, 0x32, 0x33, 0x34, 0x38, 0x3C)),
    Row("module-910b-16", (0x50, 0x51, 0x52, 0x53)),
    Row("card", (0x01, 0x03, 0x06)),
    Row("card-910b-2", (0x10, 0x11, 0x12, 0x13)),
    # Several A3 chassis take the same boards, and the mainboard tells them apart.
    Row("module-a3-16-super-pod", device_id=_A3, mainboard_id=(0x18, 0x19)),
    Row("module-a3-8-super-pod", device_id=_A3, mainboard_id=(0x1C, 0x1D)),
    Row("module-a3-16", device_id=_A3, mainboard_id=(0x14,), server_usage="infer"),
    # Older drivers do not print the mainboard. The PCI subsystem is then the best evidence of a 900 A3.
    Row("module-a3-16-super-pod", (0xB1,), mainboard_id=(None,), subsystem_device_id=(0x3000, 0x3001, 0x3002)),
    Row("module-a3-16", (0xB3, 0xB4), server_usage="infer"),
    Row("module-a3-16", (0xB1, 0xD3)),
    Row("module-a3-16-super-pod", (0xB0, 0xB2, 0xD1)),
    Row("300I-A5-8", _ATLAS_350),
)

# Tried before ROWS when MindCluster 26's names are chosen. The mainboard gives the mesh that each name stands for.
MINDCLUSTER_26_ROWS = (
    Row("850-SuperPod-Atlas-8", device_id=_A5, mainboard_id=(0x23, 0x25, 0x27)),
    Row("850-Atlas-8p-8", device_id=_A5, mainboard_id=(0x29, 0x2B)),
    Row("950-SuperPod-Atlas-8", device_id=_A5, mainboard_id=(0x03, 0x07)),
    Row("350-Atlas-4p-8", _ATLAS_350, mainboard_id=(0x6C,), chips=_UP_TO_8),
    Row("350-Atlas-4p-16", _ATLAS_350, mainboard_id=(0x6C,), chips=_OVER_8),
    Row("350-Atlas-8", _ATLAS_350, chips=_UP_TO_8),
    Row("350-Atlas-16", _ATLAS_350),
)


def user_row(entry: BoardOption, where: str) -> Row:
    conditions = {
        name: _numbers(entry.get(name), f"{where}, {name}", 10 if name == "chips" else 16) for name in Server._fields
    }
    for name in ("device_id", "subsystem_device_id"):
        written = entry.get(name)
        if any(isinstance(each, int) for each in (written if isinstance(written, list) else [written])):
            raise FleetError(f"{where}, {name}: YAML reads a bare 3001 as a decimal number. Put the id in quotes.")
    if not any(conditions.values()):
        raise FleetError(f"{where}: it would fit every server. Give at least one of {', '.join(Server._fields)}.")
    usage = entry.get("server_usage")
    return Row(
        checked_value(entry.get("accelerator_type"), f"{where}, accelerator_type"),
        server_usage=None if usage is None else checked_value(usage, f"{where}, server_usage"),
        **conditions,
    )


def _numbers(value: Any, where: str, base: int) -> tuple[int, ...]:
    """Read one number or a list. YAML gives a bare 0x30 as a number and a bare d802 as text; both are accepted."""
    entries = (
        value
        if isinstance(value, (list, tuple))
        else []
        if value is None
        else re.split(r"[,\s]+", value.strip())
        if isinstance(value, str)
        else [value]
    )
    try:
        return tuple(entry if isinstance(entry, int) else int(entry, base) for entry in entries)
    except (TypeError, ValueError) as error:
        raise FleetError(
            f"{where}: {value!r} is not a number. Write it as {'0x30' if base == 16 else '8'}, or as a list of such."
        ) from error
