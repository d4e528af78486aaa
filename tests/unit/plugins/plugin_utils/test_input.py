"""Settings and stored text, as people write them and as accidents leave them."""

from __future__ import annotations

import json
import random
from subprocess import CompletedProcess

import pytest
from ansible_collections.accel.fleet.plugins.module_utils import _options
from ansible_collections.accel.fleet.plugins.module_utils._agent.install.settings import listen_address
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes import cgroups, hami, kube
from ansible_collections.accel.fleet.plugins.module_utils._burnin import settings
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._hardware import discover, kernel_log, pci
from ansible_collections.accel.fleet.plugins.module_utils._hardware.records import ProbeError
from ansible_collections.accel.fleet.plugins.module_utils._labels import stage
from ansible_collections.accel.fleet.plugins.module_utils._node import allocations, slurm, state
from ansible_collections.accel.fleet.plugins.plugin_utils._get_label import get_label
from ansible_collections.accel.fleet.plugins.plugin_utils._values import names, structured
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged, misshapen, refusals
from ansible_collections.accel.fleet.tests.lab.probe import facts_of
from ansible_collections.accel.fleet.tests.lab.sim import machines
from ansible_collections.accel.fleet.tests.lab.sim.node import SimulatedNode

STAGED = stage.dump([stage.entry(name, {"a": "1"}, {"accel.fleet/probe": "failed"}, "") for name in ("n1", "n2")])
CHECKPOINT = {"PodUID": "0a-1", "ContainerName": "c", "ResourceName": "nvidia.com/gpu", "DeviceIDs": {"0": ["GPU-1"]}}


@pytest.fixture(scope="module")
def labels_with(tmp_path_factory):
    facts = facts_of(SimulatedNode(tmp_path_factory.mktemp("node"), machines.ascend_910b()))

    def labels(**options):
        result = get_label({"step": "get_label", "node_name": "a", "facts": facts, **options}, None)
        return result["ansible_facts"]["node_label"]["a"]

    return labels


@pytest.mark.parametrize("value", ["on", "no", "010", "1.10", "1_000", "0x30", "1e3", "2026-13-45", "7"])
def test_a_label_in_text_keeps_its_spelling(labels_with, value):
    assert labels_with(labels=f"{{k: {value}}}")["k"] == labels_with(labels=f"k={value}")["k"] == value


@pytest.mark.parametrize(
    "text", ["0000:19:00.0,1", " 0000:19:00.0 ,\r\n1\r\n", "[0000:19:00.0, 1]", '["0000:19:00.0",1]']
)
def test_a_list_in_text(text):
    assert list(map(str, names(text))) == ["0000:19:00.0", "1"]


def test_json_in_text_keeps_its_types():
    value = {"a": [1, -2.5, 3.0, True, None, "on"], "b": {}}
    assert json.dumps(structured(json.dumps(value))) == json.dumps(value)


def test_an_empty_answer_is_no_setting(labels_with):
    empty = dict.fromkeys(("profiles", "labels", "rules", "expect", "ascend_boards", "timeout", "pool"), "")
    assert labels_with(**empty) == labels_with()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"k": True}}, "Put it in quotes"),
        ({"pool": 1.1}, "Put it in quotes"),
        ({"rules": "[{label: k"}, "rules is text that is neither JSON nor YAML"),
        ({"labels": {f"k{n}": n for n in range(801)}}, "at most 800"),
        ({"labels": {f"k{n}": n for n in range(800)}}, "at most 800"),
        ({"rules": [{"label": "k"} for _rule in range(801)]}, "at most 800"),
        ({"rules": [{"label": "k", "when": "a" * 16385}]}, "over 16384 characters"),
        ({"rules": [{"label": "k", "when": "(" * 3000}]}, "nested too deeply"),
        ({"rules": [None]}, "an entry that is empty"),
        ({"expect": [None]}, "expect is a list"),
        ({"labels": "{" + " " * 2**20}, "over 1 MiB"),
    ],
)
def test_refusals_name_their_cause(labels_with, options, message):
    with pytest.raises(FleetError, match=message):
        labels_with(**options)


def test_a_huge_stage_file_is_not_read(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(FleetError, match="larger than 64 MiB"):
        stage.load(tmp_path / "huge")


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("profiles", '["gfd", "hami"]'),
        ("labels", '{"example.com/rack": "r12", "k": 7}'),
        ("rules", '[{"label": "k", "when": "min(devices[0:2].index) >= `0`", "value_from": "ceil(to_number(`1`))"}]'),
        ("expect", '{"count": 8, "product": "910B3", "driver": ">=25.0.rc1"}'),
        ("ascend_boards", '[{"board_id": "0x30", "chips": [8], "accelerator_type": "x"}]'),
    ],
)
def test_damaged_label_settings_give_labels_or_a_message(labels_with, option, text):
    chance = random.Random(1)
    texts = [spoil(text, chance) for spoil in (damaged, damaged, misshapen) for _trial in range(60)]
    assert refusals(lambda each: labels_with(**{option: each}), [text], FleetError) == 0
    assert 0 < refusals(lambda each: labels_with(**{option: each}), texts, FleetError) < len(texts)


def kernel_events(text):
    kernel_log.Events().feed(text.encode())


@pytest.mark.parametrize(
    ("parse", "text", "allowed"),
    [
        (lambda text: _options.seconds(text, "duration"), "1.5 h", FleetError),
        (lambda text: _options.environment({text: text}), "CUDA_HOME", FleetError),
        (lambda text: discover.selection([text], []), "0000:c1:00.0", FleetError),
        (lambda text: settings.check_receiver(text, text), "https://[::1]:8443/live", FleetError),
        (_options.memory, "80 %", FleetError),
        (settings.job_id, "rack-12.a", FleetError),
        (listen_address, "[::1]:9435", FleetError),
        (names, "[a, {b: !!int 1}, &c !!bool on, *c, !!timestamp 2026-01-02, !!float 1]", ()),
        (kube.read_kubeconfig, "clusters:\n- cluster: {server: https://a}\nusers:\n- user: {token: 'b'}", FleetError),
        (hami.registrations, "GPU-1,10,32768,100,NVIDIA-V100,0,true,0,mig:", ValueError),
        (hami.registrations, '[{"id": "GPU-1", "count": 10, "devmem": 32768, "health": true}]', ValueError),
        (hami.slots, "GPU-1[1-2],NVIDIA,3000,30:;,,0,0:;", ValueError),
        (cgroups.owner, f"0::/kubepods/pod{'a' * 32}/cri-containerd-{'b' * 64}.scope", ()),
        (kernel_events, "NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus\n", ()),
        (kernel_events, "0000:10:00.0: limited by 8 GT/s x8 link at 0 (capable of 16 GT/s x16 link)\n", ()),
        (lambda text: pci.parse_lspci(text, pci.Selection()), "0000:19:00.1 3D [0302]: A [10de:2330]\n", ProbeError),
    ],
)
def test_damaged_text_is_read_or_refused(parse, text, allowed):
    chance = random.Random(2)
    assert refusals(parse, [text], allowed) == 0
    assert bool(refusals(parse, [damaged(text, chance) for _trial in range(300)], allowed)) == bool(allowed)


def test_damaged_files_are_read_or_refused(tmp_path):
    chance, path = random.Random(3), allocations.kubelet.checkpoint(tmp_path)[0]
    path.parent.mkdir(parents=True)

    def spoiled(text):
        return [spoil(text, chance) for spoil in (damaged, misshapen) for _trial in range(200)]

    def load(text):
        path.write_bytes(text.encode())
        return stage.load(path)

    assert [entry.probe for entry in load(STAGED)] == ["failed"] * 2
    assert 0 < refusals(load, spoiled(STAGED), FleetError) < 400
    assert refusals(load, cuts(STAGED, chance, 100), FleetError) == 100
    found = set()
    for text in spoiled(json.dumps({"Data": {"PodDeviceEntries": [CHECKPOINT]}})):
        path.write_bytes(text.encode())
        found.add(len(list(allocations.entries(tmp_path))))
    assert found >= {0, 1}


def test_stored_state_that_is_cut_short_is_refused(tmp_path):
    chance, path = random.Random(4), tmp_path / "state.json"
    whole = json.dumps({"schema": 1, "cards": {"GPU-1": {"verdict": "fail"}}})

    def load(text):
        path.write_bytes(text.encode())
        return state.load(path)

    assert (load(whole)["cards"]["GPU-1"], refusals(load, cuts(whole, chance, 40), FleetError)) == (
        {"verdict": "fail"},
        40,
    )
    assert (
        0
        < refusals(load, [spoil(whole, chance) for spoil in (damaged, misshapen) for _trial in range(100)], FleetError)
        < 200
    )


def test_damaged_answers_of_scontrol_are_read_or_refused(monkeypatch):
    chance, whole = random.Random(5), "NodeName=a\n   State=MIXED+DRAIN Weight=1\n   Reason=theirs [root@2026-01-01]\n"

    def read(text):
        monkeypatch.setattr(slurm, "_scontrol", lambda *words: CompletedProcess(["scontrol", *words], 0, text))
        return slurm.SlurmNode("a").state()

    assert read(whole).has_jobs is True
    assert read(whole).reason == "theirs"
    assert 0 < refusals(read, [damaged(whole, chance) for _trial in range(300)], FleetError) < 300
