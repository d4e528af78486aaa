"""Live reports, and the command in the foreground."""

from __future__ import annotations

import json
import os
import signal
import subprocess
from datetime import datetime

import pytest
import yaml

from tests.integration.bench import PASS, verdicts
from tests.lab import tools
from tests.lab.paths import CHECKOUT
from tests.lab.receiver import running_receiver
from tests.lab.servers import free_port, wait_until

TOKEN = "s3cr3t-t0ken"


def final(receiver):
    return wait_until(
        lambda: [each.body for each in receiver.requests if "status" in each.body], "the last report", 30
    )[0]


def test_a_receiver_gets_progress_and_the_end(bench_with):
    bench = bench_with(miscompare=1)
    with running_receiver(statuses=[500, 302]) as receiver:
        result = bench.run("-v", duration=16, api_server_url=receiver.url + "/base/", api_token=TOKEN, node_name="gpu1")
        end = final(receiver)
    first, second, third = receiver.requests[:3]
    assert (first.body == second.body == third.body, second.time - first.time >= 1, third.time - second.time >= 2) == (
        True,
    ) * 3
    assert {(each.path, each.authorization) for each in receiver.requests} == {
        ("/base/api/burnin/metrics", f"Bearer {TOKEN}")
    }
    progress = dict(first.body)
    assert datetime.fromisoformat(progress.pop("timestamp")) < datetime.now()
    assert 55 < progress.pop("progress") < 99
    heat = [gpu["temperature"] for gpu in progress["gpus"]]
    assert 50 < min(heat) <= max(heat) < 80
    assert progress == {
        "node_name": "gpu1",
        "job_id": "job",
        "gpus": [{"id": n, "gflops": 51000, "errors": 12 * n, "temperature": heat[n]} for n in (0, 1)],
        "total_gflops": 102000,
        "total_errors": 12,
        "avg_temperature": sum(heat) / 2,
        "gpu_count": 2,
    }
    assert datetime.fromisoformat(end.pop("end_time")) < datetime.now()
    assert end.pop("final_gpu_metrics")["node_data"]["progress"] == 100
    assert end == {
        "job_id": "job",
        "node_name": "gpu1",
        "status": "failed",
        "return_code": 1,
        "duration": 16,
        "memory_param": "80%",
        "gpu_count": 2,
        "verdict": "fail",
    }
    stored = b"".join(path.read_bytes() for path in (bench.state_dir / "burnin").rglob("*") if path.is_file())
    assert TOKEN not in json.dumps(result)
    assert TOKEN.encode() not in stored


def test_a_receiver_that_hangs_or_is_dead_changes_nothing(bench_with):
    bench = bench_with()
    with running_receiver(hangs=True) as receiver:
        assert verdicts(bench.run(api_server_url=receiver.url)) == [PASS, PASS]
        assert len(receiver.requests) <= 1, "the job ended while its first report was still waiting"
    assert verdicts(bench.run(job_id="dead", api_server_url=f"http://127.0.0.1:{free_port()}")) == [PASS, PASS]
    wait_until(
        lambda: "did not take a report" in (bench.folder.with_name("dead") / "runner.log").read_text(), "the log"
    )


def test_a_killed_runner_is_reported_as_failed(bench_with):
    bench = bench_with()
    with running_receiver() as receiver:
        bench.start(duration="1h", api_server_url=receiver.url)
        os.kill(bench.runs()[0]["parent"], signal.SIGKILL)
        assert [final(receiver)[name] for name in ("status", "verdict")] == ["failed", "error"]


@pytest.fixture
def command(bench_with):
    """The manifest's command and variables, with the node's folder for its volume."""
    bench = bench_with(miscompare=1)
    installed = [
        bench.fleet.run("ansible", "node", "-m", "accel.fleet.node_runtime", "-a", f"state_dir={bench.state_dir}")
        for _time in range(2)
    ]
    assert "CHANGED" in installed[0].stdout
    assert "CHANGED" not in installed[1].stdout
    container = yaml.safe_load((CHECKOUT / "deploy/burnin-job.yml").read_text())["spec"]["template"]["spec"][
        "containers"
    ][0]
    words = [word.replace("/var/lib/accel-fleet", str(bench.state_dir)) for word in container["command"][1:]]
    words += [f"--root={bench.node.root}", f"--state-dir={bench.state_dir}", "--min-duration=1"]

    def start(**variables):
        given = {each["name"]: each.get("value", "gpu1") for each in container["env"]}
        environment = {**bench.node.environment(), **given, "DURATION": "3", **variables}
        return subprocess.Popen(
            [tools.node_python(), *words], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return bench, start


def test_the_command_in_the_foreground(command):
    bench, start = command

    def run(**variables):
        with running_receiver() as receiver, start(API_SERVER_URL=receiver.url, **variables) as process:
            output = process.communicate()[0]
            assert "Traceback" not in output
            return (
                process.returncode,
                [each.body["status"] for each in receiver.requests if "status" in each.body],
                output,
            )

    good = bench.node.machine.cards[0].uuid
    assert run(NVIDIA_VISIBLE_DEVICES=good)[:2] == (0, ["completed"])
    assert [each["arguments"] for each in bench.runs()] == [["-m", "80%", "-d", "3"]]
    assert (run(NVIDIA_VISIBLE_DEVICES=good)[:2], len(bench.runs())) == ((0, ["completed"]), 1)
    assert run(JOB_ID="all", MEMORY_PARAM="4096")[:2] == (1, ["failed"])
    assert run(JOB_ID="big", MEMORY_PARAM="99999")[:2] == (2, ["failed"])
    assert run(DURATION="soon")[:2] == (2, ["failed"])
    assert [card["burnin"] for card in bench.facts()["devices"]] == ["pass", "fail"]
    bench.node.machine.cards[1].address = "0000:1f:00.0"  # another card
    bench.node.refresh()
    assert "burned other cards than these" in run(JOB_ID="all", MEMORY_PARAM="4096")[2]
    bench.node.machine.cards[1].fault = "lost"
    bench.node.refresh()
    assert "is lost or is another pod's" in run(JOB_ID="some")[2]


def test_a_deleted_pod_ends_its_engines(command):
    bench, start = command
    with start(JOB_ID="job", DURATION="3600", NVIDIA_VISIBLE_DEVICES=bench.node.machine.cards[0].uuid) as process:
        bench.wait_for_work()
        process.terminate()
        output = process.communicate()[0]
    assert process.returncode == 2
    assert "Verdict error" in output
    assert bench.all_ended() is True
