"""The status files and their figures."""

from __future__ import annotations

import json
from unittest.mock import Mock

from ansible_collections.accel.fleet.plugins.module_utils._agent.outputs import publisher, status
from ansible_collections.accel.fleet.plugins.module_utils._agent.sampling.averages import Averages
from ansible_collections.accel.fleet.tests.lab.agent_records import card


def test_files_are_closed_after_a_write_that_failed_and_in_a_folder_that_came_late(tmp_path, monkeypatch):
    folder, late = tmp_path / "status", tmp_path / "late"
    files, cards = publisher.StatusFiles(str(folder), "ip"), [card()]
    publishing = publisher.Publisher(files, tmp_path / "paused", lambda: status.records(cards, {}, ["all"], 1))

    def free():
        publishing.publish()
        return {path.name: json.loads(path.read_text())["free_mem"] for path in folder.glob("ip-*")}

    assert free() == {"ip-0.json": 100}
    late.mkdir()
    (late / "ip-5.json").write_text('{"free_mem": 100}')
    folder.rename(tmp_path / "hidden")
    late.rename(folder)
    assert free() == {"ip-0.json": 100, "ip-5.json": 0}
    (folder / publisher.SWITCH).write_text('{"scheduler_status": false}')
    with monkeypatch.context() as patch:
        patch.setattr(files, "write", Mock(side_effect=OSError("the mount is away")))
        assert (free()["ip-0.json"], publishing.error) == (100, "the mount is away")
    assert free() == {"ip-0.json": 0, "ip-5.json": 0}


def test_status_records():
    cards = [card(), card(index=1, health="failed"), card(vendor="amd", memory_total_mib=None, memory_used_mib=None)]
    found = [
        [each[key] for key in ("server_id", "used_mem", "free_mem")]
        for each in status.records(cards, {"amd": 2}, ["all"], 1)
    ]
    assert found == [[0, 0, 100], [1, 100, 0], [2, status.UNKNOWN_MIB, 0]]


def test_the_average_forgets_what_has_left_its_window():
    averages, means = Averages(60), []
    for second in range(150):
        sample = [{"place": "a", "utilization_percent": 100 if second >= 60 else 0}]
        averages.add_to(sample, second)
        means.append(sample[0]["average_percent"])
    assert [means[second] for second in (59, 89, 119, 149)] == [0, 50, 100, 100]
