"""The runner's helper processes. None holds the job's locks, and each ends when the runner does."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
from collections.abc import Callable
from typing import IO

from ..._hardware.forks import close_all_but, fork
from ..evidence_types import Sample


class Helper:
    def __init__(self, work: Callable[[IO[bytes]], None], writes: bool) -> None:
        reader, writer = os.pipe()
        self.pipe, theirs = (reader, writer) if writes else (writer, reader)

        def in_child() -> None:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the runner's
            close_all_but(theirs)
            work(os.fdopen(theirs, "wb" if writes else "rb"))

        self._pid = fork(in_child)
        os.close(theirs)

    def end(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.close(self.pipe)


class Sampler(Helper):
    """Writes a JSON line for each sample. A hung driver may stall it, and not the runner."""

    def __init__(self, sample: Callable[[], Sample], interval: float) -> None:
        def work(pipe: IO[bytes]) -> None:
            while True:
                started = time.monotonic()
                pipe.write(json.dumps(sample()).encode() + b"\n")
                pipe.flush()
                time.sleep(max(0.0, started + interval - time.monotonic()))

        super().__init__(work, writes=True)


class Guard(Helper):
    """Kills the engines' process groups if the runner dies, since nothing would then watch the temperature."""

    def __init__(self) -> None:
        def work(pipe: IO[bytes]) -> None:
            os.setsid()
            for group in pipe.read().split():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(int(group), signal.SIGKILL)

        super().__init__(work, writes=False)

    def watch(self, group: int) -> None:
        os.write(self.pipe, b"%d\n" % group)
