"""A hold's worker on this machine's first idle NVIDIA card, for a few seconds."""

from __future__ import annotations

import os
import time

from plugins.module_utils._hardware.discover import discover
from plugins.module_utils._holder import settings
from plugins.module_utils._holder.workers import Worker
from plugins.module_utils._node.holds import set_apart
from plugins.module_utils._options import defaults


def test_a_worker_holds_its_memory_and_duty_and_frees_them(idle_card, root, tmp_path):
    options = defaults(settings.hold_options())
    hold = {"settings": settings.from_options({**options, "memory": "1000", "utilization": 50}), "expires": time.time()}

    def used():
        card = next(each for each in discover(root, 60)["devices"] if each["uuid"] == idle_card["uuid"])
        print(set_apart(dict(card), worker.pids), card["utilization_percent"])
        return card["memory_used_mib"] - idle_card["memory_used_mib"], card["utilization_percent"]

    def tend(until):
        while not until():
            worker.tend(worker.phase != "ending", None)  # inside a container, the driver lists other ids
            worker.send()
            time.sleep(0.005)

    worker = Worker(idle_card, hold, str(root), os.open(tmp_path, os.O_RDONLY))
    try:
        tend(lambda: worker.phase != "starting")
        assert (worker.phase, worker.failure) == ("holding", None)
        settled = time.monotonic() + 3
        tend(lambda: time.monotonic() > settled)
        memory, load = used()
        assert 1000 <= memory <= 2024
        assert 30 <= load <= 70
    finally:
        started = time.monotonic()
        worker.end()
        tend(lambda: not worker.phase)
    print(f"Figure: A hold's worker ended in {time.monotonic() - started:.3f} s")
    assert used()[0] < 100
