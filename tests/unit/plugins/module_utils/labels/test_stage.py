from __future__ import annotations

import json

import pytest
import yaml
from ansible_collections.accel.fleet.plugins.module_utils._cluster.matching import Hints
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._labels import stage
from ansible_collections.accel.fleet.tests.lab.paths import DATA

RELEASED = DATA / "label_node-0.1.0.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_released_stage_file_opens_whole_however_an_editor_saved_it(tmp_path, encoding):
    text = json.dumps(json.loads(RELEASED.read_text()), indent=2).replace("\n", "\r\n")
    (tmp_path / "file").write_bytes(text.encode(encoding))
    worker, master = entries = stage.load(tmp_path / "file")
    assert (worker.probe, worker.hints) == ("partial", Hints("worker-1", ["GPU1.example.com", "gpu1"], ["192.0.2.7"]))
    assert (master.probe, master.labels) == ("ok", {"masterselector": "dls-master-node"})
    assert stage.dump(entries) == RELEASED.read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'[{"kind": "No', "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"{}", "not a JSON list"),
        (b"[1]", "entry 1 is not a Node"),
        (b'[{"kind": "Pod", "metadata": {"name": "a", "labels": {}}}]', "entry 1 is not a Node"),
        (b'[{"metadata": {"name": "a"}}]', "metadata.labels"),
        (b'[{"metadata": {"name": "a", "labels": null}}]', "node a: labels must map"),
        (b'[{"metadata": {"labels": {}}}]', "not a node's name"),
        (b'[{"metadata": {"name": "a", "labels": {"k": "a b"}}}]', "node a, label k"),
        (b'[{"metadata": {"name": "a", "labels": {}, "annotations": {"accel.fleet/probe": "?"}}}]', "annotations"),
    ],
)
def test_a_broken_stage_file_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(FleetError, match=f"{tmp_path}/file.*{message}"):
        stage.load(tmp_path / "file")


def test_the_manifest_keeps_every_value_as_text():
    labels = {"y": "y", "n": "1e3", "on": "on", "null": "", "010": "010"}
    documents = list(yaml.safe_load_all(stage.manifest({"1e3": labels, "empty": {}})))
    assert [document["metadata"] for document in documents] == [
        {"name": "1e3", "labels": labels},
        {"name": "empty", "labels": {}},
    ]
