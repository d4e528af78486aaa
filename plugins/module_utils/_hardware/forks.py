"""Child processes that share their parent's code, and never return into it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Sequence


def fork(work: Callable[[], object]) -> int:
    """Run `work` in a child, which then exits without waiting for a thread that is stuck in a driver."""
    pid = os.fork()
    if pid == 0:
        try:
            work()
        finally:
            os._exit(0)
    return pid


def close_all_but(descriptor: int) -> None:
    """Close all files but this one and the standard streams. A lock lasts while any process has it open."""
    os.closerange(3, descriptor)
    os.closerange(descriptor + 1, 1024)


def signal_groups(pids: Sequence[int], number: int) -> None:
    for pid in pids:
        for send in (os.killpg, os.kill):  # a child that has not reached setsid has no group yet
            with contextlib.suppress(OSError):
                send(pid, number)
