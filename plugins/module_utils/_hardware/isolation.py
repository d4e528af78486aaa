"""Running probes that may hang in the kernel or crash in a vendor's library.

Each source is read in a forked child, which is abandoned at the deadline: a process stuck in a driver ignores
SIGKILL, so nothing here waits for one. Inside a child, each card gets a thread, so that the other cards are still
reported if one is stuck.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from .forks import close_all_but, fork, signal_groups
from .records import ProbeError

Item = TypeVar("Item")
Result = TypeVar("Result")

_LENGTH = struct.Struct("!I")
_TERM_GRACE_S = 0.2


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def share(self, fraction: float) -> Deadline:
        """Return an earlier deadline, so that the caller keeps time to report or to try something else."""
        return Deadline(self.left() * fraction)


class Unresponsive(ProbeError):
    def __init__(self, what: str = "the probe") -> None:
        super().__init__(f"{what} did not answer in time; check the kernel log for driver errors, or raise timeout")

    def __reduce__(self) -> tuple[Any, ...]:
        return ProbeError, self.args


def _attempt(function: Callable[..., Result], *arguments: Any) -> Result | ProbeError:
    try:
        return function(*arguments)
    except ProbeError as error:
        return error
    except Exception as error:  # a vendor's binding can raise anything, and the other probes must go on
        return ProbeError(f"{type(error).__name__}: {error}")


def in_processes(probes: Mapping[str, Callable[[], Result]], deadline: Deadline) -> dict[str, Result | ProbeError]:
    """Run all probes at once, each in a child process."""
    started = {name: _start(probe) for name, probe in probes.items()}
    results = {name: _receive(pipe, deadline) for name, (_pid, pipe) in started.items()}
    _end([pid for pid, _pipe in started.values()])
    return results


def _start(probe: Callable[[], Any]) -> tuple[int, int]:
    reader, writer = os.pipe()
    pid = fork(lambda: _serve(probe, writer))
    os.close(writer)
    return pid, reader


def _serve(probe: Callable[[], Any], writer: int) -> None:
    os.setsid()
    # A stuck child that held one of the caller's streams would keep the Ansible task open.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    close_all_but(writer)
    answer = pickle.dumps(_attempt(probe))
    with os.fdopen(writer, "wb") as pipe:
        pipe.write(_LENGTH.pack(len(answer)) + answer)


def _receive(pipe: int, deadline: Deadline) -> Any:
    data = b""
    try:
        # The length tells when the answer is whole: a child with a stuck thread may never close its end.
        while len(data) < _LENGTH.size or len(data) < _LENGTH.size + _LENGTH.unpack_from(data)[0]:
            if not select.select([pipe], [], [], deadline.left())[0]:
                return Unresponsive()
            chunk = os.read(pipe, 1 << 16)
            if not chunk:
                return ProbeError("the probe crashed; check that the driver and its libraries are of one version")
            data += chunk
    finally:
        os.close(pipe)
    return pickle.loads(data[_LENGTH.size :])


def _end(pids: Sequence[int]) -> None:
    """End each child's process group. SIGTERM goes first, as SIGKILL inside NVML has been seen to wedge cards."""
    signal_groups(pids, signal.SIGTERM)
    grace = Deadline(_TERM_GRACE_S)
    # WNOWAIT leaves the child unreaped, so that its group id cannot be reused before the second signal.
    exited = os.WEXITED | os.WNOHANG | os.WNOWAIT
    while grace.left() and not all(os.waitid(os.P_PID, pid, exited) for pid in pids):
        time.sleep(0.001)
    signal_groups(pids, signal.SIGKILL)
    for pid in pids:
        os.waitpid(pid, os.WNOHANG)


def in_threads(
    probe: Callable[[Item], Result], items: Iterable[Item], deadline: Deadline, in_turn_s: float = 0
) -> list[Result | ProbeError]:
    """Probe all items at once. Only for use inside `in_processes`, which disposes of stuck threads.

    For the first `in_turn_s` one thread takes them in turn, which costs less where they answer quickly.
    """
    pending = deque(enumerate(items))
    results: list[Result | ProbeError] = [Unresponsive("the card")] * len(pending)

    def work() -> None:
        with contextlib.suppress(IndexError):  # none is left
            while True:
                position, item = pending.popleft()
                results[position] = _attempt(probe, item)

    def started() -> threading.Thread:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        return thread

    threads = [started()]
    threads[0].join(min(in_turn_s, deadline.left() / 4))
    threads += [started() for _item in range(len(pending))]
    for thread in threads:
        thread.join(deadline.left())
    return list(results)
