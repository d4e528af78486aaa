"""The label step of label_node, on stage files that a test writes."""

from __future__ import annotations

import base64
import json


class LabelStep:
    """Runs the label step on the controller, and returns the task's result with Ansible's output under `output`."""

    def __init__(self, fleet, route):
        self.fleet, self.route, self.stage_dir = fleet, route, fleet.folder / "stage"

    def stage(self, labels_by_node, group="one"):
        path = self.stage_dir / "groups" / group / "label_node.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        nodes = [
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
            for name, labels in labels_by_node.items()
        ]
        path.write_text(json.dumps(nodes))
        return path

    def __call__(self, *flags, environment=None, **options):
        options = {"step": "label", "stage_dir": str(self.stage_dir), "apply_with": self.route, **options}
        tasks = [
            {"accel.fleet.label_node": options, "register": "result", "ignore_errors": True},
            {"ansible.builtin.debug": {"msg": "RESULT {{ result | to_json | b64encode }}"}},
        ]
        done = self.fleet.tasks("localhost", tasks, *flags, environment=environment)
        assert "Traceback" not in done.stdout
        assert "RESULT " in done.stdout, done.stdout
        return {**json.loads(base64.b64decode(done.stdout.split("RESULT ")[-1].split('"')[0])), "output": done.stdout}
