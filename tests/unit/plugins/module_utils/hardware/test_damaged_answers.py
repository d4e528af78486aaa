"""Whole probes of simulated nodes, where one of a tool's answers is cut short or damaged."""

from __future__ import annotations

import contextlib
import random
import sys
from dataclasses import asdict

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._hardware import amd, health, host, isolation, pci
from ansible_collections.accel.fleet.plugins.module_utils._hardware.ascend import backend as ascend
from ansible_collections.accel.fleet.plugins.module_utils._hardware.isolation import Deadline
from ansible_collections.accel.fleet.plugins.module_utils._hardware.join import join
from ansible_collections.accel.fleet.plugins.module_utils._hardware.nvidia import smi
from ansible_collections.accel.fleet.plugins.module_utils._hardware.programs import Output, Tool
from ansible_collections.accel.fleet.plugins.module_utils._hardware.records import ProbeError
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged
from ansible_collections.accel.fleet.tests.lab.sim import machines

RUN = Tool.run


class Probe:
    """Runs the node's programs once, and replays their answers after that."""

    def __init__(self, node, monkeypatch):
        self.node, self.answers, self.replaced, self.crashes = node, {}, {}, []
        self.bus = pci.scan(node.root, pci.Selection(), Deadline(60))
        monkeypatch.setenv("PATH", str(node.bin))
        monkeypatch.setattr(Tool, "run", lambda tool, *query, deadline: self._answer(tool, query, deadline))
        monkeypatch.setattr(isolation, "_attempt", self._attempt)

    def _answer(self, tool, query, deadline):
        if query not in self.answers:
            self.answers[query] = RUN(tool, *query, deadline=deadline)
        return Output(0, self.replaced[query], "") if query in self.replaced else self.answers[query]

    def _attempt(self, function, *arguments):
        """The product takes any exception for a failed probe, which would hide a parser's."""
        try:
            return function(*arguments)
        except ProbeError as error:
            return error
        except Exception as error:
            self.crashes.append(error)
            return ProbeError("crashed")

    def __call__(self, replaced=()):
        self.replaced, tool = dict(replaced), self.node.bin / "nvidia-smi"
        if tool.exists():
            answer = self._attempt(smi.read, Tool(str(tool), {}), self.bus.cards, Deadline(60), False)
        else:
            answer = self._attempt(ascend.probe, self.node.root, Deadline(60))
        devices, _problems = join(self.bus.cards, answer, "tool", lambda _card: False)
        health.assess(devices, health.Board(self.bus.nvswitches), None, health.Overrides())
        assert self.crashes == []
        return [asdict(device) for device in devices]


def small(machine, **faults):
    """Two devices, of which the last is sick, as it is the first to be cut off."""
    machine.cards = machine.cards[:2]
    for name, value in faults.items():
        setattr(machine.cards[-1], name, value)
    return machine


SICK = {
    "nvidia ecc": lambda: small(machines.h100(), ecc_uncorrected=3),
    "nvidia links": lambda: small(machines.h100(), nvlinks_down=18),
    "nvidia mig": lambda: small(machines.a100_mig(), ecc_uncorrected=3),
    "910b alarm": lambda: small(machines.ascend_910b(), health="Alarm"),
    "910b ecc": lambda: small(machines.ascend_910b(), ecc_uncorrected=3),
    "duo ecc": lambda: small(machines.ascend_duo(), ecc_uncorrected=3),
    "950 ecc": lambda: small(machines.ascend_950(), ecc_uncorrected=3),
}


@pytest.mark.parametrize("name", SICK)
def test_an_answer_that_is_cut_short_makes_no_sick_card_healthy(simulate, monkeypatch, name):
    probe, chance = Probe(simulate(SICK[name]()), monkeypatch), random.Random(1)
    first, second = probe()
    assert first["health"] == "ok"
    assert second["health"] != "ok"
    for query, whole in sorted(probe.answers.items()):
        for text in cuts(whole.stdout, chance):
            # Less than a heading is how a chip without ECC may answer, and a 950 may also give the heading alone.
            if "ecc" in query and ("NPU ID" not in text or (name == "950 ecc" and " Bit " not in text)):
                continue
            devices = probe({query: text})
            assert len(devices) == 2, (query, text)
            assert [each["health"] for each in devices].count("ok") < 2, (query, text)


@pytest.mark.parametrize("name", SICK)
def test_a_damaged_answer_raises_nothing_and_loses_no_card(simulate, monkeypatch, name):
    probe, chance = Probe(simulate(SICK[name]()), monkeypatch), random.Random(2)
    probe()
    for query, whole in sorted(probe.answers.items()):
        for _trial in range(25):
            assert len(probe({query: damaged(whole.stdout, chance)})) >= 2


def test_damaged_sysfs_files_raise_only_probe_errors(simulate):
    machine = small(machines.mi300x(), processes=((7, "job", 100),))
    machine.rdma = machines.h100().rdma
    root, chance, read = simulate(machine).root, random.Random(3), 0
    files = sorted(path for path in root.glob("sys/**/*") if path.is_file())
    for path in chance.choices(files, k=300):
        whole = path.read_text()
        path.write_text(damaged(whole, chance))
        with contextlib.suppress(ProbeError):
            host.identity(root), host.rdma_ports(root)
            read += len(amd.probe(root, pci.scan(root, pci.Selection(), Deadline(60)).cards, Deadline(60)).devices)
        path.write_text(whole)
    assert read > 300


def test_lspci_that_stops_in_mid_line_hides_no_dead_card(tmp_path, monkeypatch):
    text = "0000:19:00.0 3D controller [0302]: NVIDIA Corporation GH100 [10de:2330] (rev ff)\n"
    monkeypatch.setattr(pci, "find_program", lambda *_places: "lspci")
    for end in range(1, len(text) + 1):
        monkeypatch.setattr(Tool, "run", lambda *_query, deadline, end=end: Output(0, text[:end], ""))
        try:
            assert pci.scan(tmp_path, pci.Selection(), Deadline(60)).unresponsive == {"0000:19:00.0"}
        except ProbeError:
            assert end < len(text)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_tool_that_prints_too_much_is_stopped(stream):
    with pytest.raises(ProbeError, match="printed over 16 MiB"):
        Tool(sys.executable, {}).run("-c", f"import sys; sys.{stream}.write('x' * 2**25)", deadline=Deadline(60))
