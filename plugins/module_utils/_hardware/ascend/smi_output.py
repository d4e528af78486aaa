"""Parsers for what npu-smi prints. Columns and keys differ between chips and versions, so headings decide."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from ..records import ProbeError, process
from ..text import integer, number, pci_address

if TYPE_CHECKING:
    from ..._records import Process

ChipKey = tuple[int, int]  # card id, chip id


class Chip(NamedTuple):
    """One chip's readings, as in the table of `npu-smi info`."""

    name: str | None = None
    health: str | None = None
    address: str | None = None
    physical_id: int | None = None
    power_w: float | None = None
    temperature_c: int | None = None
    utilization_percent: int | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    processes: list[Process] | None = None


class MapRow(NamedTuple):
    name: str
    logic_id: int | None
    physical_id: int | None


def parse_info(text: str) -> tuple[str | None, dict[ChipKey, Chip]]:
    """Parse `npu-smi info`: the version and the chips."""
    lines = [line.strip() for line in text.splitlines() if line.lstrip().startswith(("|", "+"))]
    if not any("Bus-Id" in line for line in lines) or not re.fullmatch(r"\+[-=+]+\+", lines[-1]):
        raise ProbeError("npu-smi info printed no whole table")
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("|")]
    first = next((n for n, row in enumerate(rows) if "Bus-Id" in row), len(rows))
    last = next((n for n, row in enumerate(rows) if "Process id" in row), len(rows))
    chip_rows = rows[first + 1 : last]
    if first == len(rows) or len(chip_rows) % 2:
        raise ProbeError("npu-smi info printed half a chip")
    chips = dict(
        _chip(upper, lower, "Phy-ID" in rows[first][0]) for upper, lower in zip(chip_rows[::2], chip_rows[1::2])
    )
    running, named_cards = _processes(rows[last:])
    for key, chip in chips.items():
        if key[0] in named_cards:
            chips[key] = chip._replace(processes=running.get(key, []))
    version = re.search(r"npu-smi ([0-9]\S*)", text)
    return version[1] if version else None, chips


def _chip(upper: list[str], lower: list[str], has_physical_id: bool) -> tuple[ChipKey, Chip]:
    # The 950 splits the first cell in two, so count cells from the right.
    card_and_name, ids = " ".join(upper[:-2]).split(), " ".join(lower[:-2]).split()
    card = integer(card_and_name[0]) if card_and_name else None
    chip = integer(ids[0]) if ids else 0
    if card is None or chip is None or len(lower) < 3:
        raise ProbeError(f"npu-smi info printed a row that is not understood: {' | '.join(upper)[:120]!r}")
    power, temperature = [*upper[-1].split(), "", ""][:2]
    # HBM, where there is any, comes after DDR.
    used, size = (re.findall(r"(\S+?) */ *(\S+)", lower[-1]) or [("", "")])[-1]
    return (card, chip), Chip(
        name=" ".join(card_and_name[1:]) or None,
        health=upper[-2] or None,
        address=pci_address(lower[-2]),
        physical_id=integer(ids[1]) if has_physical_id and len(ids) > 1 else None,
        power_w=number(power),
        temperature_c=integer(temperature),
        utilization_percent=integer(lower[-1]),
        memory_used_mib=integer(used) if integer(size) else None,
        memory_total_mib=integer(size) or None,
    )


def _processes(rows: list[list[str]]) -> tuple[dict[ChipKey, list[Process]], set[int]]:
    """Return the processes by chip, and the cards that the table names. Of any other card nothing is known."""
    running: dict[ChipKey, list[Process]] = {}
    named_cards = set()
    for row in rows[1:]:
        idle = re.match(r"No running processes found in NPU ([0-9]+)", row[0])
        ids = re.fullmatch(r"([0-9]+)(?: +([0-9]+))?", row[0])
        pid = integer(row[1]) if len(row) >= 4 else None
        if idle:
            named_cards.add(int(idle[1]))
        elif ids and pid is not None:
            memory = 3 + max(0, len(row) - len(rows[0]))  # a name may hold a bar
            named_cards.add(int(ids[1]))
            entry = process(pid, "|".join(row[2:memory]) or None, integer(row[memory]) if memory < len(row) else None)
            running.setdefault((int(ids[1]), int(ids[2] or 0)), []).append(entry)
    return running, named_cards


def parse_map(text: str) -> dict[ChipKey, MapRow]:
    """Parse `npu-smi info -m`, without the management controllers."""
    lines = [line for line in text.splitlines() if line.strip()]
    start = next((n for n, line in enumerate(lines) if "NPU ID" in line and "Chip Name" in line), None)
    if start is None:
        raise ProbeError("npu-smi info -m printed no table")
    columns = re.findall(r"(?:NPU|Slot|Chip Logic|Chip) ID|Chip Phy-ID|Chip Name", lines[start])
    chips = {}
    for line in lines[start + 1 :]:
        row = dict(zip(columns, line.split(None, len(columns) - 1)))
        card, chip, name = integer(row.get("NPU ID")), integer(row.get("Chip ID")), row.get("Chip Name", "").strip()
        if card is not None and chip is not None and name and name.lower() != "mcu":
            logic_id = integer(row["Chip Logic ID"]) if "Chip Logic ID" in row else card
            chips[card, chip] = MapRow(name, logic_id, integer(row.get("Chip Phy-ID")))
    return chips


def _pairs(text: str) -> list[tuple[str, str]]:
    return [
        (key.strip(), value.strip())
        for key, colon, value in (line.partition(":") for line in text.splitlines())
        if colon
    ]


def parse_fields(text: str) -> dict[str, str]:
    """Return the `key : value` lines of a query about one card or chip. `NA` is left out."""
    return {key: value for key, value in reversed(_pairs(text)) if key and value not in ("", "NA")}


def parse_blocks(text: str) -> dict[int, list[tuple[str, str]]]:
    """Return the lines of a query about a whole card, by chip. `Chip ID` closes a chip's block."""
    blocks: dict[int, list[tuple[str, str]]] = {}
    block: list[tuple[str, str]] = []
    for key, value in _pairs(text):
        chip = integer(value) if key == "Chip ID" else None
        if chip is None:
            block.append((key, value))
        else:
            blocks.setdefault(chip, block)
            block = []
    return blocks or ({0: block} if block else {})  # the 950 has no chip ids


def parse_ecc(text: str, chips: Collection[int], has_ids: bool) -> dict[int, dict[str, str]]:
    """Parse `npu-smi info -t ecc`, by chip. A table that breaks off may have lost the very count that is not zero."""
    blocks = {chip: dict(block) for chip, block in parse_blocks(text).items()}
    if "NPU ID" not in text or "not support" in text.lower():
        return blocks
    if re.search(r"Chip ID *: *[0-9]", text):
        is_whole = blocks.keys() >= set(chips)
    else:  # nothing closes the block, so look for the last count that matters. A 950 may give none at all.
        counted = integer(blocks.get(0, {}).get("HBM Double Bit Error Count")) is not None
        is_whole = (counted and len(chips) < 2) or (not has_ids and " Bit " not in text and text.endswith("\n"))
    if not is_whole:
        raise ProbeError("npu-smi's ECC counts are cut short")
    return blocks


def parse_process_memory(text: str) -> dict[int, list[Process]]:
    """Parse `npu-smi info -t proc-mem`, by chip."""
    line = re.compile(r"([0-9]+) +Process name:(.*?) *Process memory\(MB\):([0-9]+)")
    return {
        chip: [
            process(int(found[1]), found[2] or None, int(found[3]))
            for found in (line.match(value) for _key, value in block)
            if found
        ]
        for chip, block in parse_blocks(text).items()
    }


def parse_health(text: str) -> tuple[str | None, list[str], list[str]]:
    """Parse `npu-smi info -t health -c`: the status, error codes and their messages."""
    fields = parse_fields(text)
    messages = [value for key, value in _pairs(text) if key in ("Error Information", "") and value not in ("", "NA")]
    return fields.get("Health Status"), fields.get("Error Code", "").split(), messages


def parse_version_file(text: str) -> str | None:
    match = re.search(r"^Version=(\S+)", text, re.M)
    return match[1] if match else None
