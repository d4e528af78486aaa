"""The process that reads one vendor's cards. It ends when its input closes, and each byte there is a request."""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import time
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ..._hardware.forks import fork, signal_groups
from ..._hardware.records import ProbeError
from ..._hardware.text import read
from ..._hardware.watch import Watch
from ..kubernetes import cgroups

if TYPE_CHECKING:
    from ..._records import Process as CardProcess
    from ..agent_types import VendorRequest

DETAILS, WATCHFUL, CALM = b".", b"+", b"-"
_GLANCE_S, _WATCHFUL_INTERVAL_S = 0.05, 1.0


class Process:
    """Forked, to share the agent's memory. The agent loads no driver's library, so each one starts fresh."""

    def __init__(self, request: VendorRequest) -> None:
        (their_input, self.input), (self.output, their_output) = os.pipe(), os.pipe()

        def work() -> None:
            try:
                os.setsid()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.dup2(their_input, 0)
                os.dup2(2, 1)  # a vendor's library may print, which is for the log
                os.dup2(their_output, 3)
                os.closerange(4, 1 << 16)
                os.set_inheritable(3, False)
                _sample(request, os.fdopen(3, "w"))
            except Exception:  # pylint: disable=broad-except  # for the log
                sys.excepthook(*sys.exc_info())

        self.pid = fork(work)
        os.close(their_input)
        os.close(their_output)
        os.set_blocking(self.input, False)

    def signal(self, number: int) -> None:
        signal_groups([self.pid], number)

    def has_ended(self) -> bool:
        return bool(os.waitpid(self.pid, os.WNOHANG)[0])


def _sample(request: VendorRequest, output: IO[str]) -> None:
    owners = _Owners(request["root"])
    watch = Watch(request["root"], request["vendor"], request["selection"], request["overrides"])
    due, is_watchful = time.monotonic(), False
    try:
        while not watch.is_spent:
            message = watch.sample()
            owners.add_to(
                [each for readings in message["readings"] if readings for each in readings["processes"] or ()]
            )
            interval, timeout = watch.pace(
                min(request["interval"], _WATCHFUL_INTERVAL_S) if is_watchful else request["interval"]
            )
            output.write(json.dumps({**message, "interval": interval, "timeout": timeout}) + "\n")
            output.flush()
            due = max(due + interval, time.monotonic() + interval / 10)
            while not watch.is_spent and (left := due - time.monotonic()) > 0:
                if select.select([0], [], [], min(left, _GLANCE_S) if is_watchful else left)[0]:
                    word = os.read(0, 1)
                    if not word:
                        return
                    if word == DETAILS:
                        watch.want_details()
                    else:
                        is_watchful, due = word == WATCHFUL, time.monotonic()
                elif is_watchful and watch.has_news():
                    due = time.monotonic()
    except BrokenPipeError:
        pass
    except ProbeError as error:
        sys.stderr.write(f"{request['vendor']}: {error}\n")


class _Owners:
    """A process's cgroup is read once, when it appears."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[int, list[str | None] | None] = {}

    def add_to(self, processes: list[CardProcess]) -> None:
        self._known = {each["pid"]: self._known.get(each["pid"]) or self._read(each["pid"]) for each in processes}
        for process in processes:
            process["owner"] = self._known[process["pid"]]

    def _read(self, pid: int) -> list[str | None] | None:
        text = read(self._root / f"proc/{pid}/cgroup")
        return None if text is None else list(cgroups.owner(text))
