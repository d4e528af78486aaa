"""The kernel's lines by the vendors' tables, in health and in a burn alike."""

from __future__ import annotations

import csv
import os

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin.judge.events import judge_event
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._hardware.kernel_events import Events, classify
from ansible_collections.accel.fleet.plugins.module_utils._hardware.tables import actions, xids
from ansible_collections.accel.fleet.tests.lab.probe import column, facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines
from ansible_collections.accel.fleet.tests.lab.sim.program import Answer, write_program


def xid(code, rest="pid=7, name=python, a message", where="0000:19:00"):
    return f"NVRM: Xid (PCI:{where}): {code}, {rest}"


def amd(text):
    return f"amdgpu 0000:19:00.0: amdgpu: {text}"


def sxid(code, word):
    return f"nvidia-nvswitch0: SXid (PCI:0000:83:00.0): {code}, {word}, Link 3 a message"


def events_in(*lines):
    events = Events()
    events.feed("".join(f"{line}\n" for line in lines).encode())
    return events.all()


@pytest.mark.parametrize(
    ("line", "action", "verdict"),
    [
        (xid(106), "ignore", None),
        (xid(121), "ignore", None),
        (xid(63), "ignore", "warn"),
        (xid(13), "note", "warn"),
        (xid(94, where="0000:19:00 GPU-I:05"), "note", "fail"),
        (xid(95, where="0000:19:00 GPU-I:05 GPU-CI:00"), "reset", "fail"),
        (xid(119), "reset", "fail"),
        (xid(79), "reboot", "fail"),
        (xid(145, "RLW_SRC_TRACK Nonfatal XC0 i0 Link 02"), "note", "warn"),
        (xid(145, "RLW_SRC_TRACK Fatal XC0 i0 Link 02"), "reset", "fail"),
        (xid(145, "pid=7, name=nonfatal, RLW_SRC_TRACK Fatal"), "reset", "fail"),
        (xid(154, "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"), "reboot", "fail"),
        (xid(999), None, "error"),
        (sxid(22013, "Non-fatal"), "note", "warn"),
        (sxid(20034, "Fatal"), "reset", "fail"),
        (sxid(10005, "Thermal slowdown Disengaged"), "note", "warn"),
        (sxid(99999, "Something new"), None, "error"),
        (amd("WARN: GPU is throttled, expect performance decrease. VR."), "note", "warn"),
        (sxid(23001, "Fatal"), "reboot", "fail"),
        (amd("WARN: GPU thermal throttling temperature reached, expect performance decrease. SOC"), "note", "warn"),
        (amd("socket: 1, die: 0, 3 new deferred hardware errors detected in umc block"), "note", "fail"),
        (amd("socket: 1, die: 0, 1 new uncorrectable hardware errors detected in gfx block"), "reset", "fail"),
        (amd("ERROR: GPU over temperature range(SW CTF) detected!"), "person", "fail"),
        (amd("GPU reset(2) failed"), "reboot", "fail"),
    ],
)
def test_a_lines_class_and_its_verdict_in_a_burn(line, action, verdict):
    (event,) = events_in(line)
    assert (classify(event, {}), (judge_event(event) or {}).get("verdict")) == (action, verdict)


def test_the_table_agrees_with_nvidias_catalog(capture):
    rows = list(csv.DictReader(capture("sched/xid_actions.tsv").splitlines(), delimiter="\t"))
    ours = {"IGNORE": "ignore", "RESTART_APP": "note", "RESET_GPU": "reset", "RESTART_BM": "reboot"}
    plain = {int(row["xid"]): ours[row["immediate"]] for row in rows if row["immediate"] in ours}
    assert len(plain) > 80
    assert {code: xids.XIDS.get(code) for code in plain} == plain
    assert {int(row["xid"]) for row in rows if row["immediate"]} - {*xids.XIDS, xids.RECOVERY_CHANGED} == set()


def test_a_burn_is_stricter_than_the_catalog_only_with_a_reason():
    for code in (code for code, action in xids.XIDS.items() if action in actions.HARMLESS):
        found = judge_event(*events_in(xid(code)))
        if found and (found["verdict"] == "fail" or xids.XIDS[code] == "ignore"):
            assert {**xids.FAILS_A_BURN, **xids.WARNS_IN_A_BURN}[code] in found["message"]


ASKED = xid(154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)")
RECOVERED = xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)")
DECLARED = "accel.fleet: 0000:19:00.0 was reset"


@pytest.mark.parametrize(
    ("lines", "healths"),
    [
        ([xid(13), xid(31), xid(106)], ["ok", "ok"]),
        ([xid(119)], ["failed", "ok"]),
        ([xid(119), RECOVERED], ["ok", "ok"]),
        ([xid(119), ASKED, xid(119)], ["ok", "ok"]),  # the simulated driver asks for no recovery now
        ([xid(119), ASKED, xid(95)], ["failed", "ok"]),
        ([xid(154, "changed from 0x0 (None) to 0x5 (Recover IMEX domain)"), RECOVERED], ["ok", "ok"]),
        ([xid(119), DECLARED], ["ok", "ok"]),
        ([xid(119), DECLARED, xid(119)], ["failed", "ok"]),
        ([xid(95), "NVRM: loading NVIDIA UNIX Open Kernel Module"], ["ok", "ok"]),
        ([xid(79), RECOVERED], ["failed", "ok"]),
        ([xid(999)], ["warning", "ok"]),
        ([sxid(20034, "Fatal")], ["failed", "failed"]),
        ([sxid(20034, "Fatal"), DECLARED, RECOVERED], ["failed", "failed"]),
        ([sxid(20034, "Fatal"), "accel.fleet: 0000:83:00 was reset"], ["ok", "ok"]),
        ([xid(119), "accel.fleet: 00000000:19:00.0 was reset"], ["ok", "ok"]),
        (["nvidia 0000:19:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Inaccessible"], ["failed", "ok"]),
        (["nvidia 0000:19:00.0: PCIe Bus Error: severity=Uncorrected (Non-Fatal)"], ["ok", "ok"]),
        ([sxid(22013, "Non-fatal")], ["ok", "ok"]),
    ],
)
def test_events_count_in_health_until_the_cards_reset(simulate, lines, healths):
    node = simulate(machines.h100(2))
    for line in lines:
        node.log(line)
    assert column(facts_of(node), "health") == healths


def test_an_amd_card_is_failed_until_its_reset_succeeds(simulate):
    node = simulate(machines.mi300x())
    node.log(amd("GPU reset begin!"))
    assert column(facts_of(node), "health")[:2] == ["failed", "ok"]
    node.log(amd("GPU reset(1) succeeded!"))
    assert facts_of(node)["health"] == "ok"


def test_an_earlier_boots_events_do_not_count(simulate):
    node = simulate(machines.h100(2))
    (node.root / "dev/kmsg").unlink()
    (node.root / "var/log").mkdir(parents=True)
    lines = (xid(119), "Linux version 6.8.0", xid(119, where="0000:3b:00"))
    (node.root / "var/log/kern.log").write_text("".join(f"Dec 26 03:00:00 n kernel: {line}\n" for line in lines))
    assert column(facts_of(node), "health") == ["ok", "failed"]


def test_a_user_can_give_an_xid_another_class(simulate):
    node, classes = simulate(machines.h100(2)), {119: "ignore", "13": "person"}
    node.log(xid(119))
    node.log(xid(13, where="0000:3b:00"))
    assert column(facts_of(node, xid_classes=classes), "health") == ["ok", "failed"]
    judged = [judge_event(event, (), actions.xid_overrides(classes)) for event in events_in(xid(119), xid(13))]
    assert [each and each["verdict"] for each in judged] == [None, "fail"]
    with pytest.raises(FleetError, match="one of these classes"):
        actions.xid_overrides({119: "fatal"})


def test_a_log_that_is_not_whole_is_looked_for_elsewhere_and_else_named(simulate):
    node = simulate(machines.h100(1))

    def seen():
        facts = facts_of(node)
        return facts["health"], [finding["code"] for finding in facts["findings"]]

    (node.root / "dev/kmsg").write_text("6,90000,1,-;a late line, after the buffer has overflowed\n")
    assert seen() == ("ok", ["kernel_log_partial"])
    file = node.root / "var/log/kern.log"
    file.parent.mkdir(parents=True)
    file.write_text(f"Dec 26 03:00:00 n kernel: Linux version 6.8.0\nDec 26 03:00:09 n kernel: {xid(79)}\n")
    assert seen() == ("failed", [])
    os.utime(file, (0, 0))  # so it is of an earlier boot
    assert seen() == ("ok", ["kernel_log_partial"])
    write_program(
        node.bin / "journalctl", {}, Answer(f"[ 0.0] kernel: Linux version 6.8.0\n[ 9.0] kernel: {xid(79)}\n")
    )
    assert seen() == ("failed", [])
    for path in (file, node.root / "dev/kmsg"):
        path.unlink()
    assert seen() == ("ok", ["kernel_log_unread"])
