"""A node's capture: what it holds, what it never holds, and its replay."""

from __future__ import annotations

import json
import os
import re
import shutil

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._archives import tar_gz
from ansible_collections.accel.fleet.plugins.module_utils._capture.credentials import without_secrets
from ansible_collections.accel.fleet.tests.lab import collected
from ansible_collections.accel.fleet.tests.lab.paths import DATA
from ansible_collections.accel.fleet.tests.lab.probe import capture_of, column, command, facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines
from ansible_collections.accel.fleet.tests.lab.sim.machines import Bridge
from ansible_collections.accel.fleet.tests.lab.sim.program import Answer, write_program
from ansible_collections.accel.fleet.tests.lab.sim.replay import ReplayedNode, members

JOB = ((4242, "/home/ada/llama&co", 900),)
XID = "NVRM: Xid (PCI:0000:19:00): 119, pid=4242, name=llamatrain, Timeout waiting for RPC from GSP0!"


def h100(**settings):
    machine = machines.h100(2, iommu="DMA", **settings)
    first, second = machine.cards
    first.bridges = (Bridge("0000:10:01.0"), Bridge("0000:11:00.0", width=8), Bridge("0000:12:00.0", has_acs=True))
    first.slot, first.processes, first.has_margins = "7", JOB, True
    second.cluster_uuid, second.fabric_mask, second.nvlinks_down = "00ab0001-0000-4000-8000-000000000001", 0x1A9, 5
    return machine


def busy(machine, name="llamatrain", **faults):
    machine.cards = machine.cards[:2]
    machine.cards[0].processes = ((4242, name, 900),)
    vars(machine.cards[1]).update(faults)
    return machine


MACHINES = {
    "nvml": lambda: h100(has_binding=True),
    "nvidia-smi": h100,
    "mig": lambda: machines.a100_mig(has_binding=True),
    "garbled name": lambda: busy(machines.h100(has_binding=True), "caf\udcc3", virtualization="VGPU", licensed=False),
    "lost by nvml": lambda: busy(machines.h100(has_binding=True), fault="lost"),
    "lost by nvidia-smi": lambda: busy(machines.h100(), fault="lost"),
    "no driver": lambda: machines.without_driver(machines.h100(2)),
    "910b": lambda: busy(machines.ascend_910b(), health="Alarm"),
    "950": lambda: busy(machines.ascend_950()),
    "duo": lambda: busy(machines.ascend_duo()),
    "mi300x": lambda: busy(machines.mi300x(), ecc_uncorrected=2),
}


def hardware(facts):
    """Without what gpu_facts adds from stored state."""

    def kept(record):
        return {key: value for key, value in record.items() if key not in ("burnin", "hold", "service")}

    return {**kept(facts), "devices": list(map(kept, facts["devices"]))}


def everything(archive):
    files = members(archive)
    return "\n".join([*files, *(content.decode(errors="replace") for content in files.values())])


def summary(archive):
    return members(archive)["summary.txt"].decode()


@pytest.mark.parametrize("name", MACHINES)
def test_a_replay_gives_the_same_facts_and_an_anonymous_one_names_nobody(simulate, tmp_path, name):
    machine = MACHINES[name]()
    machine.hostname = "zeus"
    node = simulate(machine)
    node.log(XID)
    facts, replayed = facts_of(node), ReplayedNode(tmp_path / "plain", capture_of(node))
    assert facts_of(replayed) == hardware(replayed.facts) == facts

    archive = capture_of(node, "--anonymize")
    anonymous = ReplayedNode(tmp_path / "anonymous", archive)
    assert facts_of(anonymous) == hardware(anonymous.facts)
    for key in ("health", "product", "firmware", "pci", "memory_total_mib"):
        assert column(anonymous.facts, key) == column(facts, key)
    for key in ("uuid", "serial"):
        assert len(set(column(anonymous.facts, key))) == len(set(column(facts, key)))
    private = [*filter(None, column(facts, "serial")), "zeus", "SIM0001", "5eed0000", "00ab0001", "llama", r"\bada\b"]
    assert [word for word in private if re.search(word, everything(archive), re.I)] == []


@pytest.mark.parametrize("name", ["nvml", "nvidia-smi", "mi300x"])
def test_a_card_that_hangs_is_captured_and_replayed(simulate, tmp_path, name):
    machine = MACHINES[name]()
    machine.cards[1].fault = "hang"
    archive = capture_of(simulate(machine), "--timeout=4")
    replayed = ReplayedNode(tmp_path / "replay", archive)
    assert column(replayed.facts, "state") == column(facts_of(replayed, timeout=4), "state") == ["ready", None]
    assert "No answer came to" in summary(archive)


def test_it_has_the_raw_answers_of_both_routes_and_no_link(simulate):
    node = simulate(h100(has_binding=True))
    files = members(capture_of(node))
    assert files["files/sys/bus/pci/devices/0000:19:00.0/device"] == b"0x2330\n"
    assert {"kind": "nvml", "question": "nvmlDeviceGetSerial gpu#0", "reply": "16500000000025"} in map(
        json.loads, files["nvml.jsonl"].splitlines()
    )
    programs = {
        " ".join(each["question"]): each for each in json.loads(files["capture.json"])["probes"] if "code" in each
    }
    assert b"<serial>16500000000025" in files[programs["nvidia-smi -q -x"]["stdout"]]
    assert (programs["nvidia-smi topo -m"]["code"], list((node.lib / "ledger").iterdir())) == (6, [])


def test_the_kernels_lines_of_two_boots(simulate):
    node = simulate(machines.lost_gpu())
    node.log("Kernel command line: nvidia-drm.modeset=1 rd.iscsi.pw=hunter2")
    node.log("usb 1-1: new device")
    node.log(XID)
    lines = [
        "kernel: [0.0] Linux version 6.8.0",
        "kernel: [9.1] NVRM: GPU at PCI:0000:bb:00: GPU-12345678-0000-4000-8000-0000000000bb",
        "kernel: [9.1] NVRM: GPU Board Serial Number: 1652222333444",
        "sudo: ada : COMMAND=/usr/bin/docker login nvidia -p hunter2",
        "kernel: [0.0] Linux version 6.8.0",
        "kernel: [5.0] NVRM: in this boot",
    ]
    (node.root / "var/log").mkdir(parents=True)
    (node.root / "var/log/messages").write_text("".join(f"Dec 26 03:00:00 zeus {line}\n" for line in lines))
    archive = capture_of(node)
    files = members(archive)
    assert (files["kernel/this-boot.log"].decode(), files["kernel/last-boot.log"].count(b"\n")) == (
        f"3,2,1,-;{XID}\n",
        2,
    )
    assert re.search(r"Card 0000:bb:00.0: .*\n  Last known serial: 1652222333444 .* the last boot", summary(archive))
    assert "hunter2" not in everything(archive)
    assert not re.search("zeus|1652222333444|12345678", everything(capture_of(node, "--anonymize")))


def test_the_last_boot_comes_from_the_journal_where_there_is_one(simulate):
    node = simulate(machines.h100(1))
    write_program(node.bin / "journalctl", {}, Answer(f"[ 0.0] kernel: Command line: nvidia pw=hunter2\n{XID}\n"))
    archive = capture_of(node)
    assert members(archive)["kernel/last-boot.log"].decode() == f"{XID}\n"
    assert "hunter2" not in everything(archive)


@pytest.fixture
def node_with_state(simulate):
    node = simulate(machines.lost_gpu(hostname="gpu01"))
    state = node.folder / "state"
    shutil.copytree(DATA / "node-schema-1", state)
    job, _evidence = collected.node(2)
    job["cards"][0]["pci"]["address"], job["cards"][1]["pci"]["address"] = "0000:bb:00.0", "0000:ff:00.0"
    job["job_id"] = "acme-rack"
    for path, changes in {
        "burnin/jobs/acme-rack/job.json": job,
        "burnin/jobs/acme-rack/receiver.json": {"token": "hunter2"},
        "burnin/jobs/acme-rack/result.json": {"reasons": [{"message": "In job acme-rack: gpu01 at 10.1.2.3 failed."}]},
        "agent/kubeconfig": {"token": "hunter2"},
        "agent/settings.json": {"environment": {"X": "hunter2"}, "node_ip": "10.1.2.3", "listen": ["fd00::17", 9435]},
        "holder/hold.json": {"expires": 2**32},
        "provision/run.json": {"old_files": {"containerd": {"/etc/config.toml": "auth = 'hunter2'"}}},
        "provision/installed.json": {"parts": {"nvidia": {"source": "https://ada:hunter2@mirror.example/x"}}},
    }.items():
        file = state / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({**(json.loads(file.read_text()) if file.exists() else {}), **changes}))
    return node


def test_stored_state_gives_the_serials_of_lost_and_missing_cards_and_no_credential(node_with_state):
    archive = capture_of(node_with_state)
    assert re.search(r"Card 0000:bb:00.0: .*\n  Last known serial: 1650000000000 .*, from a burn-in", summary(archive))
    assert "0000:ff:00.0: Last known serial: 1650000000001" in summary(archive)
    assert json.loads(members(archive)["state/provision/run.json"])["is_closed"]
    assert "hunter2" not in everything(archive)


def test_stored_state_is_anonymized_too(node_with_state):
    archive = capture_of(node_with_state, "--anonymize")
    private = r"hunter2|acme|gpu01|10\.1\.2\.3|fd00|\bvision|\bdemo|16500000000|mirror\.example"
    assert re.findall(private, everything(archive)) == []
    settings = json.loads(members(archive)["state/agent/settings.json"])
    assert f"Capture of {settings['node_name']}," in summary(archive)
    assert f"{settings['node_name']} at {settings['node_ip']} failed" in everything(archive)


def test_damaged_state_costs_only_itself(node_with_state):
    (node_with_state.folder / "state/burnin/verdicts.json").write_text("{")
    (node_with_state.folder / "state/burnin/jobs/acme-rack/job.json").write_text('{"cards": 7}')
    assert "A stored verdicts.json, which cannot be read" in summary(capture_of(node_with_state))


@pytest.mark.parametrize(
    "text",
    [
        "python serve.py --api-key hunter2 --port 80",
        "train --hf_token=hunter2",
        "PASSWORD: 'hunter2 and more'",
        "Authorization: Bearer hunter2",
        "see https://ada:hunter2@example.com/x",
        "hf_hunter2hunter2hunter2",
        '{"token": "hunter2"}',
        "serve --key  hunter2 --pass=hunter2 http://x/?sig=hunter2",
        "Authorization: Basic hunter2",
        "|    0   N/A  N/A      4242      C   ...ken=hunter2                    900MiB |",
        "python -p hunter2 (4242) is on it",
    ],
)
def test_credentials_in_text(text):
    assert "hunter2" not in without_secrets([{"name": text}])[0]["name"]


@pytest.mark.parametrize("name", ["nvml", "nvidia-smi", "mi300x"])
def test_a_process_keeps_only_its_first_word(simulate, tmp_path, name):
    archive = capture_of(simulate(busy(MACHINES[name](), "py -p hunter2")))
    replayed = ReplayedNode(tmp_path / "replay", archive)
    assert "hunter2" not in everything(archive)
    assert facts_of(replayed) == hardware(replayed.facts)


@pytest.mark.parametrize("fault", ["GPU is lost", "GPU requires reset", "Unknown Error"])
def test_a_fault_in_place_of_a_serial_is_not_anonymized(simulate, tmp_path, fault):
    node = simulate(machines.h100(1))
    tool = node.bin / "nvidia-smi"
    tool.write_text(tool.read_text().replace(node.machine.cards[0].serial, fault))
    assert facts_of(ReplayedNode(tmp_path / "replay", capture_of(node, "--anonymize")))["health"] != "ok"


def test_the_hosts_name_in_the_drivers_and_the_kernels_words(simulate):
    node = simulate(machines.h100(1, hostname="nvidia-zeus7"))
    (node.root / "proc/driver/nvidia").mkdir(parents=True)
    (node.root / "proc/driver/nvidia/version").write_text("NVRM version: Release Build  (root@zeus-builder)\n")
    for line in ("NVRM: loading (root@zeus-builder)", "systemd[1]: Hostname set to <nvidia-zeus7>", "on nvidia-zeus7"):
        node.log(line)
    node.log("NVRM: API mismatch: the client 'zeusa' (pid 5)\nzeusb[12]: segfault at 0 in libnvidia-ml.so")
    assert "zeus" not in everything(capture_of(node, "--anonymize"))


def test_a_flood_stays_within_the_size_and_says_what_is_left_out(simulate):
    node = simulate(machines.h100(1))
    node.log("\n".join(f"NVRM: {os.urandom(100).hex()}" for _line in range(15000)))
    assert b"Lines were left out here" in members(capture_of(node))["kernel/this-boot.log"]
    archive = capture_of(node, "--max-mib=1")
    assert sum(map(len, members(archive).values())) < 2**20
    assert "kernel/this-boot.log, to stay within 1 MiB" in summary(archive)


@pytest.mark.parametrize(
    ("flag", "said"),
    [("--output={}/taken", "exists"), ("--max-mib=0", "from 1 to 100"), ("--output={}/taken/x", "Cannot write")],
)
def test_refusals(simulate, tmp_path, flag, said):
    node = simulate(machines.Machine())
    (tmp_path / "taken").write_text("mine")
    done = command(node, "capture", f"--root={node.root}", flag.format(tmp_path))
    assert done.returncode == 2
    assert said in done.stderr
    assert (tmp_path / "taken").read_text() == "mine"


@pytest.mark.parametrize("path", ["../outside", "/outside"])
def test_a_replay_writes_nothing_outside_its_node(simulate, tmp_path, path):
    files = members(capture_of(simulate(machines.Machine())))
    escaping = str(tmp_path) + path if path.startswith("/") else path
    files["capture.json"] = json.dumps({**json.loads(files["capture.json"]), "present": [escaping]}).encode()
    (tmp_path / "odd.tar.gz").write_bytes(tar_gz("capture", files))
    with pytest.raises(ValueError, match="outside its node"):
        ReplayedNode(tmp_path / "replay", tmp_path / "odd.tar.gz")
