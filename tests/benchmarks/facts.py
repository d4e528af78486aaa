"""What gpu_facts costs, beside the last release on the same simulated hosts."""

from __future__ import annotations

import os
import statistics
import subprocess

from ..lab.fleet import Fleet
from ..lab.paths import CHECKOUT
from ..lab.sim.machines import mixed_fleet
from .measuring import report, seconds, succeed

RELEASE, ROUNDS = "0dcd710", 15


def _cpu_s():
    return os.times().children_user + os.times().children_system


def beside_the_release(folder, hosts=36):
    print(f"\ngpu_facts on {hosts} hosts of the demo's kinds, beside release {RELEASE}; medians of {ROUNDS}")
    released = folder / "released/ansible_collections/accel/fleet"
    released.mkdir(parents=True)
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-xC", released], input=archive, check=True)
    fleet = Fleet(folder / "facts")
    for n in range(hosts):
        machines = list(mixed_fleet().values())
        fleet.add(f"host-{n:03}", machines[n % len(machines)])
    task = {"accel.fleet.gpu_facts": {"root": "{{ accel_fleet_root }}", "state_dir": "{{ accel_fleet_state_dir }}"}}
    versions = {"the release": {"ANSIBLE_COLLECTIONS_PATH": str(folder / "released")}, "this checkout": {}}
    taken = {name: [] for name in versions}
    for _round in range(ROUNDS):  # in turn, so that a busy moment hits both
        for name, environment in versions.items():
            before = _cpu_s()
            elapsed = seconds(lambda own=environment: succeed(fleet.tasks("all", [task], environment=own)))
            taken[name].append((elapsed, _cpu_s() - before))
    for position, what in enumerate(("elapsed", "CPU of the controller and the hosts")):
        old, new = ([run[position] for run in runs] for runs in taken.values())
        report(f"{what}, the release", statistics.median(old), "s")
        report(f"{what}, this checkout", statistics.median(new), "s")
        # Round by round, since the machine's speed drifts by more than the difference.
        low, middle, high = statistics.quantiles(ours / theirs for theirs, ours in zip(old, new))
        report(f"  ratio (quartiles {low:.2f} and {high:.2f})", middle, "x", "at most 1.1")
