"""Nodes whose tools answer with the public captures.

No capture has every query. An NVIDIA node refuses the others, such as `nvlink -s`. On an Ascend node the simulator
answers them, and with that gives the chips' board ids.
"""

from __future__ import annotations

import re

from .paths import SAMPLES
from .sim import machines, npu_smi
from .sim.machines import Function, Machine
from .sim.program import Answer, write_program

_ADDRESS = r"[0-9A-F]{4}:[0-9A-F]{2}:[0-9A-F]{2}\.0"


def _text(name):
    return (SAMPLES / name).read_text()


def add_nvidia(fleet, name, report, switches=0, **variables):
    text = _text(f"discovery/nvidia-smi-qx-{report}.xml")
    found = re.findall(rf'<gpu id="0000({_ADDRESS})">.*?<pci_device_id>(\w{{4}})', text, re.S)
    cards = [Function(f"10de:{ids.lower()}", "0302", address.lower(), driver="nvidia") for address, ids in found]
    others = [Function("10de:22a3", "0680", f"0000:f{n}:00.0") for n in range(switches)]
    node = fleet.add(name, Machine(cards, others), **variables)
    write_program(node.bin / "nvidia-smi", {"-q -x": Answer(text)}, Answer(code=2))
    return node


def add_ascend(fleet, name, machine, table, captures=(), **variables):
    """`captures` has further queries, each with its file. `{card}` stands for every card."""
    text = _text(f"ascend/info_{table}.txt")
    addresses = re.findall(_ADDRESS, text)
    machine.cards = machine.cards[: len(addresses)]
    for chip, address in zip(machine.cards, addresses):
        chip.address = address.lower()
    answers = {
        query.format(card=chip.card): Answer(_text(f"ascend/{file}.txt"))
        for query, file in dict(captures).items()
        for chip in machine.cards
    }
    node = fleet.add(name, machine, **variables)
    npu_smi.write(node.bin / "npu-smi", machine, machine.cards, {"info": Answer(text), **answers})
    return node


def add_all(fleet, variables):
    """`variables` gives each host's own."""
    add_nvidia(fleet, "h100", "h100x8-580", switches=4, **variables())
    for name, report in (("gb300", "gb300x4-580"), ("a100", "a100-mig-535"), ("t4", "t4-595"), ("old-t4", "t4-515")):
        add_nvidia(fleet, name, report, **variables())
    of_910b = {"info -m": "map_910B3", "info -t board -i {card}": "board_card_910B3"}
    of_910b["info -t memory -i {card}"] = "memory_910B3"
    add_ascend(fleet, "910b", machines.ascend_910b(), "910B3_v25.5.1_busy", of_910b, **variables())
    add_ascend(fleet, "310p", machines.ascend_duo(), "310P3_duo_v25.2.0", **variables())
    add_ascend(fleet, "a3", machines.ascend_a3(), "A3_v25.2.0", **variables())
