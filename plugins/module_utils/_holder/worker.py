"""The process that holds one card. It may run in a user's interpreter. Ending it is what frees the card.

It says who it is, and is then sent its request. After that a byte on its input renews its lease.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from .._node.claims import LEASE_S
from .loads import CudaLoad, TorchLoad

if TYPE_CHECKING:
    from .holder_types import WorkerMessage, WorkerRequest

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_PIECE_S, _LEAST_REST_S, _MOST_ROUNDS = 0.01, 0.02, 1 << 16


def main() -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # if the agent has ended already, the input is closed
    libc.prctl(_PR_SET_NAME, b"accel-hold")
    _set_title(sys.argv[1])
    channel = os.dup(1)
    os.dup2(2, 1)  # a library may print

    def tell(message: WorkerMessage) -> None:
        os.write(channel, b"\n" + json.dumps(message).encode() + b"\n")

    tell({"pid": os.getpid()})
    line = sys.stdin.buffer.readline()
    if not line:
        return
    threading.Thread(target=_end_with_lease, daemon=True).start()
    try:
        request: WorkerRequest = json.loads(line)
        load = CudaLoad(request) if request["backend"] == "cuda" else TorchLoad(request)
        if request["utilization"]:
            load.work(1)
        tell({"holding": True})
        keep_busy(load.work, request["utilization"], time.sleep)
    except Exception as error:  # pylint: disable=broad-except  # a backend can raise anything
        tell({"failure": " ".join(f"{type(error).__name__}: {error}".split())[:300]})
        os._exit(1)


def keep_busy(work: Callable[[int], float], duty_percent: float, rest: Callable[[float], None]) -> NoReturn:
    """Load the card in pieces of about 10 ms, so that a job that arrives never waits long for it."""
    rounds, rest_s = 1, 0.0
    while not duty_percent:
        rest(3600)
    while True:
        seconds = work(rounds)
        rounds = max(1, min(2 * rounds, _MOST_ROUNDS, int(rounds * _PIECE_S / max(seconds, 1e-9))))
        rest_s += seconds * (100 - duty_percent) / duty_percent
        if rest_s >= _LEAST_REST_S:
            rest(rest_s)
            rest_s = 0


def _end_with_lease() -> None:
    """Exit when the lease runs out. Without the holder, nothing watches the temperature or yields to a job."""
    while select.select([0], [], [], LEASE_S)[0] and os.read(0, 4096):
        pass
    os._exit(1)


def _set_title(title: str) -> None:
    """Overwrite the process's arguments with the title, which ps and the drivers' tools then show."""
    with contextlib.suppress(OSError, ValueError), open("/proc/self/stat", "rb") as status:
        start, end = map(int, status.read().rpartition(b")")[2].split()[45:47])
        if 0 < start < end:
            ctypes.memmove(start, os.fsencode(title).ljust(end - start, b"\0"), end - start)
