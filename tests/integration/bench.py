"""One simulated node, and the burn-in modules called on it through Ansible."""

from __future__ import annotations

import json
import os

from tests.lab.servers import wait_until
from tests.lab.sim import gpu_burn

PASS = ("pass", None)


class Bench:
    def __init__(self, fleet, machine):
        self.fleet, self.node = fleet, fleet.add("node", machine)
        self.state_dir = self.node.folder / "state"
        self.folder = self.state_dir / "burnin/jobs/job"

    def arguments(self, module, options):
        options = {"job_id": "job", "state_dir": str(self.state_dir), **options}
        if module == "burnin_run":
            quick = {"duration": 4, "sample_interval": 0.3, "thresholds": {"min_duration": 1}}
            options = {"root": str(self.node.root), **quick, **options}
        return options

    def call(self, module, *flags, **options):
        return self.fleet.module("node", module, self.arguments(module, options), *flags)

    def run(self, *flags, **options):
        return self.call("burnin_run", *flags, **options)

    def start(self, **options):
        """Returns once the runner has seen work."""
        result = self.run(wait=False, **options)
        assert result.get("job", {}).get("running"), result["output"]
        self.wait_for_work()

    def wait_for_work(self):
        def working():
            progress = self.folder / "progress.json"
            return progress.exists() and all(
                card["runs"]["0"]["work"]["batches"] > 5 for card in json.loads(progress.read_text())["cards"]
            )

        wait_until(working, "the first batches")

    def facts(self):
        where = {"root": str(self.node.root), "state_dir": str(self.state_dir)}
        return self.fleet.module("node", "gpu_facts", where)["ansible_facts"]["accelerators"]

    def runs(self):
        return gpu_burn.runs(self.node.gpu_burn)

    def all_ended(self):
        pids = [pid for run in self.runs() for pid in run["pids"]]
        return pids and wait_until(
            lambda: not any(os.path.exists(f"/proc/{pid}/exe") for pid in pids), "the engines to end", 10
        )


def verdicts(result):
    return [
        (card["verdict"], card["reasons"][0]["code"] if card["reasons"] else None) for card in result["job"]["cards"]
    ]
