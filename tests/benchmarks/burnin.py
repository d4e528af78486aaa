"""A burn's memory under a flood of output, and how judging and reporting grow with the fleet."""

from __future__ import annotations

import contextlib
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from plugins.plugin_utils._burnin import fleet, reports

from ..lab import collected, tools
from ..lab.fleet import Fleet
from ..lab.sim import machines
from .measuring import REPEATS, report, seconds, succeed


def _peak_mb(folder, behaviour):
    """Of the runner, from the kernel's own high-water mark."""
    lab, machine = Fleet(folder / behaviour), machines.h100(1, has_binding=True)
    machine.cards[0].under_load = behaviour
    node = lab.add("node", machine)
    state = node.folder / "state"
    succeed(lab.run("ansible", "node", "-m", "accel.fleet.node_runtime", "-a", f"state_dir={state}"))
    command = [tools.node_python(), state / "bin/accel-fleet", "burnin", f"--root={node.root}", f"--state-dir={state}"]
    peak = 0
    with subprocess.Popen(command, env=node.environment(), stdout=subprocess.PIPE, text=True) as runner:
        while runner.poll() is None:
            with contextlib.suppress(OSError, TypeError):
                peak = int(re.search(r"VmHWM:\s*([0-9]+)", Path(f"/proc/{runner.pid}/status").read_text())[1])
            time.sleep(0.02)
        said = runner.stdout.read()
    if runner.returncode:
        sys.exit(said)
    return peak * 1024 / 1e6, next(state.glob("burnin/jobs/*/card-0.log")).stat().st_size / 1e6


def engine_output(folder):
    print("A burn whose engine prints 100 MB of distinct records")
    (quiet, _size), (flooded, log) = _peak_mb(folder, "healthy"), _peak_mb(folder, "flood")
    report("the runner's peak memory", flooded, "MB", "under 64")
    report("against a burn with little output", flooded / quiet, "x")
    report("log that is kept", log, "MB")


def _page_seconds(page, profile):
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    command = ["chromium", *flags.split(), f"--user-data-dir={profile}", f"--screenshot={profile}.png", page.as_uri()]
    return statistics.median(
        seconds(lambda: subprocess.run(command, capture_output=True, check=True)) for _repeat in range(REPEATS)
    )


def fleet_report(folder):
    print("Judging and reporting nodes of 8 cards, with 300 rates for each card")
    times = {125: [], 1000: []}
    for nodes in times:
        collected.fleet(folder / f"collected-{nodes}", nodes, batches=300)
    for _repeat in range(REPEATS):  # in turn, so that a busy moment hits both
        for nodes, taken in times.items():
            job = folder / f"job-{nodes}"
            shutil.rmtree(job, ignore_errors=True)
            shutil.copytree(folder / f"collected-{nodes}", job)
            taken.append(seconds(lambda job=job: reports.write(job, fleet.judge_folder(job, {}, 50, 8), False)))
    for nodes, taken in times.items():
        page = folder / f"job-{nodes}" / reports.PAGE
        counts = json.loads(page.with_name("summary.json").read_text())["counts"]
        if not (counts["fail"] and counts["pass"] > 0.8 * nodes):
            sys.exit(f"These are not the verdicts of the fleet that was made: {counts}")
        report(f"{nodes} nodes, of which {counts['fail']} fail", statistics.median(taken), "s")
        report("  its page", page.stat().st_size / 1e6, "MB")
        if shutil.which("chromium"):
            report("  starting Chromium and drawing the page", _page_seconds(page, folder / "browser"), "s")
    report("1000 nodes / 125 nodes", statistics.median(times[1000]) / statistics.median(times[125]), "x", "under 10")


_JUDGE = """
import pathlib, resource, sys
from plugins.plugin_utils._burnin import fleet, reports
folder = pathlib.Path(sys.argv[1])
judged = fleet.judge_folder(folder, {}, 50, 8)
reports.write(folder, judged, False)
print(judged.counts["pass"], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def judging_memory(folder, nodes=10000):
    print(f"Judging and reporting {nodes:,} nodes of 8 cards, in a process of its own")
    collected.fleet(folder / "large", nodes, batches=300)
    start = time.perf_counter()
    passed, kib = map(int, subprocess.check_output([sys.executable, "-c", _JUDGE, folder / "large"]).split())
    if passed < 0.8 * nodes:
        sys.exit(f"Only {passed} nodes passed.")
    report("time", time.perf_counter() - start, "s")
    report("peak memory", kib * 1024 / 1e6, "MB", "under 600")
