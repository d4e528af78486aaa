from __future__ import annotations

import json
import shutil

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._burnin import formats
from ansible_collections.accel.fleet.plugins.module_utils._burnin.run.jobs import Job
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._node.stored import NodeState
from ansible_collections.accel.fleet.tests.lab import collected
from ansible_collections.accel.fleet.tests.lab.paths import DATA

STORED = Job(DATA / "burnin-schema-1")


def test_a_job_of_schema_1_opens_whole_and_can_be_judged_again():
    report = STORED.report()
    assert [(card["verdict"], card["errors"]) for card in report["cards"]] == [("pass", 0), ("fail", 12)]
    again = STORED.outcome(formats.load_spec(STORED.spec))
    assert [(card["verdict"], card["gflops"]) for card in again["cards"]] == [("pass", 51000), ("fail", 51000)]


def test_stored_verdicts_of_schema_1_are_read(tmp_path):
    job = json.loads((collected.STORED / "nodes/gpu01/job.json").read_text())
    status = NodeState(tmp_path, collected.STORED, job["cards"]).status()
    assert [status.burnin["verdict"], *(card.verdict for card in status.cards)] == ["fail", "pass", "fail"]
    assert [reason["owner"] for reason in status.reasons] == ["burnin"]


@pytest.mark.parametrize(
    ("text", "message"), [('{"schema": 1, "verd', "not valid JSON"), ('{"schema": 3}', "not of schema 2")]
)
def test_a_result_that_cannot_be_read_is_no_verdict(tmp_path, text, message):
    job = Job(shutil.copytree(STORED.folder, tmp_path / "job"))
    job.result.write_text(text)
    with pytest.raises(FleetError, match=message):
        job.report()
