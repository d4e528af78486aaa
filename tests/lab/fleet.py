"""Simulated nodes, their inventory, and the real Ansible commands that run on them."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from . import speedups, tools
from .sim.machines import Machine
from .sim.node import SimulatedNode
from .sim.replay import ReplayedNode
from .speedups import forking

CRASHED = re.compile("Traceback|This is a bug")


class Fleet:
    def __init__(self, folder, cluster=None):
        self.folder, self.cluster = folder, cluster
        self.nodes, self.hosts = {}, {}
        self.inventory = folder / "inventory.json"
        (folder / "home").mkdir(parents=True)

    def add(self, name, machine, register=True, **variables):
        """A host, and its Node in the cluster unless `register` is false."""
        machine.hostname = machine.hostname or name
        return self._enter(name, SimulatedNode(self.folder / "nodes" / name, machine), register, variables)

    def replay(self, name, capture, **variables):
        """A host that answers as the node of a capture did, and its Node."""
        return self._enter(name, ReplayedNode(self.folder / "nodes" / name, capture), True, variables)

    def _enter(self, name, node, register, variables):
        self.nodes[name] = node
        self.hosts[name] = {
            "ansible_connection": "local",
            "ansible_python_interpreter": str(node.python(tools.node_python())),
            "accel_fleet_root": str(node.root),
            "accel_fleet_state_dir": str(node.folder / "state"),
            **variables,
        }
        if register and self.cluster:
            self.cluster.add_node(name)
        return node

    def add_control_plane(self, name="control", **variables):
        """A host with kubectl and a kubeconfig, and no Python package."""
        node = self.add(name, Machine(), **variables)
        (node.bin / "kubectl").symlink_to(tools.kubernetes("kubectl"))
        (node.home / ".kube").mkdir()
        (node.home / ".kube/config").write_text(self.cluster.kubeconfig.read_text())
        return node

    def environment(self):
        """Only the lab's cluster and settings: nothing of the user's own can be reached by mistake."""
        variables = {
            "PATH": os.pathsep.join((str(Path(sys.executable).parent), "/usr/bin", "/bin")),
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "ANSIBLE_CONFIG": str(self.folder / "ansible.cfg"),
            "ANSIBLE_COLLECTIONS_PATH": str(tools.collections_path()),
            "ANSIBLE_INVENTORY": str(self.inventory),
            "ANSIBLE_REMOTE_TMP": str(self.folder / "home/remote"),
            **speedups.CONTROLLER,
        }
        if self.cluster:
            variables["KUBECONFIG"] = str(self.cluster.kubeconfig)
            variables["PATH"] = f"{tools.kubernetes('kubectl').parent}{os.pathsep}{variables['PATH']}"
        return variables

    def write_inventory(self):
        self.inventory.write_text(json.dumps({"accelerators": {"hosts": self.hosts}}, indent=2))
        settings = ["[defaults]", "forks = 5", *speedups.DEFAULTS, "[connection]", "pipelining = true", ""]
        (self.folder / "ansible.cfg").write_text("\n".join(settings))

    def run(self, program, *arguments, environment=None):
        self.write_inventory()
        command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
        variables = {**self.environment(), **(environment or {})}
        if forking.can_run(program, environment or {}):
            return forking.run(command, self.folder, variables)
        return subprocess.run(
            command,
            env=variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def module(self, host, name, options, *flags):
        """A module's result, with Ansible's own words under `output`."""
        output = self.run("ansible", host, "-m", f"accel.fleet.{name}", "-a", json.dumps(options), *flags).stdout
        status, _arrow, result = output.partition(f"{host} | ")[2].partition(" => ")
        if CRASHED.search(output) or not result:
            raise RuntimeError(output)
        return {"failed": status == "FAILED!", "output": output, **json.JSONDecoder().raw_decode(result)[0]}

    def playbook(self, playbook, *arguments, environment=None, **variables):
        (self.folder / "extra.json").write_text(json.dumps(variables))
        return self.run("ansible-playbook", playbook, "-e", "@extra.json", *arguments, environment=environment)

    def tasks(self, hosts, tasks, *arguments, environment=None):
        (self.folder / "tasks.yml").write_text(json.dumps([{"hosts": hosts, "gather_facts": False, "tasks": tasks}]))
        return self.playbook("tasks.yml", *arguments, environment=environment)

    def label(self, *arguments, **settings):
        return self.play("accel.fleet.label", *arguments, **settings)

    def agent(self, *arguments, **settings):
        return self.play("accel.fleet.agent", *arguments, **settings)

    def burnin(self, *arguments, **settings):
        """Seconds where real burns take hours."""
        quick = {"duration": 4, "sample_interval": 0.3, "poll_interval": 1, "thresholds": {"min_duration": 1}}
        settings = {**{f"burnin_{name}": value for name, value in quick.items()}, **settings}
        return self.play("accel.fleet.burnin", *arguments, **settings)

    def play(self, playbook, *arguments, environment=None, **variables):
        """Returns the output, and each host's counts from the recap."""
        output = self.playbook(playbook, *arguments, environment=environment, **variables).stdout
        if CRASHED.search(output) or "PLAY RECAP" not in output:
            raise RuntimeError(output)
        lines = re.findall(r"^(\S+) +: (ok=.*)", output.partition("PLAY RECAP")[2], re.M)
        return Run(output, {host: dict(re.findall(r"(\w+)=(\d+)", counts)) for host, counts in lines})


class Run(NamedTuple):
    output: str
    recap: dict

    def hosts(self, outcome):
        return {host for host, counts in self.recap.items() if counts[outcome] != "0"}
